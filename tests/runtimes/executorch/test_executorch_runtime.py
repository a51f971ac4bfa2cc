"""Real programs, run by the wheel's runtime on kernels of our own under each header."""

import signal
import subprocess
from pathlib import Path

import pytest
import torch
from executorch.codegen.tools.gen_oplist import gen_oplist
from executorch.codegen.tools.gen_selected_op_variants import write_selected_op_variants
from executorch.exir import to_edge
from executorch_cpp import CPP, FLAGS, LIBRARIES, code_bytes
from support import COMPILERS, run_ok, write

from selbuild.executorch.dtypes.header import compile_flags
from selbuild.executorch.stored import read_op_variants
from selbuild.model.dtype import DType

# The vectors in run_program.cpp.
INPUTS = tuple(torch.tensor(v, dtype=torch.half) for v in ([1.5, -2, 0.25], [0.5, -1, 3]))
LIBRARY = torch.library.Library("demo", "FRAGMENT")
LIBRARY.define("cube(Tensor x) -> Tensor")
LIBRARY.define("cube.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)")
LIBRARY.impl("cube", lambda x: x * x * x, "CompositeExplicitAutograd")


class Plain(torch.nn.Module):
    def forward(self, x, y):
        # With only two operators, clang folds upstream's header as well, and it keeps no Float.
        return torch.maximum(x + y, y) * torch.minimum(x - y, y)


class Custom(torch.nn.Module):
    def forward(self, x, y):
        return torch.ops.demo.cube(x + y)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    directory = tmp_path_factory.mktemp("runtime")
    for model in (Plain, Custom):
        program = to_edge(torch.export.export(model(), INPUTS)).to_executorch()
        write(directory / f"{model.__name__}.pte", program.buffer)
    run_ok("g++", *FLAGS, "-c", CPP / "run_program.cpp", "-o", directory / "main.o")
    return directory


def build(compiler, shared, name, *flags):
    run_ok(compiler, *FLAGS, "-Os", *flags, "-c", CPP / "kernels.cpp", "-o", f"{name}.o")
    run_ok(compiler, shared / "main.o", f"{name}.o", *LIBRARIES, "-o", name)
    return Path(name).resolve()


def run(binary, program):
    return subprocess.run([binary, program], capture_output=True, text=True)


def assert_matches_torch(done, model):
    assert done.returncode == 0, done.stderr
    assert [float(line) for line in done.stdout.split()] == model()(*INPUTS).tolist()


def emit(cli, directory, *arguments):
    assert cli("emit", *arguments, "--target", "executorch", "-o", directory).code == 0
    return compile_flags(directory)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_half_model_runs_in_a_smaller_binary_and_aborts_under_upstreams_header(
    cli, shared, compiler
):
    program = shared / "Plain.pte"
    ours = build(compiler, shared, "ours", *emit(cli, "gen", program))
    assert_matches_torch(run(ours, program), Plain)

    Path("up").mkdir()
    gen_oplist("up/selected_operators.yaml", model_file_path=str(program))
    write_selected_op_variants("up/selected_operators.yaml", "up")
    theirs = build(compiler, shared, "theirs", "-Iup", "-include", CPP / "late_hook.h")
    aborted = run(theirs, program)
    assert aborted.returncode == -signal.SIGABRT
    assert "refused by add.out" in aborted.stderr
    assert code_bytes(ours) < code_bytes(theirs)


def test_a_dtype_that_no_model_uses_is_refused(cli, shared):
    write("float.yaml", {"et_kernel_metadata": {"aten::add.out": ["v1/6;0|6;0|6;0|6;0"]}})
    done = run(build("g++", shared, "app", *emit(cli, "gen", "float.yaml")), shared / "Plain.pte")
    assert done.returncode == -signal.SIGABRT
    assert "dtype '5' not selected for operator add.out" in done.stderr


def test_custom_kernel_runs_untraced_and_its_trace_makes_the_build_smaller(cli, shared):
    program = shared / "Custom.pte"
    untraced = build("g++", shared, "untraced", *emit(cli, "wide", program))
    assert_matches_torch(run(untraced, program), Custom)

    traced = run(build("clang++", shared, "tracing", *emit(cli, "t", program, "--trace")), program)
    assert_matches_torch(traced, Custom)
    assert sorted(traced.stderr.splitlines()) == [
        'selbuild-trace/1 dtype=Double label="third power"',
        'selbuild-trace/1 dtype=Float label="add.out"',
        'selbuild-trace/1 dtype=Half label="add.out"',
        'selbuild-trace/1 dtype=Half label="operator()"',
    ]

    write("device.log", traced.stderr)
    narrowed = build("g++", shared, "narrowed", *emit(cli, "narrow", program, "device.log"))
    assert_matches_torch(run(narrowed, program), Custom)
    assert code_bytes(narrowed) < code_bytes(untraced)
    table = read_op_variants(Path("narrow/selected_op_variants.h").read_text(), "header")
    assert not table.allows("third power", DType.Short)
