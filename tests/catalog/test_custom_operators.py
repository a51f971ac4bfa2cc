"""`selbuild schema`, side by side with torch.library and ExecuTorch's generator."""

import itertools
import random

import pytest
import yaml
from support import FIXTURES, package_dir, write

from selbuild import SelbuildError
from selbuild.api.context import load_catalog
from selbuild.catalog.custom_operators import infer_schemas

HEADER = """\
import collections.abc, math, typing, torch
import torch.types as tt
from collections import abc
from typing import List, Optional, Sequence, Tuple, Union
from torch import Tensor, dtype
from torch.distributed.distributed_c10d import GroupName
from torch.library import custom_op
from torch.types import Number
Shape = Sequence[int]
EPS = 1e-5
"""
LAZY = "from __future__ import annotations\n"
BASES = [
    *("Tensor", "torch.Tensor", "int", "float", "bool", "str", "Number", "tt.Number", "dtype"),
    *("torch.device", "GroupName", "Union[bool, int, float]", "Union[int, float]", "Shape"),
    *("None", "complex", "bytes", "list", "tuple", "Tuple", "torch.layout", "torch.SymInt"),
    *("typing.Any", "tt.Device", "tt._int", "'Tensor'", "'None'", "Union[int]", "Missing"),
]
WRAPPERS = [
    *("{}", "Optional[{}]", "{} | None", "Union[None, {}]", "list[{}]", "List[{}]", "Sequence[{}]"),
    *("abc.Sequence[{}]", "tuple[{}]", "Tuple[{}, Tensor]", "tuple[{}, ...]", '"{}"'),
]
DEFAULTS = {
    "int": "0; -1; +2; 2**10; 1 << 4; 7 // 2; 0x10; 1_000; True; None; 2**63; -(2**63); 1j",
    "float": "1.0; 1e-05; 1e16; -0.0; EPS; EPS * 2; 1 / 3; math.pi; float('1.5'); math.inf",
    "str": r"""''; 'a b'; "it's"; 'a"b'; 'a\nb'; 'a\\n'; 'é'; 'a' 'b'; 'a, b=c'; b'a'""",
    "torch.device": "torch.device('cpu'); torch.device('cuda', 1); torch.device('cuda:0'); 'cpu'",
    "dtype": "torch.float; torch.long; torch.half; torch.cfloat; torch.qint8; torch.strided",
    "list[int]": "None; [1]; (); 1",
    "Tensor": "None; 0",
    "list[Tensor | None]": "None",
    "Optional[Shape]": "None; [1]",
}
_namespaces = (f"lab{number}" for number in itertools.count())


def torch_schemas(source):
    """What really running `source` registers, or None if that fails."""
    from torch._library.custom_ops import OPDEFS

    namespace = next(_namespaces)
    scope = {"__name__": "my_ops"}
    try:
        exec(compile(source.replace("lab::", f"{namespace}::"), "my_ops.py", "exec"), scope)
    except Exception:
        return None
    mine = [op for name, op in OPDEFS.items() if name.startswith(f"{namespace}::")]
    return sorted(f"lab::{op._name}{op._schema}" for op in mine)


@pytest.fixture
def infer(tmp_path):
    def run(source):
        try:
            return infer_schemas(write(tmp_path / "my_ops.py", source))
        except SelbuildError as refused:
            problems = refused.diagnostics
        assert all(problem.location.line for problem in problems)
        return None

    return run


def op(signature, options="mutates_args=()", name="f"):
    return f"@custom_op('lab::{name}', {options})\ndef {name.split('.')[0]}{signature}: ...\n"


def compare(infer, sources):
    """Returns how many of them torch accepts."""
    outcomes = [(source, infer(source), torch_schemas(source)) for source in sources]
    differences = [(s.replace(HEADER, ""), a, b) for s, a, b in outcomes if a != b]
    assert not differences, "\n".join(map(str, differences))
    return sum(expected is not None for *_, expected in outcomes)


@pytest.mark.parametrize("prefix", ["", LAZY], ids=["eager", "lazy"])
@pytest.mark.parametrize("signature", ["(x: {}) -> None", "(x: Tensor) -> {}"])
def test_types_match_torch(infer, prefix, signature):
    once = [wrapper.format(base) for wrapper in WRAPPERS for base in BASES]
    cores = ["Tensor", "'float'"]
    twice = [a.format(b.format(c)) for a in WRAPPERS for b in WRAPPERS[1:9] for c in cores]
    sources = [prefix + HEADER + op(signature.format(text)) for text in once + twice]
    assert 20 < compare(infer, sources) < len(sources) - 50


