"""The dtype plan, against what real kernels asked for and against its own promises."""

import lzma
from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FIXTURES, ROOT, operator

import selbuild
from selbuild import Selector
from selbuild.executorch.dtypes.plan import LABELS, resolve_dtypes
from selbuild.executorch.dtypes.rules import RULES
from selbuild.formats.selector import read_trace
from selbuild.model.call import Call
from selbuild.model.dtype import EXECUTORCH_DTYPES, DType
from selbuild.model.operator import Operator
from selbuild.model.selection import Reason

EVERY = {dtype.name for dtype in EXECUTORCH_DTYPES}


def recorded_calls():
    """(operator, call, asked pairs) by kernel library. docs/maintaining.md describes the file."""
    libraries = defaultdict(list)
    with lzma.open(ROOT / "tests/data/kernel_traces.tsv.xz", "rt") as table:
        for line in table:
            library, name, call, asked = line.rstrip("\n").split("\t")
            pairs = {
                (label, DType[dtype])
                for label, _, dtypes in (entry.rpartition("=") for entry in asked.split())
                for dtype in dtypes.split(",")
            }
            libraries[library].append((name, call, pairs))
    return libraries


RECORDED = recorded_calls()


def calling(name, text, bare=False):
    call = Call.parse(text)
    return Selector(
        operators={name: Operator(name=name, include_all_overloads=False)},
        et_kernel_metadata={name: [str(call.key)]},
        et_calls={} if bare else {name: (call,)},
    )


def plan_of(*selectors):
    return resolve_dtypes(selbuild.merge(selectors))


def kept(plan, label):
    return {dtype.name for dtype in EXECUTORCH_DTYPES if plan.table.allows(label, dtype)}


def codes(plan):
    return [found.code for found in plan.notes]


RELU = calling("aten::relu.out", "Float(0) Float(0) Float(0)")
EMBEDDING = calling("aten::embedding.out", "Half(0,1) Long(0) int bool bool Half(0,1) Half(0,1)")
CUSTOM = calling("my::warp.out", "Half(0) Half(0) Half(0)")


def foreseen(library, bare):
    """Each recorded row with its plan. Operators share a plan, one call each, to save time."""
    rounds, counts = defaultdict(list), Counter()
    for row in RECORDED[library]:
        counts[row[0]] += 1
        rounds[counts[row[0]]].append(row)
    for rows in rounds.values():
        calls = {name: Call.parse(text) for name, text, _ in rows}
        selector = Selector(
            et_kernel_metadata={name: [str(call.key)] for name, call in calls.items()},
            et_calls={} if bare else {name: (call,) for name, call in calls.items()},
        )
        plan = resolve_dtypes(selector)
        yield from ((name, calls[name], pairs, plan) for name, _, pairs in rows)


@pytest.mark.parametrize("bare", [False, True], ids=["program", "kernel key"])
@pytest.mark.parametrize("library", ["portable", "optimized", "quantized"])
def test_every_recorded_question_is_foreseen(library, bare):
    assert RECORDED[library]
    for name, call, pairs, plan in foreseen(library, bare):
        for label, dtype in pairs:
            # In `needs`, so that what is kept for another reason does not pass for foreseen.
            assert label in plan.needs[name].labels, (name, str(call))
            assert dtype in plan.needs[name].dtypes, (name, str(call))
            assert plan.table.allows(label, dtype)


def test_rules_add_little_that_was_not_asked_for():
    added = wasted = 0
    for name, call, pairs, plan in foreseen("portable", bare=False):
        beyond = plan.needs[name].dtypes.keys() - call.dtypes
        added += len(beyond)
        wasted += len(beyond - {dtype for _, dtype in pairs})
    assert added > 500
    assert wasted < added / 5


def test_recording_covers_the_portable_library_and_every_rule():
    names = {name for name, _, _ in RECORDED["portable"]}
    assert len(names) == 207
    assert RULES.keys() <= names <= LABELS.keys()


@pytest.mark.parametrize(
    ("name", "call", "reasons"),
    [
        ("add.out", "Half(0) Half(0) int Half(0)", {"Half": "tensor", "Float": "promotion"}),
        ("add.out", "Float(0) Float(0) int Float(0)", {"Float": "tensor"}),
        ("pow.Tensor_Scalar_out", "Int(0) int Int(0)", {"Int": "tensor", "Double": Reason.KERNEL}),
        ("gt.Scalar_out", "Bool(0) int Bool(0)", {"Bool": "tensor", "Long": "promotion"}),
        ("cat.out", "[Float(0)|Int(0)] int Float(0)", {"Float": "tensor", "Int": "tensor"}),
    ],
)
def test_each_dtype_has_its_reason(name, call, reasons):
    plan = resolve_dtypes(calling(f"aten::{name}", call))
    assert {d.name: r for d, r in plan.needs[f"aten::{name}"].dtypes.items()} == reasons
    assert kept(plan, name) == set(reasons)


def test_a_bare_key_keeps_what_its_scalar_might_need_and_says_so():
    arguments = ("aten::gt.Scalar_out", "Int(0) int Bool(0) Bool(0)")
    assert kept(plan_of(calling(*arguments)), "gt.Scalar_out") == {"Int", "Bool"}
    both = plan_of(calling(*arguments), calling(*arguments, bare=True))
    assert kept(both, "gt.Scalar_out") == {"Int", "Bool", "Float"}
    assert codes(both) == ["incomplete-keys"]


