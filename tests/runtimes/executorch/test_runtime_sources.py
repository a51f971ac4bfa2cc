"""Reading labels from a checkout. The checkouts here are our own, in the shapes of real ones."""

from pathlib import Path

import pytest
from support import FIXTURES, write

from selbuild import Selector
from selbuild.executorch.dtypes.plan import KnownKernels, resolve_dtypes
from selbuild.executorch.kernels.checkout import RuntimeSources
from selbuild.executorch.stored import read_op_variants
from selbuild.formats.cpp import outline
from selbuild.model.dtype import DType

CPU = "kernels/portable/cpu"
HELPERS = """\
#pragma once
#define DEFINE_MAP(function, math) \\
  Tensor& function(Context& c, const Tensor& in, Tensor& out) { return map(math, c, in, out); }
#define FILL(label) ET_SWITCH_REAL_TYPES(out.scalar_type(), c, label, T, [&] {})
inline constexpr char kShared[] = "shared";
Tensor& map(float (*math)(float), Context& c, const Tensor& in, Tensor& out);
"""
MAP = """\
namespace a::b {
Tensor& map(float (*math)(float), Context& c, const Tensor& in, Tensor& out) {
  ET_SWITCH_FLOAT_TYPES(in.scalar_type(), c, __func__, T, [&]() {});
}
}
"""


def switch(label, dtype="in.scalar_type()"):
    return f'ET_SWITCH_REAL_TYPES({dtype}, c, {label}, T, [&] {{ use("not a label"); }});'


def kernel(name, body):
    return f"Tensor& {name}_out(Context& c, const Tensor& in, Tensor& out) {{\n{body}\n}}\n"


def checkout(root, **sources):
    """A checkout with one file and one `NAME.out` operator for each keyword."""
    entries = [
        {"op": f"{name}.out", "kernels": [{"arg_meta": None, "kernel_name": f"a::{name}_out"}]}
        for name in sources
    ]
    write(root / "kernels/portable/functions.yaml", entries)
    write(root / CPU / "util/helpers.h", HELPERS)
    write(root / CPU / "util/map.cpp", MAP)
    for name, source in sources.items():
        write(root / CPU / f"op_{name}.cpp", f"namespace a {{\nnamespace b {{\n{source}}}\n}}\n")
    return RuntimeSources(root)


def kept(sources, label, **codes):
    keys = {f"aten::{name}.out": [f"v1/{dtype.value};0"] for name, dtype in codes.items()}
    plan = resolve_dtypes(
        Selector(et_kernel_metadata=keys), sources and KnownKernels(sources.kernels)
    )
    return {dtype.name for dtype in plan.table.labels[label]}


@pytest.mark.parametrize(
    ("source", "labels"),
    [
        (kernel("relu", switch('"plain"')), {"plain"}),
        (kernel("relu", switch('"two words"', "list[0].scalar_type()")), {"two words"}),
        (kernel("relu", 'static constexpr char n[] = "kept";' + switch("n")), {"kept"}),
        (kernel("relu", 'ET_DEFINE_OPERATOR_NAME(n, "x::y.z");' + switch("n")), {"x::y.z"}),
        ('constexpr auto kName = "above";\n' + kernel("relu", switch("kName")), {"above"}),
        (kernel("relu", switch("kShared")), {"shared"}),
        (kernel("relu", 'FILL("handed.on");'), {"handed.on"}),
        ("DEFINE_MAP(relu_out, std::abs)\n", {"operator()"}),
        (kernel("relu", "return gelu_out(c, in, out);"), {"gelu.out"}),
        (kernel("other", switch('"other"')) + kernel("relu", "return out;"), set()),
        (kernel("relu", f"// {switch('__func__')}\n/* }} */ f('}}', \"}}\");"), set()),
        (
            f"template <typename T = int>\nstruct Run {{ void go() {{ {switch('__func__')} }} }};\n"
            + kernel("relu", "Run<>().go();"),
            {"operator()"},
        ),
        (
            kernel("relu", "#if A\n" + switch('"a"') + "\n#else\n" + switch('"b"') + "\n#endif"),
            {"a", "b"},
        ),
    ],
)
def test_labels_are_found_however_they_are_written(tmp_path, source, labels):
    sources = checkout(tmp_path, relu=source, gelu=kernel("gelu", switch('"gelu.out"')))
    assert sources.kernels["aten::relu.out"].labels == labels


