"""The catalog, against torchgen's parser and the runtimes in the wheels."""

import copy
import random
import sys

import pytest
import yaml
from support import FIXTURES, ROOT, package_dir, run_ok, write

from selbuild import SelbuildError
from selbuild.api.context import load_catalog
from selbuild.catalog.operators import BUILTINS_FILE
from selbuild.catalog.schema import Schema, is_in_place, is_named_out
from selbuild.executorch.release.stock import PRIM_OPERATORS

NATIVE = package_dir("torchgen") / "packaged/ATen/native/native_functions.yaml"
KERNELS = package_dir("executorch") / "kernels"
PORTABLE = KERNELS / "portable/functions.yaml"

SPECIALISED = """\
- func: lab::mix.out(Tensor a, Tensor b, *, Tensor(a!) out) -> Tensor(a!)
  type_alias:
    T0: [Float, Int]
    T1: [Bool, Long, Double]
  dim_order_alias:
    D0: [0, 1]
    D1: [0]
    D2: []
  kernels:
    - arg_meta: {a: [T0, D0], b: [T1, D2], out: [T0, D0]}
      kernel_name: lab::mix
    - arg_meta: {a: [T1, D1]}
      kernel_name: lab::mix_vector
    - arg_meta: null
      kernel_name: lab::mix_any
"""


@pytest.fixture(scope="module")
def catalog():
    return load_catalog()


@pytest.fixture(scope="module")
def native():
    from torchgen.gen import parse_native_yaml

    return parse_native_yaml(str(NATIVE), str(NATIVE.with_name("tags.yaml"))).native_functions


def problems(**arguments):
    with pytest.raises(SelbuildError) as raised:
        load_catalog(**arguments)
    return raised.value.diagnostics


def test_aten_has_torchgens_names_schemas_and_kinds(catalog, native):
    from torchgen.model import Variant

    without_aten = load_catalog("none").names
    expected = {f"aten::{function.func.name}": function for function in native}
    assert catalog.names == expected.keys() | without_aten
    for name, function in expected.items():
        assert str(catalog.schema(name)) == f"aten::{function.func}"
        assert catalog.is_out_variant(name) == function.func.is_out_fn(), name
        assert catalog.is_tensor_method(name) == (Variant.method in function.variants), name
        assert is_in_place(name) == function.func.name.name.inplace, name
        # Deprecated fbgemm operators break the naming rule; ExecuTorch has none of them.
        assert function.func.is_out_fn() or not is_named_out(name) or "::fbgemm_" in name


def test_out_variants_are_the_ones_that_torchgen_groups(catalog, native):
    from torchgen.gen import get_grouped_native_functions

    groups = [g for g in get_grouped_native_functions(native) if hasattr(g, "out")]
    assert len(groups) > 900
    for group in groups:
        for function in filter(None, (group.functional, group.inplace, group.mutable)):
            found = catalog.out_variants(f"aten::{function.func.name}")
            assert found == (f"aten::{group.out.func.name}",)


def test_a_reformatted_file_gives_the_same_catalog(tmp_path):
    head = NATIVE.read_text()[:40_000].rpartition("\n- func")[0]
    original = load_catalog(write(tmp_path / "a.yaml", head))
    folded = load_catalog(write(tmp_path / "b.yaml", yaml.safe_load(head)))
    windows = load_catalog(write(tmp_path / "c.yaml", head.replace("\n", "\r\n").encode("utf-16")))
    assert original.names == folded.names == windows.names
    for name in original.names:
        assert original.schema(name) == folded.schema(name)
        assert original.is_tensor_method(name) == folded.is_tensor_method(name)


def test_the_builtins_file_is_fresh():
    printed = run_ok(sys.executable, FIXTURES / "make_torch_builtins.py")
    assert printed == BUILTINS_FILE.read_text(), "run fixtures/make_torch_builtins.py"


def test_every_builtin_schema_parses_and_prints_back():
    for line in BUILTINS_FILE.read_text().splitlines():
        if "(" in line:
            schema = Schema.parse(line)
            assert Schema.parse(str(schema)) == schema
            assert line.startswith(str(schema).rpartition(") -> ")[0])


def test_prim_operators_are_what_the_runtime_registers_beside_its_libraries():
    script = (
        "import torch\n"
        "from executorch.extension.pybindings import _C\n"
        "print(*_C._get_operator_names())"
    )
    registered = set(run_ok(sys.executable, "-c", script).split())
    libraries = load_catalog("none", [PORTABLE]).implemented
    # The wheel links the optimized library too, which alone has these.
    optimized = {"aten::linear.out", "aten::_fft_c2r.out", "aten::_fft_r2c.out"}
    assert registered - libraries.keys() - optimized == PRIM_OPERATORS


