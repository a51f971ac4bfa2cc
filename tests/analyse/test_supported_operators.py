"""`selbuild ops`."""

import io
import re

import pytest
from docutils import nodes
from docutils.core import publish_doctree
from markdown_it import MarkdownIt
from support import FIXTURES, operator, package_dir, write

from selbuild import Selector, read_selection, supported_operators
from selbuild.catalog.schema import Schema
from selbuild.report.supported import signature

CUSTOM = FIXTURES / "custom/my_ops.py"
PORTABLE = package_dir("executorch") / "kernels/portable/functions.yaml"
NAMES = ["aten::add.Tensor", "aten::conv2d", "aten::Bool.int", "quantized::add", "audio::peak"]
AWKWARD = ["a`b``c", "*x* _y_ z_", "a|b", "<b>&amp;", "back\\", "`", ")", "é “q”", "a\nb", ".. x::"]


def exact(names, **fields):
    return {"operators": {name: operator() for name in names}, **fields}


def parse_rest(text):
    messages = io.StringIO()
    tree = publish_doctree(text, settings_overrides={"report_level": 1, "warning_stream": messages})
    assert messages.getvalue() == ""
    return tree


def dtypes_of(supported):
    return {
        op.name: op.dtypes and [dtype.name for dtype in op.dtypes]
        for section in supported.sections.values()
        for op in section
    }


def test_sections_and_signatures(cli):
    page = cli("ops", write("a.yaml", exact(NAMES)), "--kernels", CUSTOM, "--strict").out
    assert re.findall(r"^## (.*)|^\| `([^`]*)`", page, re.MULTILINE) == [
        *(("Tensor methods", ""), ("", "aten::add.Tensor")),
        *(("Functions", ""), ("", "aten::conv2d")),
        *(("Built-ins", ""), ("", "aten::Bool.int")),
        *(("Namespace `audio`", ""), ("", "audio::peak")),
        *(("Namespace `quantized`", ""), ("", "quantized::add")),
    ]
    assert "`Tensor.add(other: Tensor, *, alpha: number = 1) -> Tensor`" in page
    assert "`torch.ops.audio.peak(samples: Tensor, mask: Tensor \\| None = None, *" in page
    assert "pass" not in page


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_tensor_methods_are_those_of_torchs_own_page():
    import torch
    from torch.jit.supported_ops import _get_tensor_ops

    theirs = {text.partition("(")[0].removeprefix("Tensor.") for text in _get_tensor_ops()[1]}
    sections = supported_operators(Selector.get_nop_selector()).sections
    methods, functions = (
        {op.name.partition(".")[0].removeprefix("aten::") for op in sections[title]}
        for title in ("Tensor methods", "Functions")
    )
    public = {name for name in methods if hasattr(torch.Tensor, name) and name[0] != "_"}
    assert len(public) > 450
    assert public <= theirs
    # torch also lists the few methods that Python code adds to Tensor.
    assert len(theirs & functions - methods) < 15


@pytest.mark.parametrize(
    ("schema", "readable"),
    [
        (
            "f(Tensor?[] a, int[2]? b=None) -> ()",
            "f(a: list[Tensor | None], b: list[int] | None = None) -> None",
        ),
        (
            "f(Tensor(a -> *) a, ...) -> (Tensor(a)[] x, SymInt y)",
            "f(a: Tensor, *args) -> tuple[list[Tensor], int]",
        ),
        ("f(Dict(str, t)(a!) a) -> ((str, t)[])", "f(a: dict[str, t]) -> list[tuple[str, t]]"),
    ],
)
def test_signatures_read_as_python(schema, readable):
    assert signature("f", Schema.parse(schema)) == readable


def test_without_a_catalog_it_lists_names_and_says_how_to_get_signatures(cli):
    result = cli("ops", write("a.yaml", exact(NAMES)), "--aten", "none")
    assert result.code == 0
    assert all(f"`{name}`" in result.out for name in NAMES)
    assert "Tensor.add" not in result.out
    assert "--aten native_functions.yaml" in result.out
    assert "--kernels" in result.out


def test_executorch_dtypes_include_promotion_and_leave_out_stand_ins():
    keys = {"aten::add.out": ["v1/5;0|5;0|5;0|5;0"], "aten::bmm.out": ["v1/6;0|6;0|6;0|6;0"]}
    selector = Selector.from_yaml_dict(exact([*keys, "aten::relu"], et_kernel_metadata=keys))
    assert dtypes_of(supported_operators(selector)) == {
        "aten::add.out": ["Half", "Float"],
        "aten::bmm.out": ["Float"],
        "aten::relu.out": None,
    }


def test_every_model_fits_the_page_of_its_own_build():
    selection = read_selection(FIXTURES / "models")
    allowed = dtypes_of(supported_operators(selection, kernels=[PORTABLE]))
    assert allowed.keys() == selection.selector.operators.keys()
    for name, dtypes in allowed.items():
        used = {dtype.name for call in selection.selector.calls(name) for dtype in call.dtypes}
        assert dtypes is None or used <= set(dtypes)


def test_kernel_libraries_narrow_the_dtypes(tmp_path):
    entry = {
        "func": "lab::f.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)",
        "type_alias": {"T": ["Int", "Float"]},
        "dim_order_alias": {"D": [0, 1]},
        "kernels": [{"arg_meta": {"x": ["T", "D"]}, "kernel_name": "lab::f"}],
    }
    keys = {"lab::f.out": ["v1/3;0,1"], "lab::g.out": ["default"]}
    selector = Selector.from_yaml_dict(exact(keys, et_kernel_metadata=keys))
    supported = supported_operators(selector, kernels=[write(tmp_path / "lab.yaml", [entry])])
    assert dtypes_of(supported) == {"lab::f.out": ["Int"], "lab::g.out": ()}


def test_pytorch_dtypes_go_by_kernel_and_non_roots_are_not_offered(cli):
    selector = exact(["aten::add.Tensor"], kernel_metadata={"add_stub": ["Float", "Int"]})
    selector["operators"]["aten::empty_like"] = operator(root=False)
    page = cli("ops", write("a.yaml", selector)).out
    assert "-> Tensor` | by kernel |" in page
    assert "| `add_stub` | Int, Float |" in page
    assert "empty_like" not in page
    assert "also holds 1 operator" in page


@pytest.mark.parametrize("inputs", ["models", "pytorch/classifier.ptl", "all", "none"])
def test_docutils_parses_the_page_without_a_message(cli, inputs):
    written = {"all": {"include_all_operators": True}, "none": {"operators": {}}}
    path = write("a.yaml", written[inputs]) if inputs in written else FIXTURES / inputs
    # ATen's thousands of rows would only make docutils slow.
    aten = ["--aten", "none"] if inputs == "all" else []
    result = cli("ops", path, "--format", "rst", *aten)
    assert result.code == 0
    tables = list(parse_rest(result.out).findall(nodes.table))
    assert bool(tables) == (inputs != "none")


def test_users_text_stays_text(cli):
    tags = {tag: ["Float"] for tag in AWKWARD}
    write("a.yaml", exact(["_lab_::_f_"], kernel_metadata=tags, custom_classes=AWKWARD))
    expected = {text.replace("\n", "\\n") for text in AWKWARD} | {"_lab_", "_lab_::_f_"}
    tree = parse_rest(cli("ops", "a.yaml", "--format", "rst").out)
    assert expected <= {node.astext() for node in tree.findall(nodes.literal)}
    tokens = MarkdownIt("commonmark").enable("table").parse(cli("ops", "a.yaml").out)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline"}
    assert expected <= {child.content for child in inline}
