"""What each runtime's users are shown, in windows of any width and on GitHub."""

import json
import re

import pytest
from support import FIXTURES, operator, write

import selbuild

MODELS = FIXTURES / "models"
QUANTIZE = "quantized_decomposed::quantize_per_tensor.out"


@pytest.fixture
def app(cli):
    write("in/wake word v2.pte", (MODELS / "keyword_spotter.pte").read_bytes())
    write("in/smart-reply.pte", (MODELS / "smart_reply.pte").read_bytes())
    keys = {"operators": {QUANTIZE: operator()}, "et_kernel_metadata": {QUANTIZE: ["v1/6;0|1;0"]}}
    write("in/small.yaml", selbuild.dumps(selbuild.Selector(**keys, delegates=["CoreMLBackend"])))
    cli("emit", MODELS / "feed_ranker.pte", "--target", "executorch", "-o", "old app")
    cli("emit", "in", "--target", "executorch", "-o", "new app")


def words(result):
    return " ".join(result.out.split())


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_executorch_gets_no_flag_of_pytorch_mobile(cli, app, format):
    report = cli("inspect", "in", "--format", format).out
    assert not re.search(r"R··|\d root|training,|all overloads", report)
    assert all(name in report for name in ("CoreMLBackend", "portable", "quantized"))


def test_libraries_and_backends_have_their_models(cli, app):
    report = words(cli("inspect", "in"))
    assert "CoreMLBackend backend small portable library smart-reply, wake word v2" in report
    assert "CoreMLBackend; the quantized library; 1 operator" in report
    assert "quantized" not in cli("inspect", "in", "--model", "wake").out


@pytest.mark.parametrize(
    ("name", "kind", "spelled", "models"),
    [
        ("float16", "dtype", "Half", {"smart-reply"}),
        ("Char", "dtype", "Char", {"small"}),
        ("coreml", "backend", "CoreMLBackend", {"small"}),
        ("quantized", "library", "quantized", {"small"}),
        ("portable", "library", "portable", {"smart-reply", "wake word v2"}),
        ("VulkanBackend", "backend", "VulkanBackend", set()),
        ("llm", "library", "llm", set()),
    ],
)
def test_why_takes_more_than_operators(cli, app, name, kind, spelled, models):
    inputs = (
        ["in"]
        if kind != "dtype" or name == "Char"
        else ["in/smart-reply.pte", "in/wake word v2.pte"]
    )
    done = cli("why", name, *inputs, "--format", "json")
    report = json.loads(done.out)
    assert (done.code, report["kind"], report["operator"]) == (int(not models), kind, spelled)
    assert {model for use in report["uses"] for model in use["models"]} == models
    for format in ("text", "markdown"):
        assert all(model in cli("why", name, *inputs, "--format", format).out for model in models)


def test_why_gives_the_reason_for_a_dtype_that_no_tensor_has(cli):
    assert "aten::add.out type promotion" in words(cli("why", "Float", MODELS / "smart_reply.pte"))


def test_why_for_pytorch_names_kernel_tags_and_prefers_a_selected_operator(cli):
    write("in/a.yaml", {"operators": {"aten::Int": operator()}, "kernel_metadata": {"k": ["Int"]}})
    write("in/b.txt", "aten::t")
    assert "every kernel unrestricted b k a tensor has it a" in words(cli("why", "int32", "in"))
    assert "aten::Int is needed by 1 model" in cli("why", "Int", "in").out


@pytest.mark.parametrize(
    "command",
    [
        ("inspect", "in", "--all"),
        ("why", "Float", "in"),
        ("why", "mul", "in"),
        ("check", "in", "--against", "old app", "--against", "new app"),
        ("diff", "new app", "old app"),
        ("training", FIXTURES / "pytorch/training_step.yaml"),
    ],
    ids=lambda command: command[0],
)
def test_no_width_splits_or_loses_a_name(cli, app, monkeypatch, command):
    def names(width):
        monkeypatch.setenv("COLUMNS", str(width))
        report = cli(*command).out
        return set(re.findall(r"wake word v2|wake|(?:old|new) app|app\b|[\w:.-]*[A-Za-z]", report))

    wide = names(400) - {"selbuild"}
    for width in (12, 30, 47, 80):
        narrow = names(width) - {"selbuild"}
        # A narrow table becomes a list, which repeats some of its titles and drops the first.
        assert narrow <= wide
        assert not any(re.search("[:._ -]", name) for name in wide - narrow)


def test_github_leads_with_a_summary_of_all_findings(cli, app):
    arguments = ("check", "in", "--against", "old app", "--format")
    findings = json.loads(cli(*arguments, "json").out)["findings"]
    summary, *annotations = cli(*arguments, "github").out.splitlines()
    assert summary.startswith("::notice title=selbuild::Failed: ")
    assert len(annotations) == len(findings) > 10
    assert all(finding["subject"] in summary for finding in findings)


def test_ops_names_the_libraries_backends_and_nodes(cli, app):
    page = cli("ops", "in", FIXTURES / "delegated/classifier_fp32.pte").out
    assert "Kernel libraries: `portable`, `quantized`." in page
    assert "Backends: `CoreMLBackend`, `XnnpackBackend`." in page
    assert "- `Conv2d(fp32, const fp32, const fp32) -> fp32`" in page


def test_check_names_what_each_build_links(cli, app):
    report = words(cli("check", "in", "--against", "new app"))
    assert report.endswith("links portable, quantized, CoreMLBackend")
    report = words(cli("check", "in", "--against", "new app", "--against", "old app"))
    assert "links new app: portable, quantized, CoreMLBackend; old app: portable" in report


def test_why_finds_a_dtype_that_only_a_backend_sees(cli):
    models = [FIXTURES / f"delegated/classifier_{name}.pte" for name in ("int8", "fp32")]
    report = json.loads(cli("why", "int8", *models, "--format", "json").out)
    assert {model for node in report["nodes"] for model in node["models"]} == {"classifier_int8"}
