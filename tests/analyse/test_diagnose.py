"""`diagnose`, on logs that the real runtimes write."""

import io
import json
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from executorch.exir import to_edge
from executorch_cpp import CPP, FLAGS, LIBRARIES
from support import FIXTURES, operator, package_dir, run_ok, write
from torch.jit.mobile import _load_for_lite_interpreter

import selbuild
from selbuild.executorch.dtypes.header import compile_flags

MODELS = FIXTURES / "models"
TORCH = package_dir("torch")


def diagnose(cli, log, build="gen", *options):
    done = cli(
        "diagnose", write("device.log", log), "--against", build, *options, "--format", "json"
    )
    report = json.loads(done.out)
    assert done.code == bool(report["findings"])
    return report


def verdicts(cli, *arguments):
    return [(f["code"], f["subject"]) for f in diagnose(cli, *arguments)["findings"]]


def mend(cli, log, target, directory="gen"):
    """Does what the report says, and returns what it had found."""
    report = diagnose(cli, log)
    assert report["selection_is_at_fault"]
    write("in/extra.yaml", report["lines"])
    emit(cli, target, directory)
    assert not diagnose(cli, log)["selection_is_at_fault"]
    return [(finding["code"], finding["subject"]) for finding in report["findings"]]


def emit(cli, target, directory="gen"):
    assert cli("emit", "in", "--target", target, "-o", directory).code == 0


def stderr_of(*command):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    assert done.returncode != 0
    return done.stderr


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    """The object file of a program runner, and a half-precision program for it."""

    class Add(torch.nn.Module):
        def forward(self, x, y):
            return x + y

    directory = tmp_path_factory.mktemp("runner")
    inputs = (torch.ones(3).half(), torch.ones(3).half())
    program = to_edge(torch.export.export(Add(), inputs)).to_executorch()
    run_ok("g++", *FLAGS, "-c", CPP / "run_program.cpp", "-o", directory / "main.o")
    return directory / "main.o", write(directory / "add.pte", program.buffer)


def test_the_lines_mend_a_real_executorch_abort(cli, runner):
    main, program = runner

    def build():
        sources = (*compile_flags("gen"), CPP / "kernels.cpp")
        run_ok("g++", *FLAGS, *sources, main, *LIBRARIES, "-o", "app")

    keys = {"aten::add.out": ["v1/4;0|4;0|4;0|4;0"]}
    write("in/long.yaml", {"operators": {"aten::add.out": operator()}, "et_kernel_metadata": keys})
    emit(cli, "executorch")
    build()
    assert mend(cli, stderr_of("./app", program), "executorch") == [("dtype-missing", "add.out")]
    build()
    assert run_ok("./app", program).split() == ["2", "-3", "3.25"]


def test_a_really_missing_executorch_operator(cli, runner):
    main, program = runner
    run_ok("g++", main, *LIBRARIES, "-o", "app")
    log = stderr_of("./app", program)
    write("in/m.pte", (MODELS / "feed_ranker.pte").read_bytes())
    emit(cli, "executorch")
    assert mend(cli, log, "executorch") == [("operator-missing", "aten::add.out")]
    assert cli("check", program, "--against", "gen").code == 0
    assert verdicts(cli, log) == [("not-linked", "aten::add.out")]
    write("lib.yaml", [{"op": "mul.out"}])
    assert verdicts(cli, log, "gen", "--kernels", "lib.yaml") == [("no-kernel", "aten::add.out")]


def test_real_registry_failures(cli):
    run_ok("g++", *FLAGS, CPP / "misregister.cpp", *LIBRARIES, "-o", "app")
    cli("emit", MODELS, "--target", "executorch", "-o", "gen")
    assert verdicts(cli, stderr_of("./app", "twice")) == [("duplicate-kernel", "aten::add.out")]
    log = stderr_of("./app")
    limit, registered = map(int, re.search(r"limit (\d+)\. (\d+)", log).groups())
    Path("gen/selbuild.lock").unlink()
    header = "gen/executorch/runtime/kernel/selected_max_kernel_num.h"
    for size, code, advice in (
        (None, "registry-full", f"-DMAX_KERNEL_NUM={registered + 5000}"),
        (limit, "registry-too-small", f"--extra-kernels by at least {registered + 5000 - limit}"),
        (9000, "stale-binary", "build again"),
    ):
        if size:
            write(header, f"#define EXECUTORCH_SELECTED_MAX_KERNEL_NUM {size}\n")
        (found,) = diagnose(cli, log)["findings"]
        assert (found["code"], advice in found["fix"]) == (code, True)


