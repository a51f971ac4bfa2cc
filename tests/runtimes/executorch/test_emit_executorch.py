"""ExecuTorch's selector, from and to ExecuTorch's own tools."""

import re
from pathlib import Path

import pytest
from executorch.codegen import gen
from executorch.codegen.tools.gen_oplist import gen_oplist
from support import COMPILERS, FIXTURES, operator, package_dir, run_ok, write
from torchgen.selective_build.selector import SelectiveBuilder

import selbuild
from selbuild.model.dtype import EXECUTORCH_DTYPES

EXECUTORCH = package_dir("executorch")
MODELS = FIXTURES / "models"


def test_real_generator_registers_every_selected_operator(cli):
    library = ["add.out", "add.Scalar_out", "cat.out", "mul.out", "sub.out", "tanh.out", "abs.out"]
    kernels = [{"arg_meta": None, "kernel_name": "my::kernel"}]
    write("functions.yaml", [{"op": name, "kernels": kernels} for name in library])
    write("in/inner.yaml", {"operators": {"aten::mul.out": operator(root=False)}})
    write("in/names.txt", "aten::add aten.tanh.default")
    inputs = ["in", MODELS / "feed_ranker.pte"]
    assert cli("emit", *inputs, "--target", "executorch", "-o", "gen").code == 0
    aten = package_dir("torchgen") / "packaged/ATen/native"
    selector = SelectiveBuilder.from_yaml_path("gen/selected_operators.yaml")
    sources = (str(aten / "tags.yaml"), str(aten / "native_functions.yaml"), "functions.yaml")
    parsed, _ = gen.parse_yaml_files(*sources, None, selector, use_aten_lib=False)
    # The wheel has no templates, so this takes the generator's text before it goes into one.
    register = gen.ComputeCodegenUnboxedKernels(selector, False, False)
    source = "".join(
        register((function, kernel))
        for function in parsed.native_functions
        for kernel in parsed.kernel_index.get_kernels(function).items()
    )
    registered = set(re.findall(r'Kernel\(\s*"aten::([^"]+)"', source))
    assert registered == set(library) - {"sub.out", "abs.out"}


def test_all_commands_take_upstreams_selectors(cli):
    Path("in").mkdir()
    gen_oplist("in/a.yaml", model_file_path=str(MODELS / "smart_reply.pte"))
    gen_oplist("in/b.yaml", root_ops="aten::add.out,aten::tanh.out")
    gen_oplist("in/c.yaml", ops_dict='{"aten::mul.out": ["Float"], "aten::neg.out": []}')
    assert cli("merge", "in", "-o", "all.yaml").code == 0
    merged = selbuild.load("all.yaml")
    assert merged.operators["aten::add.out"].debug_info == ("b", "smart_reply")
    assert merged.et_kernel_metadata["aten::add.out"] == ["default"]
    assert "v1/6;" in merged.et_kernel_metadata["aten::mul.out"]
    assert cli("emit", "in", "--target", "executorch", "-o", "gen").code == 0
    assert "every dtype of aten::add.out" in cli("inspect", "in").out


def test_emitting_from_a_merged_file_gives_the_same_bytes(cli):
    cli("merge", MODELS, "-o", "all.yaml")
    cli("merge", MODELS, "--format", "json", "-o", "all.json")
    assert cli("emit", MODELS, "--target", "executorch", "-o", "gen").code == 0
    for merged in ("all.yaml", "all.json", "gen/selected_operators.yaml"):
        assert cli("emit", merged, "--target", "executorch", "-o", "gen", "--check").code == 0


@pytest.mark.parametrize("compiler", COMPILERS)
def test_dtype_table_is_the_runtimes(tmp_path, compiler):
    lines = [
        "#include <executorch/runtime/core/portable_type/scalar_type.h>",
        "using executorch::runtime::etensor::ScalarType;",
        f"static_assert(static_cast<int>(ScalarType::Undefined) == {len(EXECUTORCH_DTYPES)});",
        *(f"static_assert(int(ScalarType::{d.name}) == {d.value});" for d in EXECUTORCH_DTYPES),
    ]
    include = EXECUTORCH / "include"
    run_ok(
        *(compiler, "-std=c++17", "-fsyntax-only", "-DC10_USING_CUSTOM_GENERATED_MACROS"),
        *(f"-I{include}", f"-I{include}/executorch/runtime/core/portable_type/c10"),
        write(tmp_path / "t.cpp", "\n".join(lines)),
    )
