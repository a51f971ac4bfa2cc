import json
import re
import runpy
import shutil

import pytest
import torch
import yaml
from support import FIXTURES, ROOT, operator, package_dir, write
from torchgen.api.autograd import match_differentiability_info
from torchgen.gen import parse_native_yaml
from torchgen.packaged.autograd.gen_autograd import gen_autograd
from torchgen.packaged.autograd.gen_inplace_or_view_type import use_derived
from torchgen.packaged.autograd.gen_trace_type import MANUAL_AUTOGRAD
from torchgen.packaged.autograd.load_derivatives import load_derivatives
from torchgen.selective_build.selector import SelectiveBuilder

import selbuild
from selbuild import training_report
from selbuild.model.selection import Implication, Source
from selbuild.pytorch import derivatives as derivatives_module
from selbuild.pytorch.derivatives import HAND_WRITTEN, calls_in, read_derivatives
from selbuild.pytorch.training import ENGINE_OPERATORS, add_derivative_operators

PACKAGED = package_dir("torchgen") / "packaged"
DERIVATIVES = PACKAGED / "autograd/derivatives.yaml"
NATIVE, TAGS = (str(PACKAGED / f"ATen/native/{name}.yaml") for name in ("native_functions", "tags"))
STEP = FIXTURES / "pytorch/training_step.yaml"
WITH_OVERLOADS = torch._C._profiler._ExperimentalConfig(capture_overload_names=True)
MIXED = {
    "operators": {
        "aten::add": operator(training=True, all_overloads=True),
        "aten::add.Tensor": operator(root=False),
        "aten::addmm": operator(root=False, training=True),
        "aten::argmax": operator(training=True),
        "aten::copy_": operator(training=True),
        "aten::flatten.using_ints": operator(training=True),
        "aten::mul": operator(all_overloads=True),
        "aten::relu_": operator(training=True),
        "aten::view": operator(training=True),
        "my::op": operator(training=True),
    }
}


@pytest.fixture(scope="module")
def derivatives():
    return read_derivatives("installed")


def generated_files(selector, folder):
    gen_autograd(NATIVE, TAGS, str(folder), str(DERIVATIVES.parent), selector)
    # Generated files name the folder that they were written to.
    return {path.name: path.read_text().replace(folder.name, "") for path in folder.glob("*.*")}


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    selector = selbuild.Selector.from_yaml_dict(MIXED)
    return generated_files(selector, tmp_path_factory.mktemp("with_selbuild"))


def source(operators, **fields):
    selector = selbuild.Selector.from_yaml_dict({"operators": operators, **fields})
    return Source("model", "model.yaml", "selector", selector)


