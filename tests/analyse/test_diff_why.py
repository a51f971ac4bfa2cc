"""`diff` and `why`."""

import json

import pytest
from support import FIXTURES, operator, write

MODELS, PYTORCH = FIXTURES / "models", FIXTURES / "pytorch"


def report(cli, *arguments):
    done = cli(*arguments, "--format", "json")
    return done.code, json.loads(done.out)


def test_adding_a_model_is_safe_and_removing_one_is_not(cli):
    cli("emit", MODELS / "keyword_spotter.pte", "--target", "executorch", "-o", "old")
    code, grown = report(cli, "diff", "old", MODELS)
    changes = {change["name"]: change for change in grown["changes"]}
    assert (code, grown["findings"]) == (0, [])
    assert changes["aten::add.out"]["gained"] == ["Half"]
    assert changes["aten::gelu.out"]["models"] == ["smart_reply"]
    code, shrunk = report(cli, "diff", MODELS, "old")
    blamed = {model for finding in shrunk["findings"] for model in finding["models"]}
    assert (code, len(blamed), "keyword_spotter" in blamed) == (1, 4, False)
    assert {c["name"]: c["lost"] for c in shrunk["changes"]} == {
        name: change["gained"] for name, change in changes.items()
    }


def test_pytorch_changes_of_every_kind(cli):
    old = {"aten::mul.out": operator(training=True), "my::gone": operator()}
    new = {"aten::mul.out": operator(root=False), "my::new": operator()}
    write("old.yaml", {"operators": old, "kernel_metadata": {"k": ["Int"]}, "custom_classes": "A"})
    write("new.yaml", {"operators": new, "kernel_metadata": {"k": ["Half"]}, "build_features": "F"})
    done = cli("diff", "old.yaml", "new.yaml")
    lines = [" ".join(line.split()) for line in done.out.partition("error[")[0].splitlines()]
    assert [line for line in lines if line and not line.startswith(("name", "─"))] == [
        "Operators 1 added, 1 removed, 1 changed",
        *("+ my::new root new", "- my::gone root old", "~ aten::mul.out -root, -training"),
        *("Kernels 1 changed", "~ k +Half, -Int"),
        *("Custom classes 1 removed", "- A", "Build features 1 added", "+ F"),
    ]
    assert done.out.endswith("Breaking: 1 model that old.yaml serves would fail: old\n")
    annotations = cli("diff", "old.yaml", "new.yaml", "--format", "github").out
    assert (done.code, annotations.count("::error file=old.yaml,line=")) == (1, 4)


def test_keeping_a_whole_kind_is_one_change(cli):
    write("some.yaml", {"operators": {"a::b": operator()}, "kernel_metadata": {"k": ["Int"]}})
    write("all.yaml", {"include_all_operators": True})
    code, found = report(cli, "diff", "some.yaml", "all.yaml")
    assert (code, {change["kind"] for change in found["changes"]}) == (0, {"unrestricted"})
    assert cli("diff", "all.yaml", "some.yaml").code == 1


def test_what_the_old_build_already_lacked_breaks_nothing(cli, tmp_path):
    write("m.yaml", {"kernel_metadata": {"k": ["Int", "Half"]}})
    write("less.yaml", {"kernel_metadata": {"k": ["Int"]}})
    cli("emit", "less.yaml", "--target", "pytorch", "-o", "old")
    (tmp_path / "old/selbuild.lock").unlink()
    write("old/selected_operators.yaml", (tmp_path / "m.yaml").read_text())
    assert cli("diff", "old", "less.yaml").out.startswith("No change")


def test_builds_of_two_runtimes_are_not_compared(cli):
    for target in ("pytorch", "executorch"):
        cli("emit", MODELS, "--target", target, "-o", target)
    assert cli("diff", "pytorch", "executorch").code == 2
    assert cli("diff", "no.yaml", "none.yaml").err.count("error[unreadable]") == 2


@pytest.mark.parametrize(
    "spelling",
    ["aten::add.out", "torch.ops.aten.add.out", "add.out", "add", "aten::add.out(Tensor self)"],
)
def test_why_takes_any_spelling_and_shows_promotion(cli, spelling):
    code, found = report(cli, "why", spelling, MODELS)
    assert code == 0
    assert [(use["operator"], use["models"], use["dtypes"]) for use in found["uses"]] == [
        ("aten::add.out", ["keyword_spotter"], {"Float": "tensor"}),
        ("aten::add.out", ["smart_reply"], {"Half": "tensor", "Float": "promotion"}),
    ]


def chains(cli, *arguments):
    uses = report(cli, "why", *arguments)[1]["uses"]
    return [[f"{step['through']} {step['operator']}" for step in use["chain"]] for use in uses]


def test_why_follows_dependencies_and_families(cli):
    inputs = (PYTORCH / "classifier.ptl", PYTORCH / "dependencies.yaml")
    assert chains(cli, "aten::as_strided", *inputs) == [
        ["direct aten::addmm", "dependency aten::expand", "dependency aten::as_strided"]
    ]
    assert chains(cli, "aten::clamp_min.out", *inputs) == [
        ["direct aten::relu", "dependency aten::clamp_min", "overload family aten::clamp_min.out"]
    ]
    assert "every build needs aten::empty" in cli("why", "empty", *inputs).out
    assert "which calls aten::expand" in cli("why", "expand", *inputs, "--format", "markdown").out


def test_why_follows_derivatives(cli):
    write("m.yaml", {"operators": {"aten::relu": operator(training=True)}})
    found = chains(cli, "aten::threshold_backward", "m.yaml", "--derivatives", "installed")
    assert ["direct aten::relu", "derivative aten::threshold_backward"] in found


def test_why_follows_out_variants_and_unlisted_families(cli):
    write("m.txt", "aten::add.Tensor my::op")
    assert chains(cli, "aten::add.out", "m.txt", "--target", "executorch") == [
        ["direct aten::add.Tensor", "out variant aten::add.out"]
    ]
    assert chains(cli, "my::op.x", "m.txt") == [["direct my::op", "overload family my::op.x"]]
    assert chains(cli, "aten.add.default", "m.txt") == []


def test_why_suggests_names_and_refuses_nonsense(cli):
    done = cli("why", "aten::sofmax.out", MODELS)
    assert (done.code, "aten::_softmax.out" in done.out) == (1, True)
    assert cli("why", "a b", MODELS).code == 2


def test_why_ends_on_a_cycle(cli):
    calls = {"a::x": "a::y", "a::y": "a::z", "a::z": "a::x"}
    write("graph.yaml", [{"name": a, "depends": [{"name": b}]} for a, b in calls.items()])
    write("m.txt", "a::x")
    assert chains(cli, "a::z", "m.txt", "graph.yaml") == [
        ["direct a::x", "dependency a::y", "dependency a::z"]
    ]