def test_a_label_that_this_release_shares_serves_both_operators(tmp_path):
    both = {name: kernel(name, switch('"gelu.out"')) for name in ("relu", "gelu")}
    dtypes = {"relu": DType.Int, "gelu": DType.Float}
    assert kept(checkout(tmp_path, **both), "gelu.out", **dtypes) == {"Int", "Float"}


def test_sources_drop_the_precautions_for_other_releases(tmp_path):
    relu = kernel("relu", switch('"relu.out"'))
    sources = checkout(tmp_path, relu=relu, tanh="DEFINE_MAP(tanh_out, std::tanh)\n")
    dtypes = {"relu": DType.Int, "tanh": DType.Float}
    assert kept(None, "operator()", **dtypes) == {"Int", "Float"}
    assert kept(sources, "operator()", **dtypes) == {"Float"}


@pytest.mark.parametrize(
    ("statement", "added"),
    [
        ("auto t = in.scalar_type();", set()),
        ("auto t = ScalarType::Double;", {"Double"}),
        ("auto t = utils::get_compute_type(common);", {"Float"}),
        ("auto t = utils::get_scalar_dtype(value);", {"Bool", "Long", "Double"}),
    ],
)
def test_a_kernel_that_this_release_computes_differently(tmp_path, statement, added):
    sources = checkout(tmp_path, relu=kernel("relu", statement + switch('"relu.out"', "t")))
    assert kept(sources, "relu.out", relu=DType.Half) == {"Half", *added}


def test_other_libraries_and_custom_kernels_in_the_checkout_count(tmp_path):
    kernels = [{"kernel_name": "fast_out"}]
    write(tmp_path / "kernels/optimized/optimized.yaml", [{"op": "relu.out", "kernels": kernels}])
    write(tmp_path / "kernels/optimized/op_relu.cpp", kernel("fast", switch('"fast"')))
    registration = 'EXECUTORCH_LIBRARY(my, "warp.out", a::warp_out);'
    write(tmp_path / "kernels/my/warp.cpp", kernel("warp", switch('"warp"')) + registration)
    write(tmp_path / "kernels/test/relu.cpp", kernel("relu", switch('"only in a test"')))
    sources = checkout(tmp_path, relu=kernel("relu", switch('"slow"')))
    assert sources.kernels["aten::relu.out"].labels == {"slow", "fast"}
    keys = {"my::warp.out": ["v1/6;"], "aten::tanh.out": ["v1/6;"]}
    plan = resolve_dtypes(
        Selector(et_kernel_metadata=keys), sources and KnownKernels(sources.kernels)
    )
    assert plan.table.allows("warp", DType.Short)
    assert not plan.table.allows("operator()", DType.Short)


def test_a_kernel_without_source_falls_back_on_the_built_in_labels(tmp_path):
    sources = checkout(tmp_path, flip="")
    assert kept(sources, "flip_out", flip=DType.Int) == {"Int"}


def test_emit_uses_the_checkout_and_lists_it_in_the_depfile(cli):
    checkout(Path("et"), relu=kernel("relu", switch('"renamed"')))
    command = ("emit", FIXTURES / "models/feed_ranker.pte", "--target", "executorch", "-o", "gen")
    assert cli(*command, "--runtime-src", "et", "--depfile", "gen.d").code == 0
    table = read_op_variants(Path("gen/selected_op_variants.h").read_text(), "header")
    assert table.labels["renamed"] == {DType.Float}
    assert "op_relu.cpp" in Path("gen.d").read_text()


@pytest.mark.parametrize("directory", [".", "missing"])
def test_a_directory_that_is_no_checkout(cli, directory):
    model = FIXTURES / "models/feed_ranker.pte"
    result = cli("emit", model, "--target", "executorch", "-o", "gen", "--runtime-src", directory)
    assert result.code == 2
    assert "error[not-a-checkout]" in result.err
    assert not Path("gen").exists()


def test_a_braced_default_argument_is_no_body():
    (helper,) = (d for d in outline("int helper(Sizes s = {}) { return 1; }") if d.names)
    assert helper.names == {"helper"}