def test_gen_autograd_writes_the_same_files_with_either_selector(generated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("with_torchgen")
    assert generated == generated_files(SelectiveBuilder.from_yaml_dict(MIXED), folder)
    assert "AddmmBackward0" in generated["VariableTypeEverything.cpp"]
    assert "MulBackward0" not in generated["VariableTypeEverything.cpp"]


def test_the_report_names_the_wrappers_and_nodes_that_gen_autograd_writes(generated):
    report = training_report(selbuild.Selector.from_yaml_dict(MIXED))
    code = generated["VariableTypeEverything.cpp"]
    wrapped = {f"aten::{name}" for name in re.findall(r'm\.impl\("([\w.]+)"', code)}
    assert {entry.name for entry in report.operators if entry.has_wrapper} == wrapped
    nodes = {node for entry in report.operators for node in entry.nodes}
    assert nodes == set(re.findall(r"<(\w+Backward\w*\d)>", code))
    assert {entry.name: entry.gradient for entry in report.operators} == {
        **dict.fromkeys(["aten::add.Scalar", "aten::add.Tensor", "aten::addmm"], "formula"),
        **dict.fromkeys(["aten::relu_", "aten::view"], "formula"),
        **dict.fromkeys(["aten::add.Scalar_out", "aten::add.out", "aten::argmax"], "none"),
        "aten::copy_": "hand-written",
        "aten::flatten.using_ints": "composite",
        "my::op": "outside ATen",
    }


def test_every_aten_operator_has_torchgens_wrapper_and_nodes(derivatives):
    infos, _ = load_derivatives(str(DERIVATIVES), NATIVE, TAGS)
    functions = parse_native_yaml(NATIVE, TAGS).native_functions
    expected, found = {}, {}
    for matched in match_differentiability_info(functions, dict(infos)):
        schema = matched.func.func
        name = f"aten::{schema.name}"
        nodes = [] if schema.is_out_fn() else [info.op for info in (matched.info or {}).values()]
        expected[name] = use_derived(matched), tuple(filter(None, nodes))
        derivative = derivatives.of(name)
        found[name] = derivatives.aten.gets_wrapper(name), derivative.nodes if derivative else ()
    assert found == expected
    assert HAND_WRITTEN == MANUAL_AUTOGRAD


def test_composite_operators_are_those_of_the_dispatcher(derivatives):
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    for name, declaration in derivatives.aten.declarations.items():
        if not declaration.is_generated and not derivatives.aten.is_hand_written(name):
            expected = has_kernel(name, "CompositeImplicitAutograd") and not has_kernel(name, "CPU")
            assert derivatives.aten.is_composite(name) == expected, name


@pytest.mark.parametrize(
    ("formula", "operators", "helpers"),
    [
        ("grad * self.sgn()", "mul sgn", ""),
        ("at::where(self >= 1e-5, grad, 0)", "where ge le", ""),
        ("grad.expand_symint(self.sym_sizes())", "expand", ""),
        ("1 / self", "div div_ empty_like fill_", ""),
        ("maybe_multiply(grad.t(), alpha)", "t", "maybe_multiply"),
        ("a && b->defined() ? std::get<0>(at::_unique(x)) : Tensor()", "_unique", ""),
        ("GradMode::is_enabled() ? std::tuple<Tensor, Tensor>() : x", "", ""),
        ('not_implemented("sin(x) * 2")', "", ""),
    ],
)
def test_calls_in_formulas(derivatives, formula, operators, helpers):
    calls = calls_in(formula, derivatives.aten.base_names)
    assert calls == ({f"aten::{word}" for word in operators.split()}, set(helpers.split()))


def test_formulas_add_exact_trained_operators_that_are_not_roots(derivatives):
    given = {"aten::relu": operator(training=True), "aten::sin": operator()}
    result = add_derivative_operators(source(given), derivatives)
    assert result.implied["aten::threshold_backward"] == Implication("aten::relu", "derivative")
    assert result.implied["aten::zeros_like"].by == "aten::threshold_backward"
    assert {"aten::cos", "aten::threshold_backward.grad_input"}.isdisjoint(result.implied)
    entries = result.selector.to_dict()["operators"]
    assert entries == given | {name: operator(False, True) for name in result.implied}
    assert add_derivative_operators(result, derivatives) == result


def test_an_added_overload_does_not_hide_its_root_family(derivatives):
    given = {"aten::sin": operator(training=True), "aten::mul": operator(all_overloads=True)}
    result = add_derivative_operators(source(given), derivatives)
    assert result.selector.is_root_operator("aten::mul.Tensor")
    assert result.selector.is_operator_selected_for_training("aten::mul.Tensor")
    assert "aten::mul.Tensor" not in result.implied


def test_nothing_is_added_without_training(derivatives):
    untrained = source({"aten::relu": operator()})
    assert add_derivative_operators(untrained, derivatives) == untrained


def test_the_engines_operators_are_those_that_it_calls_outside_formulas():
    class Add(torch.autograd.Function):
        """Its backward calls no operator, so all the work is the engine's."""

        @staticmethod
        def forward(context, left, right):
            return left + right

        @staticmethod
        def backward(context, gradient):
            return gradient, gradient

    shape = (2, 3)
    leaves = [torch.ones(()), torch.ones(3), torch.ones(shape).double()]
    total = torch.zeros(shape, requires_grad=True)
    for leaf in leaves * 2:
        total = Add.apply(total, leaf.requires_grad_())
    gradient, loss = torch.ones(shape).double(), torch.ones((), requires_grad=True)
    with_gaps = torch.ones(2, 6).double()[:, ::2].requires_grad_()
    with torch.autograd.profiler.profile(experimental_config=WITH_OVERLOADS) as profile:
        total.backward(gradient)
        total.backward(gradient)
        with_gaps.backward(gradient)
        loss.backward()
    called, pending = set(), list(profile.kineto_results.experimental_event_tree())
    while pending:
        event = pending.pop()
        if event.name.startswith("aten::"):
            called.add(f"{event.name}.{event.overload_name}".rstrip("."))
        else:
            pending += event.children
    assert called == set(ENGINE_OPERATORS)


def test_the_documented_share_is_the_measured_one():
    table = runpy.run_path(str(ROOT / "benchmarks/backward_share.py"))["table"]
    rows = [row.split(" | ") for row in table()][2:]
    documented = (ROOT / "docs/figures.md").read_text()
    # Convolutions take other paths on other processors; an MLP's do not.
    assert " | ".join(rows[0]) in documented
    assert all(f"{row[0]} |" in documented for row in rows)


def test_the_command_reports_in_each_format(cli):
    result = cli("training", STEP, "--format", "json", "--strict")
    report = json.loads(result.out)
    addmm = report["operators"][0]
    assert (addmm["name"], addmm["nodes"]) == ("aten::addmm", ["AddmmBackward0"])
    assert "mm_mat1_backward" in addmm["unresolved"]
    assert {"name": "aten::threshold_backward", "by": "aten::relu"} in report["added"]
    assert {"name": "aten::ones_like", "by": None} in report["added"]
    assert re.search(r"note\[incomplete-derivatives\].*3 C\+\+ helpers.*\n.*record", result.err)
    assert re.search(r"aten::relu +ReluBackward0 +aten::threshold_b", cli("training", STEP).out)
    markdown = cli("training", STEP, "--format", "markdown", "--derivatives", DERIVATIVES).out
    assert "| `mm_mat1_backward` | `aten::addmm` |" in markdown


def test_derivatives_adds_what_the_report_says(cli):
    plain, extended = (
        yaml.safe_load(cli("merge", STEP, *option).out)["operators"]
        for option in ([], ["--derivatives", "installed"])
    )
    report = training_report(selbuild.read_selection(STEP))
    assert {added.name for added in report.added} == extended.keys() - plain.keys()
    assert report == training_report(selbuild.read_selection(STEP, derivatives="installed"))


@pytest.mark.parametrize("model", ["pytorch/classifier.ptl", "models/feed_ranker.pte"])
def test_a_selection_without_training_gets_a_warning(cli, model):
    result = cli("training", FIXTURES / model, "--strict")
    assert result.code == 1
    assert "warning[nothing-trained]" in result.err


def test_a_checkout_needs_no_torch(tmp_path, monkeypatch):
    monkeypatch.setattr(derivatives_module, "installed_torchgen_file", lambda _: None)
    with pytest.raises(selbuild.SelbuildError, match="torch is not installed"):
        read_derivatives("installed")
    entry = {"name": "sin(Tensor self) -> Tensor", "self": "grad * helper(self.cos())"}
    path = write(tmp_path / "tools/autograd/derivatives.yaml", [entry])
    with pytest.raises(selbuild.SelbuildError, match=r"cannot find the native_functions\.yaml"):
        read_derivatives(path)
    native = shutil.copy(NATIVE, write(tmp_path / "aten/src/ATen/native/native_functions.yaml", ""))
    found = read_derivatives(path)
    assert [file.resolve() for file in found.files] == [path, native]
    assert found.of("aten::sin_").operators == {"aten::mul", "aten::cos"}
    assert found.of("aten::sin_").helpers == {"helper"}


def test_a_broken_derivatives_file_gets_all_its_problems_located(cli, tmp_path):
    text = "- name: sin(Tensor self) -> Tensor\n  self: [1]\n- name: cos(\n- self: grad\n"
    write(tmp_path / "d.yaml", text)
    result = cli("training", STEP, "--derivatives", "d.yaml")
    assert result.code == 2
    assert re.findall(r"d\.yaml:(\d):\d+: error\[([\w-]+)", result.err) == [
        ("2", "wrong-type"),
        ("3", "bad-schema"),
        ("4", "wrong-type"),
    ]
    assert "not a derivatives.yaml" in cli("training", STEP, "--derivatives", STEP).err
