"""`--depfile` under plain Make and Ninja."""

import os
import shlex
import sys

import pytest
from support import run_ok, write

EMIT = ["emit", "in", "--target=pytorch", "-o", "gen", "--depfile=deps.d"]
HEADER = "gen/selected_mobile_ops.h"
NAMES = ["plain.txt", "kws_10:30.txt", "epoch=3-step=100.txt", "a;b|c 5%.txt", "old (1)/a.txt"]


def test_make_sees_each_model_change_and_go(cli):
    paths = [write(f"in/{name}", f"my::op{index}") for index, name in enumerate(NAMES)]
    write("in/kept.txt", "my::kept")
    write("Makefile", f"{HEADER}:\n\t@echo stale\ninclude deps.d\n")
    assert cli(*EMIT).code == 0
    assert "stale" not in run_ok("make")
    for path in paths:
        os.utime(path, (2**32, 2**32))
        assert "stale" in run_ok("make"), path
        path.rename("away")
        os.utime(path.parent, (0, 0))
        assert "stale" in run_ok("make"), path
        write(path, "my::back")
        for old in (path, path.parent):
            os.utime(old, (0, 0))
        assert "stale" not in run_ok("make"), path


@pytest.mark.parametrize("name", NAMES[1:3])
def test_ninja_sees_a_model_change(cli, name):
    path = write(f"in/{name}", "my::before")
    outputs = f"gen/selected_operators.yaml {HEADER}"
    command = shlex.join([sys.executable, "-m", "selbuild", *EMIT])
    rule = f"rule emit\n  command = {command}\n  depfile = deps.d\n  deps = gcc\n"
    write("build.ninja", f"{rule}build {outputs}: emit\n")
    run_ok("ninja")
    write(path, "my::after")
    run_ok("ninja")
    assert "my::after" in path.parents[1].joinpath(HEADER).read_text()