def test_every_type_in_torchs_table_is_covered(infer):
    from torch._library.infer_schema import SUPPORTED_PARAM_TYPES

    for annotation, expected in SUPPORTED_PARAM_TYPES.items():
        text = (
            str(annotation).removeprefix("<class '").removesuffix("'>").replace("NoneType", "None")
        )
        assert infer(HEADER + op(f"(x: {text}) -> None")) == [f"lab::f({expected} x) -> ()"]


def test_defaults_match_torch(infer):
    import torch

    pairs = [(kind, text) for kind, texts in DEFAULTS.items() for text in texts.split("; ")]
    pairs += [("dtype", f"torch.{n}") for n, v in vars(torch).items() if type(v) is torch.dtype]
    sources = [HEADER + op(f"(x: {kind} = {text}) -> Tensor") for kind, text in pairs]
    assert compare(infer, sources) > 40


def test_mutation_and_tags_match_torch(infer):
    parameters = [
        *("", "x: Tensor", "x: int, y: Tensor", "x: Tensor, y: Optional[Tensor] = None"),
        *("x: list[Tensor], y: list[Tensor | None]", "a: Tensor, *, n: int = 1, x: Tensor"),
        *("*, x: Tensor, y: Tensor", "*, x: Tensor | None", "x: Tensor, *, a: int = 1, b: bool"),
        *("x: Tensor, /", "x: Tensor, *rest: int", "x: Tensor, **rest: int", "x"),
    ]
    mutated = ["()", "{}", "['x']", "{'y', 'x'}", "'unknown'", "'x'", "None"]
    tags = ["None", "torch.Tag.inplace", "[torch.Tag.out, torch.Tag.pointwise]"]
    results = [" -> Tensor", " -> None", " -> tuple[Tensor, Tensor]"]
    sources = [
        HEADER + op(f"({given}){result}", f"mutates_args={names}, tags={tag}")
        for given, names, tag, result in itertools.product(parameters, mutated, tags, results)
    ]
    sources.append(HEADER + op("(x: Tensor)"))
    sources.append(HEADER + op("(x: Tensor) -> Tensor", "tags=None"))
    both = "mutates_args=['x'], tags=(torch.Tag.out, torch.Tag.inplace)"
    sources.append(HEADER + op("(x: Tensor) -> Tensor", both))
    assert compare(infer, sources) > 50


FUNCTION = "def f(x: T) -> T: ...\n"
ARGUMENTS = "('lab::f', mutates_args=())\n"


@pytest.mark.parametrize(
    "source",
    [
        f"import torch as t\n@t.library.custom_op{ARGUMENTS}{FUNCTION}",
        f"import torch.library\n@torch.library.custom_op{ARGUMENTS}{FUNCTION}",
        f"import torch.library as L\n@L.custom_op{ARGUMENTS}{FUNCTION}",
        f"from torch import library as L\n@L.custom_op{ARGUMENTS}{FUNCTION}",
        f"from torch.library import *\n@custom_op{ARGUMENTS}{FUNCTION}",
        f"from torch._library.custom_ops import custom_op as c\n@c{ARGUMENTS}{FUNCTION}",
        f"import torch\nc = torch.library.custom_op\n@c{ARGUMENTS}{FUNCTION}",
        f"try:\n from torch.library import custom_op as c\nexcept ImportError:\n c = None\n"
        f"@c{ARGUMENTS}{FUNCTION}",
        f"{HEADER}{FUNCTION}g = custom_op('lab::f', f, mutates_args=())",
        f"{HEADER}{FUNCTION}custom_op('lab::f', mutates_args=())(f)",
        f"{HEADER}import functools\npure = functools.partial(custom_op, mutates_args=())\n"
        f"@pure('lab::f')\n{FUNCTION}",
        f"{HEADER}NS = 'lab::'\nM = ['x']\n"
        f"@custom_op(f'{{NS}}f' + '.b', mutates_args=M)\n{FUNCTION}",
        f"{HEADER}M = ['x']\n@custom_op('lab::f', mutates_args=(*M,))\n{FUNCTION}",
        f"{HEADER}def register():\n @custom_op{ARGUMENTS} {FUNCTION}register()",
        f"{HEADER}class Ops:\n @staticmethod\n @custom_op{ARGUMENTS} {FUNCTION}",
        f"{HEADER}if hasattr(torch, 'library'):\n U = T\n"
        f" @custom_op{ARGUMENTS} def f(x: 'U') -> T: 1",
        f"{HEADER}@custom_op{ARGUMENTS}{FUNCTION}T = int\n@custom_op{ARGUMENTS}{FUNCTION}",
        f"{HEADER}@custom_op('lab::f', mutates_args=['x'], schema='(Tensor(a!) x) -> ()')\n"
        "def f(x): ...",
        "from typing import *\nfrom torch import *\nfrom torch.library import custom_op\n"
        f"@custom_op{ARGUMENTS}def f(x: Optional[Tensor], d: dtype = float) -> Tensor: ...",
    ],
)
def test_ways_to_register_match_torch(infer, source):
    assert compare(infer, [f"from torch import Tensor as T\n{source}"]) == 1