IN_TORCH = """
import sys, torch
torch.ops.load_library(sys.argv[1])
for attempt in (
    lambda: torch.ops.demo.width(torch.ones(1).double()),
    lambda: torch.ops.demo.calls_helper(),
    lambda: torch.classes.demo.Dropped(),
):
    try:
        attempt()
    except RuntimeError as error:
        print(error)
"""


def test_the_lines_mend_real_pytorch_failures(cli, tmp_path):
    def errors():
        flags = ("-std=gnu++20", "-DTEMPLATE_SELECTIVE_BUILD", "-isystem", TORCH / "include")
        libraries = (f"-L{TORCH}/lib", "-lc10", "-ltorch_cpu")
        source = CPP / "torch_library.cpp"
        run_ok("g++", *flags, "-Igen", "-shared", "-fPIC", source, *libraries, "-odemo.so")
        return run_ok(sys.executable, "-c", IN_TORCH, tmp_path / "demo.so")

    operators = dict.fromkeys(["demo::width", "demo::calls_helper"], operator())
    write("in/m.yaml", {"operators": operators, "kernel_metadata": {"width_kernel": ["Float"]}})
    emit(cli, "pytorch", "gen/ATen")
    assert mend(cli, errors(), "pytorch", "gen/ATen") == [
        ("operator-missing", "demo::helper"),
        ("dtype-missing", "width_kernel"),
        ("class-missing", "demo.Dropped"),
    ]
    assert errors() == ""


def error_of(attempt):
    with pytest.raises(RuntimeError) as caught:
        attempt()
    return str(caught.value)


def test_real_pytorch_messages(cli):
    library = torch.library.Library("gone", "DEF")
    library.define("op(Tensor x) -> Tensor")
    library.define("op.two(Tensor x, int y) -> Tensor")

    class Model(torch.nn.Module):
        def forward(self, x):
            return torch.ops.gone.op(torch.ops.gone.op(x), 2)

    model = torch.jit.script(Model())
    lite, full = model._save_to_buffer_for_lite_interpreter(), model.save_to_buffer()
    write("in/m.yaml", {"operators": {"a::b": operator()}, "kernel_metadata": {"k": ["Int"]}})
    missing, twice = ("operator-missing", "gone::op"), "duplicate-kernel"
    logs = {
        error_of(lambda: torch.ops.gone.op(torch.ones(1))): {missing},
        error_of(lambda: library.define("op(Tensor x) -> Tensor")): {(twice, "gone::op")},
        error_of(lambda: torch.library.Library("gone", "DEF")): {(twice, "gone")},
    }
    library._destroy()
    schema = "a::b(__torch__.torch.classes.gone.Thing x) -> ()"
    lite_log = error_of(lambda: _load_for_lite_interpreter(io.BytesIO(lite)))
    logs |= {
        lite_log: {missing, ("operator-missing", "gone::op.two")},
        error_of(lambda: torch.jit.load(io.BytesIO(full))): {missing},
        error_of(lambda: torch._C.parse_schema(schema)): {("class-missing", "gone.Thing")},
    }
    for log, expected in logs.items():
        assert set(verdicts(cli, log, "in")) == expected
    emit(cli, "pytorch")
    mend(cli, lite_log, "pytorch")
    assert cli("check", write("m.ptl", lite), "--against", "gen").code == 0


@pytest.mark.parametrize(
    ("target", "log", "verdict"),
    [
        ("pytorch", "Required feature 'F' is not available", ("feature-missing", "F")),
        ("pytorch", "dtype 'Half' not selected for kernel tag a tag", ("dtype-missing", "a tag")),
        ("pytorch", "Following ops cannot be found: [aten::t]", ("not-root", "aten::t")),
        (
            "pytorch",
            "The implementation of class __torch__.torch.classes.x.Y cannot be found.",
            ("class-missing", "x.Y"),
        ),
        (
            "executorch",
            "Missing operator: [0] executorch_prim::et_view.default",
            ("operator-missing", "executorch_prim::et_view.default"),
        ),
    ],
)
def test_the_lines_mend_the_selection(cli, target, log, verdict):
    operators = {"aten::t": operator(root=False)}
    dtypes = {"kernel_metadata": {"k": ["Int"]}, "et_kernel_metadata": {"aten::t": ["Int"]}}
    write("in/m.yaml", {"operators": operators, **dtypes})
    emit(cli, target)
    assert mend(cli, log, target) == [verdict]


