"""Delegated programs through merge, emit, check, diff, why and inspect."""

import json
from itertools import combinations
from pathlib import Path

import pytest
from support import FIXTURES, write
from torchgen.selective_build.selector import SelectiveBuilder
from xnnpack_graphs import chain
from xnnpack_rules import BACKEND

import selbuild

FP32, FP16, INT8, ATTENTION = (
    FIXTURES / "delegated" / f"{name}.pte"
    for name in ("classifier_fp32", "classifier_fp16", "classifier_int8", "attention_fp32")
)
PLAIN = FIXTURES / "models" / "feed_ranker.pte"
NAMED_ONLY = {"debug_info": [f"selbuild/1 delegate {BACKEND}"]}
CONVOLUTION = "Conv2d(fp32, const fp32, const fp32) -> fp32"
INT8_CONVOLUTION = "Conv2d(qint8, const qcint8, const qcint32) -> qint8"


def emit(cli, *arguments, out="out", release=("--release", "1.5")):
    result = cli("emit", *arguments, *release, "--target", "executorch", "-o", out)
    assert result.code == 0, result.err
    return set(Path(out, "xnnpack/dropped.txt").read_text().splitlines()), result


def test_emit_says_how_to_link_and_the_lock_records_what_it_drops(cli):
    dropped, result = emit(cli, FP32)
    assert "xnn_create_convolution2d_nhwc_f16" in dropped
    assert "xnn_create_convolution2d_nhwc_f32" not in dropped
    assert "out/xnnpack/stubs.c -Wl,@out/xnnpack/link.rsp" in result.err
    lock = json.loads(Path("out/selbuild.lock").read_text())
    assert (lock["release"], set(lock["dropped"][BACKEND])) == ("1.5", dropped)
    entry = f"selbuild/1 node {BACKEND} {CONVOLUTION} for {FP32.stem}"
    assert entry in lock["selector"]["debug_info"]


def test_nodes_survive_merging_and_torchgen(cli):
    awkward = write("a for b.pte", INT8.read_bytes())
    assert cli("merge", FP32, awkward, "-o", "merged.yaml").code == 0
    write("again.yaml", SelectiveBuilder.from_yaml_path("merged.yaml").to_dict())
    assert emit(cli, "again.yaml")[0] == emit(cli, FP32, INT8)[0] != set()
    assert selbuild.load("again.yaml").nodes(BACKEND)[INT8_CONVOLUTION] == (awkward.stem,)


def test_merging_keeps_its_laws_beside_a_selector_with_no_nodes():
    selectors = [selbuild.load(path) for path in (FP32, INT8, PLAIN)]
    selectors.append(selbuild.Selector.from_yaml_dict(NAMED_ONLY))
    for a, b, c in combinations(selectors, 3):
        whole = selbuild.merge([a, b, c])
        assert whole == selbuild.merge([selbuild.merge([c, a]), b, c])
        assert whole == selbuild.Selector.from_yaml_str(selbuild.dumps(whole))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (NAMED_ONLY, "names the backend and none of its nodes"),
        ({"include_all_operators": True}, "include_all_operators is set"),
        (chain("Tanh", datatype="quint8"), "no rule for Convert(fp32) -> quint8"),
        (chain("Tanh").replace(b"XN01", b"XN02"), "a payload that selbuild cannot read"),
    ],
    ids=["no nodes", "all operators", "datatype", "payload"],
)
def test_what_is_unknown_keeps_all_of_xnnpack(cli, content, reason):
    other = write("other.pte" if isinstance(content, bytes) else "other.yaml", content)
    assert cli("merge", FP32, other, "-o", "merged.yaml").code == 0
    for inputs in ([FP32, other], ["merged.yaml"], ["merged.yaml", INT8]):
        dropped, result = emit(cli, *inputs)
        assert not dropped
        assert "note[xnnpack-whole]" in result.err
        assert reason in result.err
    assert Path("out/xnnpack/link.rsp").read_text() == ""
    assert cli("check", other, FP16, "--against", "out").code == 0
    emit(cli, FP32, out="selected")
    assert cli("check", other, "--against", "selected").code == 1


def test_nothing_is_dropped_for_a_release_that_nobody_named(cli):
    saving = len(emit(cli, FP32)[0])
    dropped, result = emit(cli, FP32, release=())
    assert not dropped
    assert f"pass --release or --runtime-src, to drop {saving} of its" in result.err
    assert "dropped" not in json.loads(Path("out/selbuild.lock").read_text())
    assert cli("check", INT8, "--against", "out").code == 0
    assert selbuild.check(selbuild.load(INT8), against=FP32).unjudged
    assert not selbuild.check(selbuild.load(INT8), against=FP32, release="1.5").passed


