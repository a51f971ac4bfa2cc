"""Selector answers as torchgen's SelectiveBuilder does."""

import sys

import pydantic
import pytest
import yaml
from hypothesis import given
from strategies import DTYPES, QUERIES, TAGS, selector_dicts
from support import FIXTURES, run_ok, write
from torchgen.model import Location, NativeFunction
from torchgen.selective_build.selector import SelectiveBuilder

import selbuild
from selbuild import DType, Operator, Selector
from selbuild.model.call import Call, KernelKey

FUNCTIONS = [
    NativeFunction.from_yaml({"func": f"{name}(Tensor self) -> Tensor"}, Location("", 1), set())[0]
    for name in ("add.Tensor", "mul", "my::op")
]
ATTRIBUTES = [
    *("include_all_operators", "include_all_non_op_selectives", "_debug_info"),
    *("kernel_metadata", "et_kernel_metadata", "custom_classes", "build_features"),
]


def assert_same(ours, theirs):
    assert ours.to_dict() == theirs.to_dict()
    for attribute in ATTRIBUTES:
        assert getattr(ours, attribute) == getattr(theirs, attribute)
    for query in ("is_operator_selected", "is_operator_selected_for_training", "is_root_operator"):
        assert [getattr(ours, query)(n) for n in QUERIES] == [
            getattr(theirs, query)(n) for n in QUERIES
        ]
    for query in ("is_native_function_selected", "is_native_function_selected_for_training"):
        assert list(map(getattr(ours, query), FUNCTIONS)) == list(
            map(getattr(theirs, query), FUNCTIONS)
        )
    for pair in ((tag, dtype) for tag in TAGS for dtype in DTYPES):
        assert ours.is_kernel_dtype_selected(*pair) == theirs.is_kernel_dtype_selected(*pair)


@given(selector_dicts)
def test_answers_equal_torchgens(data):
    assert_same(Selector.from_yaml_dict(data), SelectiveBuilder.from_yaml_dict(data))
    text = yaml.safe_dump(data)
    assert_same(Selector.from_yaml_str(text), SelectiveBuilder.from_yaml_str(text))


@given(selector_dicts)
def test_selected_kernels_equal_torchgens(data):
    ours, theirs = Selector.from_yaml_dict(data), SelectiveBuilder.from_yaml_dict(data)
    for name in QUERIES:
        for kernels in (["default"], ["v1/6;0", "default"], ["v1/6;0", "v1/5;0,1|5;0,1"]):
            try:
                expected = theirs.et_get_selected_kernels(name, kernels)
            except IndexError:
                continue  # torchgen's own fault; the next test covers these.
            except Exception:
                if "default" not in data["et_kernel_metadata"][name]:
                    with pytest.raises(LookupError, match="Missing kernel"):
                        ours.et_get_selected_kernels(name, kernels)
            else:
                assert sorted(ours.et_get_selected_kernels(name, kernels)) == sorted(expected)


def test_default_key_selects_every_specialised_kernel():
    selector = Selector.from_yaml_dict(
        {"et_kernel_metadata": {"a::b": ["default"], "a::c": ["v1"]}}
    )
    assert selector.et_get_selected_kernels("a::b", ["v1/6;0", "default"]) == ["default", "v1/6;0"]
    assert selector.et_get_selected_kernels("a::c", ["v1/6;0", "default"]) == ["default"]


def test_other_constructors(tmp_path):
    assert_same(Selector.get_nop_selector(), SelectiveBuilder.get_nop_selector())
    for flags in ((True, False), (False, True)):
        arguments = ({"aten::add", "aten::mul.out"}, *flags)
        assert_same(
            Selector.from_legacy_op_registration_allow_list(*arguments),
            SelectiveBuilder.from_legacy_op_registration_allow_list(*arguments),
        )
    path = write(tmp_path / "s.yaml", {"operators": {"aten::add": {"debug_info": [None]}}})
    assert_same(Selector.from_yaml_path(path), SelectiveBuilder.from_yaml_path(str(path)))


def test_values_are_frozen():
    with pytest.raises(pydantic.ValidationError):
        Selector().include_all_operators = True


@pytest.mark.parametrize("text", ["v1", "v1/6;", "v1/6;0,1|4;|29;0,2,3,1"])
def test_key_parse_and_print_are_inverses(text):
    assert str(KernelKey.parse(text)) == text


def test_call_keeps_what_its_key_drops():
    text = "[Half(0)|Float(0)] [] int none Float() Float(0)"
    call = Call.parse(text)
    assert (str(call), str(call.key)) == (text, "v1/5;0|6;|6;0")


def test_main_job_imports_no_reference(tmp_path):
    program = """
import sys
from selbuild.cli.main import run
for inputs, target in zip(sys.argv[1:], ("executorch", "pytorch")):
    assert run(["emit", inputs, "--target", target, "-o", target]) == 0
    assert run(["inspect", inputs, "-o", "report"]) == 0
print(sorted({"torch", "torchgen", "executorch"} & set(sys.modules)))
"""
    inputs = (FIXTURES / "models", FIXTURES / "selectors")
    assert run_ok(sys.executable, "-c", program, *inputs, cwd=tmp_path) == "[]\n"


def test_values_made_in_python_are_normalised_as_from_a_file():
    made = Selector(
        operators={"aten.relu": Operator(name="aten.relu"), "aten.t.default": None},
        kernel_metadata={"t": ["float32", DType.Half], "u": "kLong"},
        et_kernel_metadata={"aten.add.out": ["Half"], "aten::add.out": "v1/6; 0"},
        custom_classes="Foo",
        debug_info=["selbuild/1 delegate XnnpackBackend"],
    )
    assert made == Selector.from_yaml_str("""
        operators: {aten::relu: {}, aten::t: {}}
        kernel_metadata: {t: [Float, Half], u: [Long]}
        et_kernel_metadata: {aten::add.out: [v1/5;, v1/6;0]}
        custom_classes: [Foo]
        debug_info: [selbuild/1 delegate XnnpackBackend]
    """)
    assert (made.delegates, made.debug_info) == ({"XnnpackBackend"}, None)
    assert made.is_kernel_dtype_selected("t", DType.Float)
    assert made.is_kernel_dtype_selected("t", "float16")
    one = Selector.from_legacy_op_registration_allow_list("aten::add", True, False)
    assert list(one.operators) == ["aten::add"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: Operator(name="relu"),
        lambda: Selector(kernel_metadata={"t": ["Haf"]}),
        lambda: Selector(et_kernel_metadata={"a::b": ["v2"]}),
        lambda: Selector(operators={"a::b": Operator(name="a::c")}),
        lambda: Selector().is_kernel_dtype_selected("t", "Haf"),
        lambda: selbuild.generate(Selector(), "onnx"),
        lambda: selbuild.check(Selector(), target="onnx"),
        lambda: selbuild.why("a::b", Selector(), target="onnx"),
        lambda: selbuild.diff(Selector(), Selector(), target="onnx"),
    ],
)
def test_values_made_in_python_are_refused_as_from_a_file(make):
    with pytest.raises(ValueError, match=r"relu|Haf|v2|repeat|onnx"):
        make()
