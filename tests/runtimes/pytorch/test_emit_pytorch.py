"""PyTorch's files, in the hands of real compilers, real torch and the real torchgen."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import COMPILERS, ROOT, operator, package_dir, run_ok, write

from selbuild import DType, Selector, generate
from selbuild.formats.cpp import string_literal
from selbuild.pytorch.plan import LONGEST_LIST

TORCH = package_dir("torch")
FLAGS = ["-std=gnu++20", "-DTEMPLATE_SELECTIVE_BUILD", "-isystem", TORCH / "include"]
ODD_TAG = 'a "tag"\\ ??/ \n é */'


def emit(directory, data):
    generated = generate(Selector.from_yaml_dict(data), "pytorch", aten="none")
    generated.write(directory / "ATen")
    return generated


def compile_checks(compiler, directory, checks, *flags):
    asserts = "".join(f"static_assert({check});\n" for check in checks)
    source = "#include <ATen/core/op_registration/op_allowlist.h>\nusing namespace c10::impl;\n"
    source += asserts
    warnings = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only"]
    command = [
        compiler,
        *FLAGS,
        *warnings,
        *flags,
        f"-I{directory}",
        write(directory / "t.cpp", source),
    ]
    return subprocess.run(command, capture_output=True, text=True)


def dtype_check(tag, dtype):
    return f"at::should_include_kernel_dtype({string_literal(tag)}, at::ScalarType::{dtype})"


SELECTIONS = {
    "empty": (
        {"operators": {}},
        [
            '!op_allowlist_check("a::b")',
            '!custom_class_allowlist_check("C")',
            f"!{dtype_check('k', 'Int')}",
        ],
    ),
    "everything": (
        {"include_all_operators": True},
        ['op_allowlist_check("a::b")', 'is_build_feature_available("F")', dtype_check("k", "Int")],
    ),
    "untraced": (
        {"operators": {"a::b": operator()}, "custom_classes": ["ns.C", "bad;name"]},
        [
            '!op_allowlist_check("a::c")',
            'custom_class_allowlist_check("X")',
            dtype_check("k", "Int"),
        ],
    ),
    "awkward names and every dtype": (
        {
            "operators": {
                **dict.fromkeys(["my::linux", "my::NULL.1", "my::errno", "z::z.2"], operator()),
                "aten::inner": operator(root=False),
            },
            "custom_classes": ["ns.Bare", "a b, (c //"],
            "build_features": ["EOF"],
            "kernel_metadata": {ODD_TAG: ["Half"], "all": [d.name for d in DType]},
        },
        [
            *(
                f'op_allowlist_check("{n}")'
                for n in ("my::linux", "my::NULL.1", "my::errno", "z::z.2")
            ),
            '!op_allowlist_check("aten::inner") && !op_allowlist_check("my::1")',
            'custom_class_allowlist_check("Bare") && custom_class_allowlist_check("a b, (c //")',
            'is_build_feature_available("EOF") && !is_build_feature_available("F")',
            f"{dtype_check(ODD_TAG, 'Half')} && !{dtype_check(ODD_TAG, 'Float')}",
            *(dtype_check("all", d.name) for d in DType),
            *(f"static_cast<int>(at::ScalarType::{d.name}) == {d.value}" for d in DType),
            f"static_cast<int>(at::ScalarType::Undefined) == {len(DType)}",
        ],
    ),
    "the longest list": (
        {"operators": {f"aten::op_{n:05}": operator() for n in range(LONGEST_LIST // 15)}},
        [f'op_allowlist_check("aten::op_{LONGEST_LIST // 15 - 1:05}")'],
    ),
}


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("case", SELECTIONS)
def test_header_compiles_cleanly_and_answers_rightly(tmp_path, compiler, case):
    data, checks = SELECTIONS[case]
    emit(tmp_path, data)
    done = compile_checks(compiler, tmp_path, checks)
    assert done.returncode == 0, done.stderr[:3000]


def test_an_unforeseen_macro_stops_the_build(tmp_path):
    emit(tmp_path, {"operators": {"my::foo": operator()}})
    done = compile_checks("g++", tmp_path, [], "-Dfoo=bar")
    assert "a macro changes a name in TORCH_OPERATOR_WHITELIST" in done.stderr


def test_a_list_too_long_to_compile_keeps_everything(tmp_path):
    generated = emit(tmp_path, {"operators": {f"a::op_{n}": operator() for n in range(15_000)}})
    assert "#define TORCH_OPERATOR_WHITELIST" not in generated.files["selected_mobile_ops.h"]
    assert "kept-for-safety" in {diagnostic.code for diagnostic in generated.diagnostics}


def test_selector_suits_a_tracing_build(cli):
    write("m.yaml", {"operators": {"aten::add": {}}, "debug_info": ["note"]})
    assert cli("emit", "m.yaml", "--target", "pytorch", "-o", "gen").code == 0
    data = yaml.safe_load(Path("gen/selected_operators.yaml").read_text())
    assert "debug_info" not in data
    assert data["include_all_non_op_selectives"]
    assert not any(entry["include_all_overloads"] for entry in data["operators"].values())
    assert {"aten::add.Tensor", "aten::add.int"} <= data["operators"].keys()


def test_a_misspelled_name_is_pointed_out(cli):
    result = cli("emit", write("m.txt", "aten::relu aten::adddmm"), "--target=pytorch", "-o", "gen")
    assert "m.txt:1:12: warning[unknown-operator]" in result.err
    assert "did you mean 'aten::addmm'" in result.err


IN_TORCH = """
import sys, torch
torch.ops.load_library(sys.argv[1])
demo = torch.ops.demo
assert demo.width(torch.ones(1)) == 4 and demo.width.overloads() == ["default"]
assert not hasattr(demo, "dropped")
assert demo.linux() == 7 and demo.calls_helper() == 7
assert demo.features() == [1, 0]
torch.classes.demo.Kept()
for attempt in (lambda: demo.width(torch.ones(1).double()), lambda: torch.classes.demo.Dropped()):
    try:
        attempt()
    except RuntimeError as error:
        print(error)
