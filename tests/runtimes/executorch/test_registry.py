"""The prim operator header and the registry's size."""

import re
import sys

import pytest
from checkout import PRIM_SOURCE, make_checkout, prim_table
from support import FIXTURES, operator, package_dir, run_ok, write

from selbuild import Selector, generate
from selbuild.executorch.kernels.registry import MAX_KERNEL_NUM_PATH, named_prims, prim_ops_header
from selbuild.executorch.release.stock import PRIM_OPERATORS

SWITCH = "EXECUTORCH_ENABLE_PRIM_OPS_SELECTIVE_BUILD"
SPECIALISED = """
- op: add.out
  type_alias: {T: [Int, Float, Double]}
  dim_order_alias: {D: [0, 1]}
  kernels:
    - {arg_meta: {self: [T, D], other: [T, D], out: [T, D]}, kernel_name: my::add_out}
"""


def selecting(*names, keys=None, **flags):
    keys = keys or {}
    operators = {name: operator(**flags) for name in (*names, *keys)}
    return Selector.from_yaml_dict({"operators": operators, "et_kernel_metadata": keys})


def macros(selector):
    """What the preprocessor has defined after the header, in a selective build."""
    command = ["g++", "-xc++", "-E", "-dM", f"-D{SWITCH}", "-"]
    defined = run_ok(*command, input=prim_ops_header(named_prims(selector)))
    return set(re.findall(rf"#define (INCLUDE_\w+|{SWITCH})", defined))


def test_each_prim_operator_has_the_macro_that_executorch_gives_it():
    from executorch.codegen.tools.gen_selected_prim_ops import normalize_op_name

    for name in PRIM_OPERATORS:
        defined = re.findall(r"#define (\w+)", prim_ops_header([name]))
        assert defined == [normalize_op_name(name)]


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        (Selector(), ""),
        (selecting("aten::add.out", "aten::topk.values", "aten::new_op.dim_out", "my::op"), ""),
        (selecting("aten::_local_scalar_dense", "aten::copy_"), "ATEN_LOCAL_SCALAR_DENSE"),
        (
            selecting("executorch_prim::mod", "aten::add", all_overloads=True),
            "EXECUTORCH_PRIM_MOD_INT EXECUTORCH_PRIM_MOD_SCALAR",
        ),
        (
            selecting("executorch_prim::mod.float", "aten::sym_stride.int", "aten::dim"),
            "EXECUTORCH_PRIM_MOD_FLOAT ATEN_SYM_STRIDE_INT ATEN_DIM",
        ),
    ],
    ids=["empty", "kernels only", "leading underscore", "family", "newer release"],
)
def test_just_the_prim_operators_in_use_are_kept(selector, expected):
    assert macros(selector) == {SWITCH, *(f"INCLUDE_{name}" for name in expected.split())}


@pytest.mark.parametrize(
    "selector",
    [Selector.get_nop_selector(), selecting("executorch_prim::newer", all_overloads=True)],
)
def test_selection_is_switched_off_where_the_names_are_not_known(selector):
    assert SWITCH not in macros(selector)


@pytest.fixture
def checkout(tmp_path):
    return make_checkout(tmp_path / "executorch")


def sized(selector, **options):
    """The count in the header, and what was said about it."""
    generated = generate(selector, "executorch", **{"aten": "none", "extra_kernels": 0, **options})
    count = re.search(r"#define \w+ (\d+)", generated.files[MAX_KERNEL_NUM_PATH])
    said = [found for found in generated.diagnostics if found.code.startswith("registry-")]
    return count and int(count[1]), "\n".join(map(str, said))