def test_library_define_counts_too(infer):
    source = """\
import torch
lib = torch.library.Library("lab", "DEF")
lib.define("g.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)")
lib.impl("g.out", print, "CPU")
torch.library.define("lab::f", "(Tensor x,   int[2] n=[1, 2]) -> Tensor")
"""
    assert infer(source) == [
        "lab::f(Tensor x, int[2] n=[1, 2]) -> Tensor",
        "lab::g.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)",
    ]


@pytest.mark.parametrize(
    "source",
    [
        "from mine import Alias\n" + op("(x: list[Alias]) -> None"),
        "from .mine import SIZE\n" + op("(x: int = SIZE) -> None"),
        "class State: ...\n" + op("(x: State) -> None"),
        "if typing.TYPE_CHECKING:\n from torch import Tensor as U\n" + op("(x: 'U') -> None"),
        "if torch.cuda.is_available():\n U = int\nelse:\n U = float\n" + op("(x: U) -> None"),
        "M = []\nM.append('x')\n" + op("(x: Tensor) -> None", "mutates_args=M"),
        "M = ['x']\ndel M[0]\n" + op("(x: Tensor) -> None", "mutates_args=M"),
        "def bump():\n global EPS\n EPS = 1\n" + op("(x: float = EPS) -> None"),
        op("(x: int = len('a')) -> None"),
        op("(x: int = 9**9**9) -> None"),
        op("(x: Tensor) -> None", "**options"),
        "for n in 'ab':\n @custom_op('lab::' + n, mutates_args=())\n def f() -> None: ...",
        "@custom_op('lab::f', mutates_args=())\n@torch.compile\ndef f() -> None: ...",
        "def mine(name):\n return custom_op(name, mutates_args=())",
    ],
)
def test_what_only_running_would_tell_is_an_error(source, tmp_path):
    with pytest.raises(SelbuildError) as raised:
        infer_schemas(write(tmp_path / "my_ops.py", HEADER + source))
    (problem,) = raised.value.diagnostics
    assert problem.code == "needs-running"
    assert problem.location.line > HEADER.count("\n")


def test_nothing_in_the_file_runs(cli, tmp_path):
    trap = "open('ran', 'w')"
    write("my_ops.py", f"{HEADER}{trap}\n" + op(f'(x: "{trap}" = {trap}) -> None'))
    assert cli("schema", "my_ops.py").code == 2
    assert not (tmp_path / "ran").exists()


def test_all_problems_of_all_files_come_in_one_run(cli, tmp_path):
    write("a.py", "from torch.library import custom_op\n" + op("(x, y: dict) -> str"))
    write("b.py", "def f(:\n")
    result = cli("schema", "a.py", "b.py", "-o", "out.txt")
    places = [line.split(": ")[0] for line in result.err.splitlines() if "error[" in line]
    assert (result.code, places) == (2, ["a.py:3:7", "a.py:3:13", "a.py:3:22", "b.py:1:7"])
    assert not (tmp_path / "out.txt").exists()


def test_a_file_without_operators_does_not_pass_in_silence(cli):
    write("a.py", "from mine import custom_op\n" + op("() -> None"))
    result = cli("schema", "a.py")
    assert (result.code, result.out) == (0, "")
    assert "warning[no-custom-ops]" in result.err


def test_damaged_source_ends_in_a_result_or_a_diagnostic(tmp_path):
    text = (FIXTURES / "custom/my_ops.py").read_text()
    generator = random.Random(5)
    sources = ["x = " + "1+" * 5000 + "1", "(" * 500, "A = 'a'\n" + "A = A + A\n" * 99, "\0x\0"]
    sources.append("A = int\n" + "A = tuple[A, A]\n" * 99)
    for _ in range(500):
        at, insert = generator.randrange(len(text)), generator.choice(["", *"*-|[.,'0", "None"])
        sources.append(text[:at] + insert + text[at + generator.randrange(12) :])
    outcomes = set()
    for source in sources:
        try:
            outcomes.add(type(infer_schemas(write(tmp_path / "a.py", source))))
        except SelbuildError:
            outcomes.add(SelbuildError)
    assert outcomes == {list, SelbuildError}


@pytest.mark.parametrize("line", ["b = a + a\n", "#" * 999 + "\n"], ids=["work", "size"])
def test_oversized_source_is_refused(line, tmp_path):
    source = f"a = {[0] * 1000}\n{line * 1000}"
    with pytest.raises(SelbuildError, match="limit-exceeded"):
        infer_schemas(write(tmp_path / "a.py", source))


