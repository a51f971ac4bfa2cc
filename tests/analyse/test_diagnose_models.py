"""`diagnose` with the models at hand, with several builds, and run a second time."""

import json
from pathlib import Path

import pytest
from executorch_cpp import FLAGS
from support import FIXTURES, package_dir, run_ok, write

import selbuild

MODELS = FIXTURES / "models"
LIB = package_dir("executorch") / "lib"
RANKER, SPOTTER = MODELS / "feed_ranker.pte", MODELS / "keyword_spotter.pte"
NO_OPERATOR = "Execution of method forward failed with status 0x14\n"
NO_BACKEND = "Execution of method forward failed with status 0x20\n"


@pytest.fixture
def diagnose(cli):
    write("in/ranker.pte", RANKER.read_bytes())
    cli("emit", "in", "--target", "executorch", "-o", "gen")

    def run(log, *arguments):
        done = cli("diagnose", write("x.log", log), *arguments, "--format", "json")
        assert done.code == 1, done.err
        return json.loads(done.out)

    return run


def gaps(report):
    return {(found["code"], found["subject"]) for found in report["findings"]}


@pytest.mark.parametrize("log", [NO_OPERATOR, "error code: 20", "Fatal signal 6 (SIGABRT)"])
def test_a_bare_code_becomes_the_gap_and_the_lines_close_it(cli, diagnose, log):
    checked = json.loads(cli("check", SPOTTER, "--against", "gen", "--format", "json").out)
    report = diagnose(log, SPOTTER, RANKER, "--against", "gen")
    assert gaps(report) == gaps(checked) != set()
    assert {model for found in report["findings"] for model in found["models"]} == {SPOTTER.stem}
    assert report["selection_is_at_fault"]
    write("in/extra.yaml", report["lines"])
    cli("emit", "in", "--target", "executorch", "-o", "gen")
    assert cli("check", SPOTTER, "--against", "gen").code == 0


def test_the_library_takes_the_models(diagnose):
    log = write("x.log", NO_OPERATOR)
    assert not selbuild.diagnose(log, "gen").selection_is_at_fault
    found = selbuild.diagnose(log, ["gen"], models=selbuild.read_selection(SPOTTER)).findings[0]
    assert found.code == "operator-missing"
    assert "0x14" in found.message


def test_with_no_gap_the_link_is_at_fault(diagnose):
    report = diagnose(NO_OPERATOR, RANKER, "--against", "gen")
    assert (gaps(report), report["lines"]) == ({("not-linked", "0x14")}, "")


def test_not_found_names_the_models_backend(diagnose):
    model = write("delegated.yaml", selbuild.dumps(selbuild.Selector(delegates=["CoreMLBackend"])))
    assert gaps(diagnose(NO_BACKEND, model, "--against", "gen")) == {
        ("not-linked", "CoreMLBackend")
    }
    (found,) = diagnose(NO_BACKEND, RANKER, "--against", "gen")["findings"]
    assert "it is no backend" in found["message"]


def test_a_gap_is_not_blamed_for_an_unrelated_failure(diagnose):
    report = diagnose("Failed to load program, error: 0x22", SPOTTER, "--against", "gen")
    assert (gaps(report), report["selection_is_at_fault"]) == ({("error-code", "0x22")}, False)


def test_each_build_is_judged(cli, diagnose):
    cli("emit", MODELS, "--target", "executorch", "-o", "all")
    log = "Missing operator: [0] aten::convolution.out"
    report = diagnose(log, "--against", "gen", "--against", "all")
    assert [(found["code"], found["builds"]) for found in report["findings"]] == [
        ("operator-missing", ["gen"]),
        ("not-linked", ["all"]),
    ]


@pytest.mark.parametrize("arguments", [("--against", "gen"), ("in", "--against", "in")])
def test_a_second_crash_keeps_the_first_fix(cli, diagnose, arguments):
    def mend(log):
        cli("diagnose", write("x.log", log), *arguments, "--format", "yaml", "-o", "in/extra.yaml")
        return Path("in/extra.yaml").read_text()

    write("in/extra.yaml", "# For the wake word.\n" + mend("kernel 'aten::tanh.out' not found"))
    both = mend("kernel 'aten::cos.out' not found")
    assert both.startswith("# For the wake word.\n")
    assert set(selbuild.load("in/extra.yaml").operators) == {"aten::tanh.out", "aten::cos.out"}
    assert mend("all is well") == both


@pytest.mark.parametrize("output", ["x.log", "in/ranker.pte", "notes.txt"])
def test_the_lines_replace_no_other_file(cli, diagnose, output):
    log = write("x.log", "kernel 'aten::tanh.out' not found")
    write("notes.txt", "To do: ship it.\n")
    before = Path(output).read_bytes()
    done = cli("diagnose", log, "--against", "gen", "--format", "yaml", "-o", output)
    assert (done.code, Path(output).read_bytes()) == (2, before)


def test_a_dropped_function_is_traced_to_its_model(cli, diagnose):
    kept, other = (FIXTURES / f"delegated/classifier_{name}.pte" for name in ("fp32", "fp16"))
    cli("emit", write("in/kept.pte", kept.read_bytes()), "--release", "1.5", "-o", "gen")
    log = "selbuild: XNNPACK function xnn_create_convolution2d_nhwc_f16 was dropped from this build"
    assert gaps(diagnose(log, "--against", "gen")) == {("node-missing", log.split()[3])}
    report = diagnose(log, kept, other, "--against", "gen")
    assert report["findings"][0]["models"] == [other.stem]
    write("in/extra.yaml", report["lines"])
    cli("emit", "in", "--release", "1.5", "-o", "gen")
    assert cli("check", other, "--against", "gen").code == 0


def test_a_binary_tells_not_selected_from_lost_at_the_link(cli, diagnose):
    # The runtime's own library registers prim operators, and no kernel.
    core, kernels = (LIB / f"libexecutorch{name}.so" for name in ("", "_kernels_optimized"))
    log = "Missing operator: [0] aten::addmm.out\nMissing operator: [1] aten::cos.out"
    assert gaps(diagnose(log, "--against", "gen", "--against", core)) == {
        ("lost-at-link", "aten::addmm.out"),
        ("operator-missing", "aten::cos.out"),
    }
    assert {code for code, _ in gaps(diagnose(log, "--against", core))} == {"not-in-binary"}
    assert ("not-registered", "aten::addmm.out") in gaps(
        diagnose(log, "--against", "gen", "--against", kernels)
    )
    write("app/libexecutorch.so", core.read_bytes())
    mark = ("-include", "gen/selected_op_variants.h", "-x", "c++", "/dev/null")
    run_ok("g++", *FLAGS, "-shared", "-fPIC", *mark, "-o", "app/libapp.so")
    bare = diagnose(NO_OPERATOR, RANKER, "--against", "gen", "--against", "app")
    assert ("lost-at-link", "aten::addmm.out") in gaps(bare)
    assert {found["fault"] for found in bare["findings"]} == {"link"}