def test_failures_that_no_selection_mends(cli):
    log = (
        "Backend XnnpackBackend is not registered.\n"
        "Unhandled dtype Bool for gelu.out\n"
        "dtype '5' not selected for operator add.out\n"
        "Could not find schema for aten::empty.memory_format\n"
    )
    report = diagnose(cli, log, MODELS)
    assert [found["fault"] for found in report["findings"]] == ["link", "link", "kernel", "unknown"]
    assert (report["lines"], report["selection_is_at_fault"]) == ("", False)


MESSAGE = "dtype '7' not selected for operator add.out"


@pytest.mark.parametrize(
    "log",
    [
        f"x\n06-01 10:00:00.123  812  840 E ExecuTorch: {MESSAGE}\r\n".encode(),
        f"x\n2026-06-01 10:00:00.1+0000 App[1:2] [executorch] {MESSAGE}\n".encode("utf-16"),
        f"caf\xe9\n\x1b[31m[op_add.cpp:40] {MESSAGE}\x1b[0m\n".encode("cp1252"),
        f"boot\0\0\xff\r{MESSAGE}\r{MESSAGE}\r".encode("latin-1"),
        json.dumps({"message": f"{MESSAGE}\nmore"}, indent=1).replace("'", "\\u0027").encode(),
    ],
)
def test_logs_as_devices_write_them(cli, log):
    (found,) = diagnose(cli, log, MODELS)["findings"]
    assert found["message"] == "add.out needs Double, and is selected for Half, Float"
    assert found["locations"][0]["line"] == 2


def test_every_format_has_lines_that_can_be_pasted(cli):
    write("device.log", f"kernel 'my::{'long_' * 20}.out' not found.\n{MESSAGE}\n")
    arguments = ("diagnose", "device.log", "--against", MODELS, "--format")
    lines = cli(*arguments, "yaml").out
    assert cli(*arguments, "text").out.endswith(f"extra.yaml:\n{lines}")
    assert f"extra.yaml:\n{lines}```" in cli(*arguments, "markdown").out
    assert "\n::error file=device.log,line=1," in cli(*arguments, "github").out
    assert cli("merge", MODELS, write("extra.yaml", lines), "--strict").code == 0


def test_a_name_that_the_logger_cut_short_is_left_out(cli):
    log = "Following ops cannot be found: [a::whole, a::cu\n"
    assert verdicts(cli, log, write("m.txt", "a::b")) == [("operator-missing", "a::whole")]


def test_a_quiet_log_and_a_model_in_place_of_a_log(cli):
    done = cli("diagnose", write("quiet.log", "Started\n"), "--against", MODELS)
    assert (done.code, "EXECUTORCH_ENABLE_LOGGING" in done.out) == (0, True)
    assert "the log is empty" in cli("diagnose", write("empty.log", ""), "--against", MODELS).err
    assert cli("diagnose", MODELS / "smart_reply.pte", "--against", MODELS).code == 2


@pytest.mark.parametrize("target", ["pytorch", "executorch"])
def test_damaged_logs_and_headers_end_in_a_report_or_an_error(cli, target):
    rng = random.Random(4)
    write("in/m.yaml", {"operators": {"a::b": operator()}, "kernel_metadata": {"k": ["Int"]}})
    emit(cli, target)
    Path("gen/selbuild.lock").unlink()
    log = f"{MESSAGE}\nFollowing ops cannot be found: [a::b, a::c.d]\n"
    log += "Required feature 'F' is not available"
    originals = {
        path: path.read_bytes() for path in (write("x.log", log), *Path("gen").glob("*.h"))
    }
    codes = set()
    for _ in range(100):
        for path, data in originals.items():
            cut = rng.randrange(len(data))
            write(
                path, data[:cut] + rng.randbytes(rng.randrange(3)) + data[cut + rng.randrange(30) :]
            )
        codes.add(cli("diagnose", "x.log", "--against", "gen", "--aten", "none").code)
    assert codes == {1, 2}


def test_real_messages_of_the_python_wrapper(tmp_path, capfd):
    from executorch.runtime import Runtime

    model = MODELS / "feed_ranker.pte"
    program = model.read_bytes()

    def found(log):
        findings = selbuild.diagnose(write(tmp_path / "x.log", log), model).findings
        return [(finding.code, finding.subject) for finding in findings]

    for data, named, bare in (
        (program.replace(b"aten::relu", b"aten::relv"), ("no-kernel", "aten::relv.out"), "0x14"),
        (program[:600], ("bad-model", ""), "0x23"),
        (b"x" * 4000, ("bad-model", ""), "0x23"),
    ):
        with pytest.raises(RuntimeError) as thrown:
            Runtime.get().load_program(data).load_method("forward")
        assert found(f"{capfd.readouterr().err}{thrown.value}") == [named]
        assert found(str(thrown.value)) == [("error-code", bare)]