def test_an_int_may_be_a_float_once_a_program_computes_scalars():
    compare = calling("aten::gt.Scalar_out", "Int(0) int Bool(0) Bool(0)")
    item = calling("aten::_local_scalar_dense", "Float() int")
    size = calling("aten::sym_size.int", "Float(0) int int")
    assert "Float" in kept(plan_of(compare, item), "gt.Scalar_out")
    assert codes(plan_of(compare, item)) == ["computed-dtypes", "computed-scalars"]
    assert "Float" not in kept(plan_of(compare, size), "gt.Scalar_out")


def test_three_kinds_of_label():
    plan = plan_of(RELU, EMBEDDING)
    assert kept(plan, "relu.out") == {"Float"}
    assert kept(plan, "gelu.out") == kept(plan, "operator()") == {"Float", "Half", "Long"}
    assert kept(plan, "relu_in_some_other_release") == EVERY
    assert plan.notes == ()


def test_labels_that_other_releases_share():
    scalar = calling("aten::scalar_tensor.out", "float Float() Float()")
    like = calling("aten::full_like.out", "Long(0) int none Long(0) Long(0)")
    assert kept(plan_of(scalar, like), "scalar_tensor.out") == {"Float", "Long"}
    by_tensor = calling("aten::mul.out", "Float(0) Float(0) Float(0)")
    by_scalar = calling("aten::mul.Scalar_out", "Int(0) int Int(0)")
    assert kept(plan_of(by_tensor, by_scalar), "mul.out") == {"Float", "Int"}


def test_a_custom_operator_opens_every_label_but_those_of_other_selected_operators():
    plan = plan_of(RELU, CUSTOM)
    for label in ("my::warp.out", "warp.out", "operator()", "gelu.out"):
        assert kept(plan, label) == EVERY
    assert kept(plan, "relu.out") == {"Float"}
    assert codes(plan) == ["unknown-kernels"]
    namesake = calling("my::relu.out", "Half(0) Half(0)")
    assert kept(plan_of(RELU, namesake), "relu.out") == EVERY


def test_a_trace_narrows_only_what_it_recorded_and_never_below_the_tensors():
    trace = read_trace('selbuild-trace/1 dtype=Double label="warp"', "log")
    plan = plan_of(CUSTOM, trace)
    assert kept(plan, "warp") == {"Double", "Half", "Float"}
    assert kept(plan, "warp_other") == kept(plan, "operator()") == EVERY
    listed = Selector.from_yaml_dict({"operators": {"my::warp.out": operator()}})
    assert kept(plan_of(CUSTOM, trace, listed), "warp") == EVERY


@pytest.mark.parametrize(
    "widening",
    [
        {"et_kernel_metadata": {"aten::embedding.out": ["default"]}},
        {"et_kernel_metadata": {"aten::embedding.out": ["v1"]}},
        {"et_kernel_metadata": {"aten::embedding.out": ["v1/3;"]}},
        {"operators": {"aten::embedding": {}}},
        {"kernel_metadata": {"op_embedding.out": ["Int"]}},
        {"kernel_metadata": {"aten::embedding.out": ["int32"]}},
    ],
)
def test_widening_by_hand(widening):
    assert "Int" not in kept(plan_of(RELU, EMBEDDING), "op_embedding.out")
    plan = plan_of(RELU, EMBEDDING, Selector.from_yaml_dict(widening))
    assert kept(plan, "op_embedding.out") >= {"Int", "Long"}
    assert kept(plan, "relu.out") == {"Float"}


def test_naming_an_unknown_label_by_hand_never_narrows_it():
    plan = plan_of(RELU, Selector(kernel_metadata={"rellu.out": ["Half"]}))
    assert kept(plan, "rellu.out") == EVERY
    assert [found.help for found in plan.notes] == ["did you mean 'relu.out'?"]


def test_any_overloads_name_widens_the_selected_ones():
    plan = plan_of(RELU, Selector(kernel_metadata={"relu.Tensor": ["Half"]}))
    assert (kept(plan, "relu.out"), codes(plan)) == ({"Float", "Half"}, ["widened-labels"])


def test_the_two_include_all_flags():
    assert kept(plan_of(RELU, Selector.get_nop_selector()), "relu.out") == EVERY
    pytorch_only = Selector(include_all_non_op_selectives=True)
    assert kept(plan_of(RELU, pytorch_only), "relu.out") == {"Float"}


def test_a_family_stands_for_its_overloads():
    plan = resolve_dtypes(
        Selector.from_legacy_op_registration_allow_list(["aten::pow"], True, False)
    )
    assert len(plan.needs) == 3
    assert kept(plan, "pow.Scalar_out") == EVERY
    assert codes(plan) == ["unrestricted-operators"]


def test_notes_stay_brief_for_a_whole_app():
    plan = plan_of(*map(selbuild.load, sorted((FIXTURES / "models").glob("*.pte"))))
    assert codes(plan) == ["computed-dtypes"]


@given(st.lists(st.sampled_from(RECORDED["portable"]), min_size=2, max_size=6), st.booleans())
def test_adding_a_model_never_takes_a_dtype_away(rows, with_custom):
    selectors = [calling(name, call) for name, call, _ in rows] + [CUSTOM] * with_custom
    together = plan_of(*selectors)
    for selector in selectors:
        for need in resolve_dtypes(selector).needs.values():
            assert all(
                together.table.allows(label, d) for label in need.labels for d in need.dtypes
            )