@pytest.mark.parametrize("library", ["portable/functions.yaml", "quantized/quantized.yaml", None])
def test_kernels_have_the_keys_that_executorchs_parser_gives(library, catalog, tmp_path):
    from executorch.codegen.parse import parse_et_yaml_struct
    from torchgen.gen import LineLoader

    path = KERNELS / library if library else write(tmp_path / "lab.yaml", SPECIALISED)
    entries = yaml.load(path.read_text(), Loader=LineLoader)
    for entry in entries:
        if "op" in entry:
            entry["func"] = str(catalog.schema(f"aten::{entry.pop('op')}"))
    expected = {
        (str(name), key.to_native_string())
        for name, kernels in parse_et_yaml_struct(copy.deepcopy(entries)).index.items()
        for key in kernels
    }
    found = [k for kernels in load_catalog("none", [path]).implemented.values() for k in kernels]
    assert {(k.operator.partition("::")[2], k.registered_key) for k in found} == expected
    assert {k.location.line for k in found} == {entry["__line__"] for entry in entries}


def test_two_libraries_both_show_and_one_given_twice_counts_once(tmp_path):
    mine = write(tmp_path / "mine.yaml", "# Faster.\n- op: add.out\n  dispatch:\n    CPU: add\n")
    catalog = load_catalog("none", [PORTABLE, mine, mine])
    assert sorted(k.library for k in catalog.kernels("aten::add.out")) == sorted(
        map(str, [PORTABLE, mine])
    )
    assert set(catalog.files) == {PORTABLE, mine}


def test_aten_is_read_only_when_a_question_needs_it():
    catalog = load_catalog()
    assert catalog.exists("aten::Bool.int")
    assert catalog.files == []
    assert catalog.exists("aten::add.Scalar_out")
    assert catalog.files == [NATIVE]


def test_the_catalog_imports_no_runtime():
    script = (
        "import sys\n"
        "from selbuild.api.context import load_catalog\n"
        "assert load_catalog(kernels=['fixtures/custom/my_ops.py']).exists('aten::relu')\n"
        "print(*sys.modules)"
    )
    modules = run_ok(sys.executable, "-c", script, cwd=ROOT).split()
    assert not {"torch", "torchgen", "executorch"} & set(modules)


def test_authority_goes_by_namespace(catalog):
    bare = load_catalog("none", [PORTABLE])
    assert catalog.is_authoritative("aten::x")
    assert not bare.is_authoritative("aten::x")
    assert bare.is_authoritative("dim_order_ops::x")
    assert not catalog.is_authoritative("dim_order_ops::x")
    assert bare.is_authoritative("quantized::x")


@pytest.mark.parametrize(
    ("slip", "meant"),
    [
        ("aten::add.tensor", "aten::add.Tensor"),
        ("aten::convolutoin.out", "aten::convolution.out"),
        ("aten::Relu", "aten::relu"),
        ("quantized::softplus", "aten::softplus"),
    ],
)
def test_near_names(catalog, slip, meant):
    assert meant in catalog.near_names(slip)[:2]


def test_every_problem_of_every_file_is_located(tmp_path):
    broken = SPECIALISED.replace("Int]", "Intt]").replace("[T1, D1]", "[T1, D9]")
    broken += "- func: lab::f(Tensor\n- op: not a name\n- kernels: []\n"
    files = [write(tmp_path / "a.yaml", broken), write(tmp_path / "b.yaml", "operators: {}")]
    found = problems(aten=PORTABLE.with_name("missing.yaml"), kernels=files)
    assert [(problem.code, problem.location.line) for problem in found] == [
        ("unreadable", 0),
        ("unknown-dtype", 3),
        ("unknown-key", 12),
        ("bad-schema", 16),
        ("bad-name", 17),
        ("wrong-type", 18),
        ("unknown-format", 0),
    ]


def test_a_kernel_library_is_not_taken_for_aten():
    (problem,) = problems(aten=PORTABLE)
    assert "--kernels" in problem.help


def test_aliases_that_multiply_are_refused(tmp_path):
    aliases = [f"T{n}" for n in range(40)]
    entry = {
        "op": "add.out",
        "type_alias": {alias: ["Int", "Float"] for alias in aliases},
        "dim_order_alias": {"D": [0, 1]},
        "kernels": [{"arg_meta": {alias: [alias, "D"] for alias in aliases}}],
    }
    (problem,) = problems(kernels=[write(tmp_path / "a.yaml", [entry])])
    assert problem.code == "limit-exceeded"


@pytest.mark.parametrize("option", ["aten", "kernels"])
def test_damaged_files_end_in_a_result_or_a_diagnostic(option, tmp_path):
    text = SPECIALISED if option == "kernels" else "- func: f_(Tensor(a!) self) -> Tensor(a!)\n"
    text += "  autogen: f, f.out\n  variants: method\n  tags: core\n"
    generator, outcomes = random.Random(4), set()
    for _ in range(400):
        at = generator.randrange(len(text))
        insert = generator.choice(["", *"[]{}():,-'\"\n 7x", "null", "true"])
        path = write(tmp_path / "a.yaml", text[:at] + insert + text[at + generator.randrange(9) :])
        try:
            catalog = load_catalog(**{"aten": "none", option: path})
            for name in ("aten::f", "aten::f.out", "aten::f_", "lab::mix.out"):
                catalog.schema(name)
            outcomes.add("result")
        except SelbuildError:
            outcomes.add("diagnostic")
    assert outcomes == {"result", "diagnostic"}
