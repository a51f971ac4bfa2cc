"""`check` and `diagnose` beside the wheel's real runtime."""

import json
import random
import subprocess

import pytest
import torch
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge
from executorch_cpp import CPP, FLAGS, LIBRARIES
from modules import Function
from support import package_dir, run_ok, write
from torch.nn import functional

import selbuild

pytestmark = pytest.mark.filterwarnings("ignore")

EXPRESSIONS = {
    "add": lambda a, b: a + b,
    "amax": lambda a, b: a.amax(1),
    "cat": lambda a, b: torch.cat([a, b], 1),
    "conv3d": lambda a, b: functional.conv3d(a[None], b[None]),
    "cumsum": lambda a, b: a.cumsum(1),
    "deconv": lambda a, b: functional.conv_transpose2d(a, b),
    "eq": lambda a, b: a == b,
    "expm1": lambda a, b: a.expm1(),
    "flip": lambda a, b: a.flip(1),
    "fmod": lambda a, b: a.fmod(b),
    "group_norm": lambda a, b: functional.group_norm(a, 1),
    "log_softmax": lambda a, b: a.log_softmax(1),
    "max_pool": lambda a, b: functional.max_pool2d(a, 2),
    "mean": lambda a, b: a.mean(2, keepdim=True),
    "pow": lambda a, b: a**2,
    "repeat": lambda a, b: a.repeat(1, 2, 1, 1),
    "sigmoid": lambda a, b: a.sigmoid(),
    "sort": lambda a, b: a.sort()[0],
    "split": lambda a, b: a.split([1, 2], 2),
    "unfold": lambda a, b: a.unfold(2, 2, 1),
    "where": lambda a, b: torch.where(a > 0, a, b),
}
# Their kernels go by an integer's sign, or treat a tensor of one element apart.
AT_THE_EDGE = {
    "crop": lambda a: functional.pad(a, (1, 0, 0, -1)),
    "pad": lambda a: functional.pad(a, (1, 0, 0, 1)),
    "narrow": lambda a: a.narrow_copy(1, 1, 2),
    "narrow_last": lambda a: a.narrow_copy(-1, 1, 2),
    "narrow_from_end": lambda a: a.narrow_copy(1, -3, 2),
    "flip_last": lambda a: a.flip(-1),
    "sum_last": lambda a: a.sum(-1),
    "scalar_sum": lambda a: a[0, 0].sum(0),
    "scalar_amax": lambda a: a[0, 0].amax(-1),
    "scalar_cumsum": lambda a: a[0, 0].cumsum(0),
    "scalar_unfold": lambda a: a[0, 0].unfold(0, 1, 1),
    "complex_square": lambda a: a.cfloat() * a.cfloat(),
    "complex_scaled": lambda a: a.cfloat() * a[0, 0].cfloat(),
    "complex_by_one": lambda a: a.cfloat() * a[0, :1].cfloat(),
}
DTYPES = ("half", "bfloat16", "double", "int8", "long", "bool", "uint16", "cfloat")
LAYOUTS = {"nchw": torch.contiguous_format, "nhwc": torch.channels_last}


def exported(module, *inputs, **options):
    config = EdgeCompileConfig(_check_ir_validity=False)
    edge = to_edge(torch.export.export(module, inputs), compile_config=config)
    return edge.to_executorch(ExecutorchBackendConfig(**options))


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    path = tmp_path_factory.mktemp("runner") / "run"
    kernels = ("-Wl,--no-as-needed", "-lexecutorch_kernels_optimized")
    run_ok("g++", *FLAGS, CPP / "run_with_ones.cpp", "-o", path, *LIBRARIES, *kernels)
    return path


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Seeded variants of each expression, of those that PyTorch runs."""
    folder, chance = tmp_path_factory.mktemp("programs"), random.Random(7)
    for name, function in EXPRESSIONS.items():
        variants = [("float", "nhwc", chance.choice(list(LAYOUTS)))]
        variants += ((dtype, "nchw", "nchw") for dtype in chance.sample(DTYPES, 2))
        for dtype, *layouts in variants:
            ones = torch.ones(2, 2, 3, 4).to(getattr(torch, dtype))
            inputs = [ones.clone(memory_format=LAYOUTS[layout]) for layout in layouts]
            try:
                function(*inputs)
            except (RuntimeError, TypeError):
                continue
            path = folder / f"{name}_{dtype}_{'_'.join(layouts)}.pte"
            write(path, exported(Function(function), *inputs).buffer)
    for name, function in AT_THE_EDGE.items():
        write(folder / f"{name}.pte", exported(Function(function), torch.ones(3, 4)).buffer)
    return sorted(folder.iterdir())


@pytest.mark.parametrize("build", ["executorch==1.5.1", "libraries", "lock"])
def test_check_agrees_with_the_runtime(cli, runner, programs, build):
    outcomes = run_ok(runner, *programs).split()
    failing = {path.stem for path, word in zip(programs, outcomes, strict=True) if word == "fails"}
    assert 12 < len(failing) < len(programs) - 20
    assert len(failing & AT_THE_EDGE.keys()) == 8
    if build == "libraries":
        build = package_dir("executorch") / "lib"
    elif build == "lock":
        done = cli("emit", *programs, "-o", build, "--release", "1.5", "--links", "optimized")
        assert "warning[refused-dim-order]" in done.err
    (verdict,) = selbuild.check(selbuild.read_selection(programs), against=build).builds
    assert set(verdict.failed) == failing


def test_a_merge_keeps_every_cause(cli, programs):
    assert cli("merge", *programs, "-o", "all.yaml").code == 0
    before, after = (
        {f.message for f in selbuild.check(selbuild.load(path), against="executorch==1.2").findings}
        for path in (programs[0].parent, "all.yaml")
    )
    assert before == after
    assert any(message.startswith("aten::convolution.out in forward has 5") for message in after)


def diagnosis(cli, runner, program, *options):
    log = subprocess.run([runner, program], capture_output=True, text=True).stderr
    done = cli("diagnose", write("device.log", log), *options, "--format", "json")
    (finding,) = json.loads(done.out)["findings"]
    return finding


def test_diagnose_names_the_refused_call(cli, runner, programs):
    program = next(path for path in programs if path.stem.startswith("group_norm_float"))
    assert diagnosis(cli, runner, program)["code"] == "kernel-failed"
    assert diagnosis(cli, runner, program, program)["code"] == "refused-dim-order"


def test_weights_in_another_file(cli, runner):
    for folder, layer in ("own", torch.nn.Linear(2, 2)), ("other", torch.nn.PReLU()):
        program = exported(layer, torch.ones(2), external_constants=True)
        write(f"{folder}/model.pte", program.buffer)
        program.write_tensor_data_to_file(folder)

    def check(*inputs):
        return cli("check", *inputs, "--against", "executorch==1.5")

    assert ".ptd" in diagnosis(cli, runner, "own/model.pte")["fix"]
    alone, together = check("own/model.pte"), check("own")
    assert (alone.code, ".ptd" in alone.out) == (0, True)
    assert (together.code, ".ptd" in together.out) == (0, False)
    assert cli("merge", "own/model.pte", "-o", "merged.yaml").code == 0
    for model in ("own/model.pte", "merged.yaml"):
        wrong = check(model, "other/_default_external_constant.ptd")
        assert (wrong.code, "lack 1 weight: bias" in wrong.out) == (1, True)
