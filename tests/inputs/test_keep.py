"""`--keep` makes room for models that the build has not seen."""

import json
from pathlib import Path

import pytest
from support import FIXTURES, write

import selbuild

RANKER = FIXTURES / "models/feed_ranker.pte"
FP32, INT8 = (FIXTURES / f"delegated/classifier_{name}.pte" for name in ("fp32", "int8"))


def emit(cli, *arguments):
    done = cli("emit", *arguments, "--release=1.5", "--aten=none", "--strict", "-o", "gen")
    assert done.code == 0, done.err
    return set(Path("gen/xnnpack/dropped.txt").read_text().split())


def test_an_operator_is_kept_in_every_dtype_and_reports_say_why(cli):
    later = FIXTURES / "models/smart_reply.pte"
    names = [f"--keep={name}" for name in selbuild.load(later).operators]
    emit(cli, RANKER)
    assert cli("check", later, "--against=gen").code == 1
    assert emit(cli, FP32, *names) == emit(cli, FP32) != emit(cli, RANKER, *names)
    assert cli("check", later, "--against=gen").code == 0
    assert "--keep aten::gelu.out" in json.loads(Path("gen/selbuild.lock").read_text())["models"]
    for command in (["inspect"], ["why", "gelu"]):
        assert "--keep aten::gelu.out" in cli(*command, RANKER, "--keep=aten::gelu.out").out
    assert "1 model and --keep need" in cli("inspect", RANKER, "--keep=aten::gelu.out").out


def test_a_backend_is_kept_for_one_datatype(cli):
    exact = emit(cli, FP32)
    assert "node-missing" in cli("check", INT8, "--against=gen").out
    dropped = emit(cli, FP32, "--keep=XnnpackBackend:int8")
    assert "node-missing" not in cli("check", INT8, "--against=gen").out
    assert "xnn_init_f16_gemm_config" in dropped < exact
    assert cli("diff", "gen", "gen").code == 0
    assert not emit(cli, FP32, "--keep=XnnpackBackend")


@pytest.mark.parametrize("model", sorted(FIXTURES.glob("delegated/*.pte")), ids=lambda p: p.stem)
def test_all_datatypes_together_leave_room_for_any_model(cli, model):
    kept = (f"--keep=XnnpackBackend:{name}" for name in ("fp32", "fp16", "bf16", "int8", "int4"))
    assert emit(cli, RANKER, *kept) <= emit(cli, model)


def test_the_project_files_room_is_not_asked_of_shipped_builds(cli):
    emit(cli, RANKER)
    write("selbuild.yaml", {"inputs": [str(RANKER)], "keep": ["aten::gelu.out"], "output": "new"})
    assert (cli("emit").code, cli("check", "--against=gen").code) == (0, 0)
    assert "aten::gelu.out" in Path("new/selected_operators.yaml").read_text()


@pytest.mark.parametrize("entry", ["gelu", "aten::", "XnnpakBackend:int8", "XnnpackBackend:i8", ""])
def test_a_mistake_is_refused(cli, entry):
    done = cli("emit", RANKER, "--keep", entry, "-o", "gen")
    assert (done.code, "error[bad-name]: --keep" in done.err) == (2, True)


def test_diff_takes_the_room_that_was_kept(cli):
    model, room = FIXTURES / "models/feed_ranker.pte", ("--keep", "aten::gelu.out")
    assert cli("emit", model, *room, "-o", "shipped").code == 0
    assert cli("diff", "shipped", model).code == 1
    assert cli("diff", "shipped", model, *room).code == 0