"""


def test_real_torch_honours_the_header(cli, tmp_path):
    roots = [f"demo::{name}" for name in ("width", "linux", "calls_helper", "features")]
    first = {
        "operators": {**dict.fromkeys(roots, operator()), "demo::helper": operator(root=False)},
        "kernel_metadata": {"width_kernel": ["Float"]},
    }
    write("in/a.yaml", first)
    write("in/b.yaml", {"custom_classes": ["Kept"], "build_features": ["KEPT_FEATURE"]})
    assert cli("emit", "in", "--target", "pytorch", "-o", "gen/ATen").code == 0
    source, libraries = ROOT / "tests/cpp/torch_library.cpp", ["-lc10", "-ltorch_cpu"]
    run_ok(
        "g++",
        *FLAGS,
        "-Igen",
        "-shared",
        "-fPIC",
        source,
        f"-L{TORCH}/lib",
        *libraries,
        "-odemo.so",
    )
    refusals = run_ok(sys.executable, "-c", IN_TORCH, tmp_path / "demo.so")
    assert "dtype 'Double' not selected for kernel tag width_kernel" in refusals
    assert "demo.Dropped" in refusals


def test_real_torchgen_registers_only_the_selection(cli):
    write("a.yaml", {"operators": {"aten::add.Tensor": operator()}})
    write("b.yaml", {"operators": {"aten::mul.out": operator(root=False)}})
    write("c.txt", "aten::relu")
    assert cli("merge", "a.yaml", "b.yaml", "c.txt", "-o", "merged.yaml").code == 0
    assert cli("emit", "merged.yaml", "--target", "pytorch", "-o", "gen").code == 0
    for selector in ("merged.yaml", "gen/selected_operators.yaml"):
        run_ok(
            *(sys.executable, "-m", "torchgen.gen", "--generate", "sources"),
            *("--source-path", package_dir("torchgen") / "packaged/ATen"),
            *("--install-dir", "aten", "--aoti-install-dir", "aoti", "--backend-whitelist", "CPU"),
            *("--op-selection-yaml-path", selector),
        )
        schemas = Path("aten/RegisterSchema.cpp").read_text()
        registered = set(re.findall(r'm\.def\("([^(]+)\(', schemas))
        # torchgen's template registers get_gradients in every build.
        assert registered - {"get_gradients"} == {"add.Tensor", "mul.out", "relu", "relu.out"}
