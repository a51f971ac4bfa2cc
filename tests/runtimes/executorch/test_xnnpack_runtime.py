"""The wheel's real XNNPACK, with the emitted stubs preloaded in place of the dropped functions.

That library hides its configs, so only test_xnnpack_rules.py covers those.
"""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from executorch_cpp import CPP, FLAGS, LIBRARIES
from support import FIXTURES, package_dir, run_ok, write
from xnnpack_graphs import program, random_graph

from selbuild.executorch.backends.xnnpack.rules import droppable

DELEGATED = FIXTURES / "delegated"


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    binary = tmp_path_factory.mktemp("xnnpack") / "runner"
    backend = ("-Wl,--no-as-needed", "-lexecutorch_backend_xnnpack")
    run_ok("g++", *FLAGS, CPP / "run_delegated.cpp", *LIBRARIES, *backend, "-o", binary)

    def run(model, stubs=None):
        environment = os.environ | ({"LD_PRELOAD": str(stubs)} if stubs else {})
        return subprocess.run([binary, model], capture_output=True, text=True, env=environment)

    return run


def stubs_for(cli, *models):
    assert cli("emit", *models, "--release", "1.5", "-o", "out").code == 0
    assert len(Path("out/xnnpack/dropped.txt").read_text().split()) > len(droppable()) / 2
    library = ("-shared", "-fPIC", "-o", "stubs.so")
    run_ok("clang", "-DSELBUILD_XNNPACK_PRELOAD", "out/xnnpack/stubs.c", *library)
    return Path("stubs.so").resolve()


@pytest.mark.parametrize("model", sorted(DELEGATED.glob("*.pte")), ids=lambda path: path.stem)
def test_a_model_gives_the_same_bytes_without_what_it_cannot_reach(cli, runner, model):
    full, selected = runner(model), runner(model, stubs_for(cli, model))
    assert (full.returncode, selected.returncode) == (0, 0), selected.stderr
    assert selected.stdout == full.stdout
    assert full.stdout.strip("0")


def test_so_do_random_graphs(cli, runner):
    accepted = 0
    for seed in range(24):
        model = write("model.pte", program(random_graph(seed).payload()))
        if (full := runner(model)).returncode == 0:  # XNNPACK refuses some mixtures of datatypes.
            selected = runner(model, stubs_for(cli, model))
            assert (selected.returncode, selected.stdout) == (0, full.stdout), selected.stderr
            accepted += 1
    assert accepted >= 18


@pytest.mark.parametrize("other", ["classifier_int8", "classifier_fp16", "attention_fp32"])
def test_another_model_fails_the_check_and_aborts_with_the_name(cli, runner, other):
    model = DELEGATED / f"{other}.pte"
    done = runner(model, stubs_for(cli, DELEGATED / "classifier_fp32.pte"))
    assert (done.returncode, done.stdout) == (-signal.SIGABRT, "")
    name = re.search(r"selbuild: XNNPACK function (\w+) was dropped", done.stderr)[1]
    assert name in Path("out/xnnpack/dropped.txt").read_text().split()
    assert cli("check", model, "--against", "out").code == 1

    explained = cli("diagnose", write("crash.log", done.stderr), "--against", "out")
    assert explained.code == 1
    assert name in explained.out


def test_the_list_of_functions_is_the_librarys():
    library = package_dir("executorch") / "lib/libexecutorch_backend_xnnpack.so"
    symbols = run_ok("nm", "--dynamic", "--defined-only", "--demangle", library)
    functions = set(re.findall(r" (xnn_(?:define|create|reshape|setup)_\w+)", symbols))
    functions |= set(re.findall(r"::(define\w+Node)\(", symbols))
    hidden = "_config$|^xnn_pack_|^xnn_subgraph_"
    for_every_graph = "runtime|subgraph|cache|workspace|threadpool|_value|Generic|NotImplemented"
    assert {name for name in droppable() - functions if not re.search(hidden, name)} == {
        "defineScaledDotProductAttentionNode",  # In the schema, but never implemented.
        "defineApproxGeluNode",  # Since 1.6.
    }
    assert not [name for name in functions - droppable() if not re.search(for_every_graph, name)]
