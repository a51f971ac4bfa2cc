"""The laws of the merge, with torchgen reading the result back."""

import itertools
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import DTYPES, QUERIES, TAGS, selector_dicts
from support import FIXTURES, operator, write
from torchgen.selective_build.selector import SelectiveBuilder

import selbuild
from selbuild import Selector, merge
from selbuild.formats.selector_file import dumps

PROGRAMS = [selbuild.load(path) for path in sorted((FIXTURES / "models").glob("*.pte"))]
# The same programs as upstream records them: keys, without the calls behind them.
KEYS_ONLY = [program.model_copy(update={"et_calls": {}}) for program in PROGRAMS]
selectors = selector_dicts.map(Selector.from_yaml_dict) | st.sampled_from(PROGRAMS + KEYS_ONLY)


def through_file(*parts):
    return Selector.from_yaml_str(dumps(merge(parts)))


@settings(max_examples=300)
@given(selectors, selectors, selectors)
def test_commutative_associative_and_idempotent(a, b, c):
    whole = dumps(merge([a, b, c]))
    assert dumps(merge([c, a, b])) == whole
    assert dumps(merge([through_file(a, b), c])) == whole
    assert dumps(merge([a, through_file(b, c)])) == whole
    assert dumps(merge([a, a, through_file(a, b, c), b])) == whole
    assert dumps(through_file(a, b, c)) == whole


@settings(max_examples=300)
@given(st.lists(selector_dicts, min_size=1, max_size=3), st.sampled_from(["yaml", "json"]))
def test_torchgen_finds_nothing_lost(inputs, format):
    merged = SelectiveBuilder.from_yaml_str(
        dumps(merge(map(Selector.from_yaml_dict, inputs)), format)
    )
    for part in map(SelectiveBuilder.from_yaml_dict, inputs):
        for name in QUERIES:
            assert merged.is_operator_selected(name) >= part.is_operator_selected(name)
            assert merged.is_root_operator(name) >= part.is_root_operator(name)
            trained = part.is_operator_selected_for_training(name)
            assert merged.is_operator_selected_for_training(name) >= trained
            kernels = set(part.et_get_selected_kernels(name, ["default"]))
            assert kernels <= set(merged.et_get_selected_kernels(name, ["default"]))
            keys = merged.et_kernel_metadata.get(name)
            if keys and keys != ["default"]:
                # Still restricted, so every input that selects it must have restricted it.
                own = part.et_kernel_metadata.get(name)
                own = own or part.et_kernel_metadata.get(name.partition(".")[0])
                assert not part.is_operator_selected(name) or set(own) <= set(keys)
        for pair in itertools.product(TAGS, DTYPES):
            assert merged.is_kernel_dtype_selected(*pair) >= part.is_kernel_dtype_selected(*pair)
        assert part.custom_classes <= merged.custom_classes
        assert part.build_features <= merged.build_features


@given(st.lists(selector_dicts, min_size=1, max_size=3))
def test_nothing_is_invented(inputs):
    parts = [Selector.from_yaml_dict(data) for data in inputs]
    merged = merge(parts)
    assert merged.operators.keys() == {name for part in parts for name in part.operators}
    for name in QUERIES:
        assert merged.is_operator_selected(name) == any(p.is_operator_selected(name) for p in parts)


@given(st.lists(st.text(), min_size=1, max_size=3), st.sampled_from(["yaml", "json"]))
def test_any_text_survives_the_file(names, format):
    selector = Selector(
        debug_info=tuple(sorted(names)), kernel_metadata={name: ["Float"] for name in names}
    )
    text = dumps(selector, format)
    assert Selector.from_yaml_str(text) == selector
    assert format == "json" or yaml.safe_load(text)["debug_info"] == sorted(names)


def test_a_root_family_keeps_its_overloads_roots():
    family = Selector.from_yaml_dict({"operators": {"aten::add": operator(all_overloads=True)}})
    inner = Selector.from_yaml_dict({"operators": {"aten::add.Tensor": operator(root=False)}})
    assert merge([family, inner]).is_root_operator("aten::add.Tensor")


def test_a_bare_key_stays_beside_the_calls_that_share_it():
    calls = through_file(PROGRAMS[0], KEYS_ONLY[0]).calls("aten::cat.out")
    assert set(calls) == {*PROGRAMS[0].calls("aten::cat.out"), *KEYS_ONLY[0].calls("aten::cat.out")}
    assert len(calls) == 2 * len(PROGRAMS[0].calls("aten::cat.out"))


def test_operators_record_their_models(cli):
    write("camera.yaml", ["aten::add", "aten::relu"])
    write("old/keys.yaml", {"operators": {"aten::add": {"debug_info": ["/ci/out/voice.pte"]}}})
    write("null.yaml", {"operators": {"aten::add": {"debug_info": [None]}}})
    assert cli("merge", "camera.yaml", "old", "null.yaml", "-o", "all.yaml").code == 0
    merged = selbuild.load("all.yaml")
    assert merged.operators["aten::add"].debug_info == ("camera", "null", "voice")
    assert merged.operators["aten::relu"].debug_info == ("camera",)
    again = cli("merge", "null.yaml", "all.yaml").out
    assert (
        again
        == dumps(merged)
        == dumps(merge(map(selbuild.load, ["old", "null.yaml", "camera.yaml"])))
    )


def test_models_with_one_file_name_are_told_apart(cli):
    write("a/ops.yaml", ["aten::add"])
    write("b/ops.yaml", ["aten::mul"])
    operators = yaml.safe_load(cli("merge", "a", "b").out)["operators"]
    assert [entry["debug_info"] for entry in operators.values()] == [["a/ops"], ["b/ops"]]


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ({"include_all_operators": True}, "selects-everything"),
        (["aten::mul"], "no-dtype-data"),
        ({"operators": {"aten::mul": {}}}, "no-dtype-data"),
    ],
)
def test_warns_about_the_input_that_undoes_the_selection(cli, content, code):
    write("traced.yaml", {"operators": {"aten::add": {}}, "kernel_metadata": {"add": ["Float"]}})
    write("loose.yaml", content)
    result = cli("merge", "traced.yaml", "loose.yaml")
    assert (result.code, result.err.count("warning[")) == (0, 1)
    assert f"loose.yaml: warning[{code}]" in result.err
    assert SelectiveBuilder.from_yaml_str(result.out).is_kernel_dtype_selected("mul", "Half")
    strict = cli("merge", "traced.yaml", "loose.yaml", "--strict", "-o", "out.yaml")
    assert strict.code == 1
    assert not Path("out.yaml").exists()


def test_list_format(cli):
    write("a.yaml", ["aten::mul", "aten::add.out"])
    assert cli("merge", "a.yaml", "--format", "list").out == "aten::add.out\naten::mul\n"
    write("all.yaml", {"include_all_operators": True})
    assert "warning[lossy-format]" in cli("merge", "all.yaml", "--format", "list").err
