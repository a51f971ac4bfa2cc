"""Writing out overload families, and catching misspelled names."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FIXTURES, operator, package_dir, write

from selbuild import Selector, merge, read_selection
from selbuild.api.context import load_catalog
from selbuild.catalog.overloads import unknown_operators
from selbuild.runtime import Context, runtime_named

PORTABLE = package_dir("executorch") / "kernels/portable/functions.yaml"
CATALOG = load_catalog()
NAMING = runtime_named("executorch").naming


def expand_overloads(selector, catalog, target):
    return Context(runtime_named(target), catalog).exact(selector)


NAMES = ["aten::add", "aten::add.Tensor", "aten::add.out", "aten::relu", "aten::copy_", "lab::f"]


def selector_of(operators, **fields):
    return merge([Selector.from_yaml_dict({"operators": operators, **fields})])


def expanded(names, target, catalog=CATALOG, family=True):
    selector = selector_of({name: operator(all_overloads=family) for name in names})
    result, diagnostics = expand_overloads(selector, catalog, target)
    return result.operators, [diagnostic.code for diagnostic in diagnostics]


@pytest.mark.parametrize("base", ["aten::add", "aten::Bool", "aten::__getitem__", "quantized::add"])
def test_a_family_becomes_every_overload_that_torch_registers(base):
    import torch

    registered = {str(s).partition("(")[0] for s in torch._C._jit_get_schemas_for_operator(base)}
    operators, codes = expanded([base], "pytorch")
    assert operators.keys() == registered | {base}
    assert not any(entry.include_all_overloads for entry in operators.values())
    assert codes == []


@given(
    operators=st.dictionaries(
        st.sampled_from(NAMES), st.builds(operator, st.booleans(), st.booleans(), st.booleans())
    ),
    keys=st.dictionaries(st.sampled_from(NAMES), st.sampled_from([["v1/6;0"], ["v1/3;0,1"]])),
    target=st.sampled_from(["pytorch", "executorch"]),
)
def test_expansion_never_selects_less_and_is_done_after_once(operators, keys, target):
    keys = {name: keys[name] for name in keys.keys() & operators.keys()}
    before = selector_of(operators, et_kernel_metadata=keys, kernel_metadata={"tag": ["Int"]})
    after, _ = expand_overloads(before, CATALOG, target)
    for name in {other for base in NAMES for other in CATALOG.overloads(base)} | {"lab::f.out"}:
        if target == "executorch" and CATALOG.exists(name) and not NAMING.is_real(name, CATALOG):
            continue
        for query in (
            "is_operator_selected",
            "is_root_operator",
            "is_operator_selected_for_training",
        ):
            assert getattr(after, query)(name) >= getattr(before, query)(name)
        if name in after.operators and after.calls(name):
            for entry in before.entries_for(name):
                assert set(before.calls(entry.name)) <= set(after.calls(name))
    assert after.kernel_metadata == before.kernel_metadata
    assert after.include_all_non_op_selectives == before.include_all_non_op_selectives
    assert expand_overloads(after, CATALOG, target)[0] == after


def test_overloads_carry_the_familys_models_and_keys():
    entry = operator(all_overloads=True) | {"debug_info": ["detector"]}
    before = selector_of({"aten::add": entry}, et_kernel_metadata={"aten::add": ["v1/6;0"]})
    after, _ = expand_overloads(before, CATALOG, "executorch")
    assert after.operators.keys() == {"aten::add", "aten::add.out", "aten::add.Scalar_out"}
    assert after.operators["aten::add.out"].debug_info == ("detector",)
    assert after.et_kernel_metadata["aten::add.Scalar_out"] == ["v1/6;0"]


@pytest.mark.parametrize(
    ("written", "brought"),
    [
        ("aten::add.Tensor", "aten::add.out"),
        ("aten::add.Scalar", "aten::add.Scalar_out"),
        ("aten::relu", "aten::relu.out"),
        ("aten::relu_", "aten::relu.out"),
        ("aten::topk", "aten::topk.values"),
        ("aten::permute", "aten::permute_copy.out"),
        ("aten::full", "aten::full.out"),
        ("audio::peak", "audio::peak.out"),
    ],
)
def test_a_functional_name_brings_its_out_variant(written, brought):
    catalog = load_catalog(kernels=[FIXTURES / "custom/my_ops.py"])
    operators, codes = expanded([written], "executorch", catalog, family=False)
    assert (operators.keys(), codes) == ({written, brought}, [])


def test_a_name_that_executorch_can_never_match_is_reported():
    assert expanded(["aten::dropout"], "executorch")[1] == ["no-out-variant"]


def test_a_kernel_library_serves_executorch_without_aten():
    catalog = load_catalog("none", [PORTABLE])
    operators, codes = expanded(["aten::relu", "aten::topk"], "executorch", catalog)
    assert {"aten::relu.out", "aten::topk.values"} <= operators.keys()
    assert codes == []


def test_without_a_catalog_the_flag_stays_with_one_warning():
    operators, codes = expanded(
        ["aten::add", "aten::mul", "lab::f"], "pytorch", load_catalog("none")
    )
    assert codes == ["unknown-overloads"]
    assert operators["aten::add"].is_family
    assert operators["lab::f"].is_family
    assert "aten::add.int" in operators


@pytest.mark.parametrize("target", ["pytorch", "executorch"])
def test_models_alone_never_touch_the_catalog(target):
    selection = read_selection(FIXTURES / "models")
    assert expand_overloads(selection.selector, None, target) == (selection.selector, [])
    assert unknown_operators(selection, None) == []


def test_a_misspelled_name_is_located(tmp_path):
    path = write(tmp_path / "ops.txt", "aten::relu\n  aten::ad.Tensor\nlab::anything\n")
    (found,) = unknown_operators(read_selection(path), CATALOG)
    assert (found.severity, found.location.line, found.location.column) == ("warning", 2, 3)
    assert "'aten::add.Tensor'" in found.help


def test_names_outside_native_functions_raise_no_alarm(tmp_path):
    names = """aten::Bool.int aten::Bool aten::__getitem__.t aten::len.t prim::Constant
        prim::TupleIndex quantized::conv2d.new prepacked::linear_clamp_run aten::sym_size.int
        executorch_prim::et_view.default aten::allclose.out aten::convolution.out"""
    assert unknown_operators(read_selection(write(tmp_path / "ops.txt", names)), CATALOG) == []


def test_a_traced_callee_of_another_release_is_only_a_note(tmp_path):
    path = write(tmp_path / "a.yaml", {"operators": {"aten::_cat": operator(root=False)}})
    (found,) = unknown_operators(read_selection(path), CATALOG)
    assert (found.severity, found.code) == ("note", "other-release")


def test_a_flood_of_unknown_names_is_cut_short(tmp_path):
    path = write(tmp_path / "ops.txt", " ".join(f"prim::zz{n}" for n in range(500)))
    found = unknown_operators(read_selection(path), CATALOG)
    assert len(found) == 51
    assert "447 more" in found[-1].message


@pytest.mark.parametrize(
    ("name", "is_a_slip"),
    [
        ("atn::add.out", True),
        ("ATen::add.out", True),
        ("attn::flash.out", False),
        ("my::add.out", False),
    ],
)
def test_a_misspelled_namespace_is_pointed_out(cli, name, is_a_slip):
    result = cli("emit", write("m.txt", name), "--target", "executorch", "-o", "gen", "-q")
    assert ("did you mean 'aten::add.out'?" in result.err) == is_a_slip


def test_names_that_no_catalog_checked_are_not_passed_over(cli):
    emit = ("emit", write("m.txt", "aten::admm.out"), "--target", "pytorch", "-o", "gen")
    assert "note[no-catalog]" in cli(*emit, "--aten", "none").err