@pytest.mark.parametrize("given", ["1.5.1", "v1.5.0", " 1.5", "executorch==1.5", "1.5.0a0"])
def test_a_release_is_taken_as_people_write_it(cli, given):
    assert emit(cli, FP32, release=("--release", given))[0]


def test_a_release_that_is_wrong_is_refused(cli):
    write("checkout/kernels/portable/functions.yaml", [])
    write("checkout/version.txt", "1.2.0\n")
    for options in (["latest"], ["1"], ["1.5", "--runtime-src", "checkout"]):
        assert cli("emit", FP32, "-o", "out", "--release", *options).code == 2
    assert not Path("out").exists()


def upstreams_selector(model):
    selector = selbuild.load(model).to_dict()
    return selector | {"debug_info": [model.name]}


@pytest.mark.parametrize(
    "content",
    [upstreams_selector(PLAIN), upstreams_selector(INT8), "aten::add.out\n", "# nothing\n[]\n"],
    ids=["partly delegated", "wholly delegated", "list", "empty list"],
)
def test_an_input_that_cannot_say_what_it_delegates_keeps_xnnpack_whole(cli, content):
    other = write("other.yaml", content)
    assert cli("merge", PLAIN, FP32, other, "-o", "merged.yaml").code == 0
    for inputs in ([FP32, other], ["merged.yaml"], ["merged.yaml", ATTENTION]):
        dropped, result = emit(cli, *inputs)
        assert not dropped
        assert "cannot say what that delegates" in result.err
    verdict = json.loads(cli("check", other, "--against", "out", "--format", "json").out)
    assert any("what is delegated" in line for line in verdict["unjudged"])


def test_widening_by_hand_hides_no_delegate(cli):
    wider = write("wider.yaml", {"et_kernel_metadata": {"aten::relu.out": ["default"]}})
    assert cli("merge", PLAIN, FP32, wider, "-o", "merged.yaml").code == 0
    assert emit(cli, "merged.yaml")[0] == emit(cli, PLAIN, FP32, wider)[0] != set()


@pytest.mark.parametrize("name", ["link.rsp", "stubs.c", "weak.h"])
def test_an_older_file_beside_the_lock_is_an_error(cli, name):
    emit(cli, FP32, out="old")
    emit(cli, FP32, INT8)
    write(f"out/xnnpack/{name}", Path("old/xnnpack", name).read_bytes())
    result = cli("check", INT8, "--against", "out")
    assert (result.code, f"it disagrees with xnnpack/{name}" in result.err) == (2, True)


def test_a_backend_that_is_only_declared_is_kept_whole(cli):
    assert not emit(cli, PLAIN, "--links", BACKEND)[0]
    assert cli("check", FP16, "--against", "out").code == 0


@pytest.mark.parametrize(
    ("version", "optimizer", "reason"),
    [
        ("1.0.1", None, None),
        ("1.5.0a0", None, None),
        ("0.7.0", None, "ExecuTorch 0.7"),
        ("1.6.0a0", None, None),
        ("1.7.0a0", None, "ExecuTorch 1.7"),
        ("1.10.0", None, "ExecuTorch 1.10"),
        ("1.5.0", "// Some later revision.", "this revision of XNNPACK"),
    ],
)
def test_other_releases_keep_all_of_xnnpack(cli, version, optimizer, reason):
    write("checkout/kernels/portable/functions.yaml", [])
    write("checkout/version.txt", version + "\n")
    if optimizer:
        write("checkout/backends/xnnpack/third-party/XNNPACK/src/subgraph.c", optimizer)
    dropped, result = emit(cli, FP32, "--runtime-src", "checkout", "--depfile", "out.d", release=())
    assert bool(dropped) == (reason is None)
    assert (f"and not for {reason}" in result.err) == (reason is not None)
    assert "version.txt" in Path("out.d").read_text()

    emit(cli, FP32, out="unchecked")
    verdict = cli("check", FP32, "--against", "unchecked", "--runtime-src", "checkout").out
    assert ("not judged" in verdict) == (reason is not None)