def test_the_count_is_what_executorchs_generator_registers(cli, checkout, tmp_path):
    arguments = ["--target", "executorch", "-o", "gen", "--depfile", "gen.d"]
    arguments += ["--runtime-src", checkout]
    assert cli("emit", FIXTURES / "models", *arguments, "--extra-kernels=0").code == 0
    # The wheel has the generator without its templates.
    templates = """Functions.h NativeFunctions.h RegisterKernels.h RegisterKernels.cpp"""
    for name in templates.split():
        write(f"templates/{name}", "\n")
    write("templates/RegisterCodegenUnboxedKernels.cpp", "${unboxed_kernels}\n")
    native = package_dir("torchgen") / "packaged/ATen/native"
    run_ok(
        *(sys.executable, "-m", "executorch.codegen.gen", "--source-path=.", "--install-dir=out"),
        f"--tags-path={native / 'tags.yaml'}",
        f"--aten-yaml-path={native / 'native_functions.yaml'}",
        f"--functions-yaml-path={checkout / 'kernels/portable/functions.yaml'}",
        "--op-selection-yaml-path=gen/selected_operators.yaml",
    )
    code = (tmp_path / "out/RegisterCodegenUnboxedKernelsEverything.cpp").read_text()
    registered = len(re.findall(r"^\s*Kernel\(", code, re.MULTILINE))
    header = tmp_path / "gen" / MAX_KERNEL_NUM_PATH
    assert registered > 20
    assert f"#define EXECUTORCH_SELECTED_MAX_KERNEL_NUM {registered + 2}\n" in header.read_text()
    assert PRIM_SOURCE in (tmp_path / "gen.d").read_text()

    again = cli("emit", FIXTURES / "models", *arguments)
    assert "#define" not in header.read_text()
    assert "note[registry-default]" in again.err


def test_each_specialised_kernel_has_a_slot(checkout, tmp_path):
    library = write(tmp_path / "mine.yaml", SPECIALISED)
    selector = selecting("aten::add.out", "aten::sym_numel")
    assert sized(selector, runtime_src=checkout)[0] == 2 + 1
    assert sized(selector, runtime_src=checkout, kernels=[library])[0] == 2 + 1 + 3
    assert sized(selector, runtime_src=checkout, extra_kernels=7) == (2 + 1 + 7, "")


def test_a_family_counts_each_of_its_kernels(checkout):
    count, _ = sized(selecting("aten::add", all_overloads=True), runtime_src=checkout)
    assert count >= 2 + len(["add.out", "add.Scalar_out"])


def test_the_quantized_library_counts_whole(checkout):
    whole = (checkout / "kernels/quantized/quantized.yaml").read_text().count("\n- func:")
    assert sized(selecting("quantized_decomposed::add.out"), runtime_src=checkout)[0] >= 2 + whole


@pytest.mark.parametrize("keys", [{"my::op.out": ["default"]}, {"aten::new.out": ["Float"]}])
def test_an_operator_from_an_unknown_library_is_counted(checkout, keys):
    assert sized(selecting(keys=keys), runtime_src=checkout, extra_kernels=4)[0] == 2 + 1 + 4


@pytest.mark.parametrize(
    "source",
    [
        "",
        prim_table('Kernel("aten::a", run),', "BINARY_OPS(add, sub),"),
        prim_table('Kernel("aten::a", run),', '#include "more.inc"'),
        prim_table('Kernel("aten::a", run),')
        + "auto a = register_kernels(x), b = register_kernel(y);",
    ],
    ids=["no table", "macro", "include", "second registration"],
)
def test_a_prim_table_that_may_hide_entries_leaves_the_default(checkout, source):
    write(checkout / PRIM_SOURCE, source)
    count, said = sized(selecting("aten::add.out"), runtime_src=checkout)
    assert count is None
    assert "cannot be counted" in said


def test_everything_and_half_a_checkout_leave_the_default(checkout):
    assert sized(Selector.get_nop_selector(), runtime_src=checkout)[0] is None
    (checkout / PRIM_SOURCE).unlink()
    assert sized(selecting("aten::add.out"), runtime_src=checkout)[0] is None


def test_a_library_that_the_app_links_is_counted_or_leaves_the_default(checkout):
    whole = (checkout / "kernels/quantized/quantized.yaml").read_text().count("\n- func:")
    selector = selecting("aten::add.out")
    assert sized(selector, runtime_src=checkout, links=["quantized"])[0] >= 3 + whole
    assert sized(selector, runtime_src=checkout, links=["llm"])[0] is None
    assert sized(selector, runtime_src=checkout, extra_kernels=None)[0] is None