LOWERED = HEADER + "".join(
    [
        op("(x: Tensor, out: Tensor, *, n: int = 1) -> Tensor", name="clash"),
        op("(x: Tensor, w: Tensor | None, k: list[int]) -> tuple[Tensor, Tensor]", name="pair"),
        op("(xs: list[Tensor], s: Number = 1.5) -> list[Tensor]", name="many"),
        op("(x: Tensor) -> tuple[Tensor, list[Tensor]]", name="mixed"),
        op("(x: Tensor, flag: bool = True) -> tuple[Tensor]", name="single.flagged"),
        op("(x: Tensor, a: str = 'a, b=c', b: str = 'é: #') -> Tensor", name="texts"),
        op("(x: Tensor, cache: Tensor) -> Tensor", "mutates_args=['cache']", "cached"),
        op("(x: Tensor) -> Tensor", "mutates_args=['x'], tags=torch.Tag.inplace", "bump_"),
        op("(x: Tensor) -> Tensor", name="own"),
        op(
            "(x: Tensor, *, y: Tensor) -> Tensor",
            "mutates_args=['y'], tags=torch.Tag.out",
            "own.out",
        ),
    ]
)


def test_executorchs_generator_registers_every_entry(cli):
    from executorch.codegen import gen
    from torchgen.selective_build.selector import SelectiveBuilder

    write("my_ops.py", LOWERED)
    result = cli("schema", "my_ops.py", "--format", "executorch", "-o", "ops.yaml", "--strict")
    assert result.code == 0, result.err
    tags = package_dir("torchgen") / "packaged/ATen/native/tags.yaml"
    functions, index = gen.parse_yaml("ops.yaml", str(tags), lambda _: True, True)
    register = gen.ComputeCodegenUnboxedKernels(SelectiveBuilder.get_nop_selector(), False, False)
    registered = "".join(
        register((function, kernel))
        for function in functions
        for kernel in index.get_kernels(function).items()
    )
    names = load_catalog("none", ["ops.yaml"]).implemented.keys()
    assert len(names) == 9
    assert all(f'"{name}"' in registered for name in names)


def test_export_pairs_each_operator_with_its_out_variant(cli):
    from torchgen.model import FunctionSchema

    write("my_ops.py", LOWERED)
    entries = yaml.safe_load(cli("schema", "my_ops.py", "--format", "executorch").out)
    outs = {FunctionSchema.parse(e["func"].removeprefix("lab::")).signature() for e in entries}
    for line in cli("schema", "my_ops.py").out.splitlines():
        if line.startswith(("lab::clash", "lab::pair", "lab::many", "lab::mixed", "lab::own(")):
            assert FunctionSchema.parse(line.removeprefix("lab::")).signature() in outs


def test_the_parser_accepts_whatever_is_written_and_the_rest_is_named(cli):
    from executorch.codegen.parse import parse_et_yaml_struct

    cases = itertools.product(
        ["f{}", "f{}_", "f{}_out", "f{}.functional", "f{}_functional", "__f{}__"],
        ["self: Tensor", "x: Tensor, self: Tensor", "x: list[Tensor], y: list[Tensor | None]"],
        ["None", "int", "Tensor", "list[Tensor]", "tuple[Tensor, int]"],
        ["()", "'unknown'"],
    )
    source = [
        op(f"({given}) -> {result}", f"mutates_args={mutated}", name.format(number))
        for number, (name, given, result, mutated) in enumerate(cases)
    ]
    source.append(op("(x: Tensor) -> Tensor", "mutates_args=['x'], tags=torch.Tag.inplace", "g"))
    write("my_ops.py", HEADER + "".join(source))
    result = cli("schema", "my_ops.py", "--format", "executorch")
    written = len(parse_et_yaml_struct(yaml.safe_load(result.out)).index)
    assert written > 10
    assert written + result.err.count("warning[no-out-variant]") == len(source)


def test_one_name_in_two_namespaces_is_refused_for_executorch(cli):
    function = op("(x: Tensor) -> Tensor")
    write("my_ops.py", HEADER + function + function.replace("lab::", "other::"))
    assert cli("schema", "my_ops.py").code == 0
    assert cli("schema", "my_ops.py", "--format", "executorch").code == 2


def test_a_python_file_and_its_generated_library_do_not_clash(cli):
    source = FIXTURES / "custom/my_ops.py"
    cli("schema", source, "--format", "executorch", "-o", "ops.yaml")
    assert len(load_catalog("none", [source]).kernels("audio::peak.out")) == 1
    (kernel,) = load_catalog("none", [source, "ops.yaml"]).kernels("audio::peak.out")
    assert kernel.library == "ops.yaml"
