"""Kernel libraries by name, and kernels whose sources lie outside a checkout's kernels/."""

import json
from pathlib import Path

import pytest
from checkout import make_checkout
from support import FIXTURES, operator, write

MODELS = FIXTURES / "models"
ASKS = 'ET_SWITCH_REAL_TYPES(x.scalar_type(), c, "{}", T, [&] {{}});'


def needs(*names):
    keys = {name: ["Float"] for name in names}
    return write(
        "m.yaml", {"operators": {n: operator() for n in names}, "et_kernel_metadata": keys}
    )


def library(path, **functions):
    kernels = {f"{op}.out": [{"arg_meta": None, "kernel_name": f}] for op, f in functions.items()}
    return write(path, [{"op": op, "kernels": listed} for op, listed in kernels.items()])


def kernel(path, function, body):
    return write(path, f"Tensor& {function}(Context& c, const Tensor& x) {{ {body} }}\n")


def kept(cli, *arguments):
    assert cli("emit", *arguments, "--target=executorch", "-o", "gen").code == 0
    return json.loads(Path("gen/selbuild.lock").read_text()).get("dtypes", {}).get("labels", {})


def names(*libraries):
    return [f"--kernels={name}" for name in libraries]


@pytest.mark.parametrize(
    ("name", "library"),
    [
        ("aten::linear.out", "optimized"),
        ("quantized_decomposed::add.out", "quantized"),
        ("cortex_m::quantized_add.out", "cortex_m"),
        ("llama::custom_sdpa.out", "llm"),
    ],
)
def test_the_wheels_libraries_go_by_name(cli, name, library):
    model = needs(name, "aten::add.out")
    lacking = cli("check", model, *names("portable"))
    assert lacking.code == 1
    assert name in lacking.out + lacking.err
    assert cli("check", model, *names("portable", library)).code == 0


def test_optimized_overrides_portable_and_a_vendors_kernel_does_not(cli):
    root = make_checkout(Path("executorch"))
    optimized = library(
        root / "kernels/optimized/optimized.yaml", add="torch::executor::opt_add_out"
    )
    model = needs("aten::add.out")
    portable = root / "kernels/portable/functions.yaml"
    for given in (["optimized", "portable"], [optimized, portable], ["portable", portable]):
        assert cli("check", model, "--runtime-src", root, *names(*given)).code == 0
    # The checkout's library is what counts, and this one has no linear.out.
    assert (
        cli("check", needs("aten::linear.out"), "--runtime-src", root, *names("optimized")).code
        == 1
    )
    vendor = library("vendor.yaml", add="vendor::add_out")
    result = cli("check", needs("aten::add.out"), *names("portable", "optimized", vendor))
    assert "duplicate-kernel" in result.out + result.err


def test_a_library_that_the_checkout_lacks_is_named(cli):
    result = cli("check", MODELS, "--runtime-src", make_checkout(Path("old")), *names("cortex_m"))
    assert result.code == 2
    assert "this checkout has no cortex_m library" in result.err


def test_a_cortex_m_operator_leaves_dtypes_selected(cli):
    labels = kept(cli, needs("cortex_m::quantized_add.out", "aten::relu.out"))
    assert labels["relu.out"] == labels["add.out"] == ["Float"]


def test_a_cortex_m_kernel_of_a_later_release_is_read(cli):
    root = make_checkout(Path("executorch"))
    ops = root / "backends/cortex_m/ops"
    entry = {"arg_meta": None, "kernel_name": "cortex_m::novel_out"}
    schema = "cortex_m::novel.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)"
    write(ops / "operators.yaml", [{"func": schema, "kernels": [entry]}])
    arguments = (needs("cortex_m::novel.out", "aten::relu.out"), "--runtime-src", root)
    assert "Double" in kept(cli, *arguments)["topk.values"]
    kernel(ops / "op_novel.cpp", "novel_out", ASKS.format("mm.out"))
    labels = kept(cli, *arguments)
    assert labels["topk.values"] == ["Float"]
    assert "Double" in labels["mm.out"]


@pytest.mark.parametrize(
    ("declared", "defined"),
    [
        ("vendor/ops.yaml", "vendor/src/relu.cpp"),
        ("executorch/backends/dsp/aot/ops.yaml", "executorch/backends/dsp/operators/relu.cpp"),
    ],
)
def test_a_vendors_kernel_opens_only_the_labels_that_it_asks_under(cli, declared, defined):
    root = make_checkout(Path("executorch"))
    kernel(root / "kernels/portable/cpu/op_relu.cpp", "relu_out", ASKS.format("relu.out"))
    vendor = library(declared, relu="dsp::relu_out")
    arguments = (needs("aten::relu.out"), "--runtime-src", root, "--kernels", vendor)
    # The portable function of the same name is not the vendor's.
    assert "Double" in kept(cli, *arguments).get("topk.values", ["Double"])

    kernel(defined, "relu_out", ASKS.format("mul.Scalar_out"))
    labels = kept(cli, *arguments)
    assert labels["topk.values"] == ["Float"]
    assert "Long" in labels["mul.Scalar_out"]