@pytest.mark.parametrize("has_lock", [True, False])
def test_check_names_the_node_and_its_datatypes(cli, has_lock):
    emit(cli, FP32, PLAIN)
    if not has_lock:
        Path("out/selbuild.lock").unlink()
    assert cli("check", FP32, "--against", "out").code == 0
    assert cli("merge", FP32, INT8, "-o", "both.yaml").code == 0
    findings = {
        f.subject: f for f in selbuild.check(selbuild.load("both.yaml"), against="out").findings
    }
    found = findings[INT8_CONVOLUTION]
    assert (found.code, found.models) == ("node-missing", (INT8.stem,))
    assert "needs xnn_create_" in found.message
    for format in ("text", "markdown", "json", "github"):
        result = cli("check", INT8, "--against", "out", "--format", format)
        assert result.code == 1
        assert "Conv2d" in result.out


def test_check_goes_by_the_functions_that_the_build_dropped(cli):
    emit(cli, write("tanh.pte", chain("Tanh", "Copy")))
    # The same nodes in another graph need nothing more, and a node that differs does.
    assert cli("check", write("twice.pte", chain("Tanh", "Tanh")), "--against", "out").code == 0
    assert cli("check", write("gelu.pte", chain("Gelu")), "--against", "out").code == 1
    with Path("out/xnnpack/dropped.txt").open("a") as file:
        file.write("xnn_init_f32_tanh_config\n")
    result = cli("check", "tanh.pte", "--against", "out")
    assert result.code == 2
    assert "error[stale-lock]" in result.err


def test_diff_shows_nodes_and_fails_when_they_go(cli):
    emit(cli, FP32, out="v1")
    emit(cli, FP32, INT8, out="v2")
    forward, back = selbuild.diff("v1", "v2"), selbuild.diff("v2", "v1")
    added = {change.name: change.models for change in forward.changes if change.kind == "node"}
    assert added[INT8_CONVOLUTION] == (INT8.stem,)
    assert CONVOLUTION not in added
    assert (forward.is_breaking, back.is_breaking) == (False, True)
    assert "Conv2d(qint8" in cli("diff", "v1", "v2").out


@pytest.mark.parametrize(
    ("name", "node", "models"),
    [
        ("aten::convolution.out", CONVOLUTION, [FP32]),
        ("xnnpack", CONVOLUTION, [FP32]),
        ("float32", CONVOLUTION, [FP32]),
        ("qcint8", INT8_CONVOLUTION, [INT8]),
        ("conv2d", INT8_CONVOLUTION, [INT8]),
        ("BatchMatrixMultiply", "BatchMatrixMultiply(fp32, fp32) -> fp32", [ATTENTION]),
        ("xnn_init_f32_gelu_config", "Gelu(fp32) -> fp32", [ATTENTION]),
        ("linear", "FullyConnected(fp32, const fp32, const fp32) -> fp32", [ATTENTION, FP32]),
    ],
)
def test_why_looks_inside_the_delegate(cli, name, node, models):
    result = cli("why", name, FP32, INT8, ATTENTION, "--format", "json")
    assert result.code == 0
    uses = {use["node"]: use["models"] for use in json.loads(result.out)["nodes"]}
    assert uses[node] == [model.stem for model in models]
    for format in ("text", "markdown"):
        assert (
            node.partition("(")[0]
            in cli("why", name, FP32, INT8, ATTENTION, "--format", format).out
        )


def test_why_finds_no_node_that_no_model_has(cli):
    assert cli("why", "aten::sigmoid", FP32).code == 1
    assert cli("why", "xnn_create_convolution2d_nhwc_f16", FP32).code == 1


def test_inspect_shows_what_runs_inside_the_delegate(cli):
    assert cli("merge", FP32, INT8, "-o", "merged.yaml").code == 0
    for inputs in ([FP32, INT8], ["merged.yaml"]):
        report = json.loads(cli("inspect", *inputs, "--format", "json").out)
        assert {"backend": BACKEND, "node": CONVOLUTION, "models": [FP32.stem]} in report["nodes"]
        assert set(report["models"]) == {FP32.stem, INT8.stem}
        assert INT8_CONVOLUTION in report["models"][INT8.stem]["own_nodes"]
        text = cli("inspect", *inputs).out
        assert "Conv2d" in text
        assert "need 0 operators" not in text

    write("old.yaml", NAMED_ONLY)
    report = json.loads(cli("inspect", FP32, "old.yaml", "--format", "json").out)
    assert [(e["what"], e["inputs"]) for e in report["unrestricted"]] == [
        ("all of XNNPACK", ["old"])
    ]
