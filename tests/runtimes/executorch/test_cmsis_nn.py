"""The variants of CMSIS-NN's convolutions that a program's shapes reach."""

import subprocess
from pathlib import Path

import pytest
from executorch.exir import schema
from executorch.exir._serialize._program import (
    PTEFile,
    deserialize_pte_binary,
    serialize_pte_binary,
)
from support import FIXTURES, run_ok, write

import selbuild
from selbuild.executorch.cortex_m import cmake
from selbuild.executorch.cortex_m import models as variants
from selbuild.executorch.cortex_m.models import CONVOLUTION, DEPTHWISE, TRANSPOSED
from selbuild.model.selection import as_source

EVERY = {name for names in variants.CALLS.values() for name in names}


def program(operator, image, weight, stride=1, padding=0, multiplier=1, dynamism=0):
    """One call, as far as its seventh argument."""
    found = deserialize_pte_binary((FIXTURES / "models/feed_ranker.pte").read_bytes()).program
    values = [schema.Int(number) for number in (stride, padding, 1, multiplier)]
    values += (schema.IntList([index, index]) for index in range(3))
    values += (
        schema.Tensor(1, 0, list(sizes), [0, 2, 3, 1], False, 0, 0, None, dynamism)
        for sizes in (image, weight)
    )
    plan = found.execution_plan[0]
    plan.values, plan.inputs, plan.outputs = list(map(schema.EValue, values)), [], []
    plan.operators = [schema.Operator(operator.removesuffix(".out"), "out")]
    plan.chains[0].instructions = [schema.Instruction(schema.KernelCall(0, [7, 8, 8, 4, 5, 6, 3]))]
    return bytes(serialize_pte_binary(PTEFile(program=found)))


def kept(selector, core=""):
    return {
        name.removeprefix("arm_")
        for name in EVERY
        if name + core not in variants.unreached(selector)
    }


@pytest.fixture
def load(tmp_path):
    return lambda *call, **more: selbuild.load(write(tmp_path / "m.pte", program(*call, **more)))


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ((CONVOLUTION, (1, 8, 9, 9), (4, 1, 1, 8)), "convolve_1x1_s8_fast"),
        ((CONVOLUTION, (1, 8, 9, 9), (4, 1, 1, 8), 2), "convolve_1x1_s8"),
        ((CONVOLUTION, (1, 8, 9, 9), (4, 1, 1, 8), 1, 1), "convolve_s8"),
        ((CONVOLUTION, (1, 8, 1, 9), (4, 1, 3, 8)), "convolve_1_x_n_s8 convolve_s8"),
        (
            (CONVOLUTION, (1, 8, 9, 9), (4, 1, 1, 4)),
            "convolve_s8 nn_mat_mult_kernel_row_offset_s8_s16",
        ),
        ((DEPTHWISE, (1, 8, 9, 9), (1, 3, 3, 8), 1, 1), "depthwise_conv_3x3_s8"),
        (
            (DEPTHWISE, (1, 8, 9, 9), (1, 3, 3, 8), 1, 2),
            "depthwise_conv_s8_opt depthwise_conv_s8_generic",
        ),
        (
            (DEPTHWISE, (1, 1, 9, 9), (1, 3, 3, 8), 1, 1, 8),
            "depthwise_conv_s8 depthwise_conv_s8_mult_4",
        ),
        (
            (DEPTHWISE, (1, 2, 9, 9), (1, 3, 3, 4), 1, 1, 2),
            "depthwise_conv_s8 depthwise_conv_s8_generic",
        ),
        ((TRANSPOSED, (1, 16, 9, 9), (4, 3, 3, 16), 2), "transpose_conv_s8"),
        ((TRANSPOSED, (1, 17, 9, 9), (4, 3, 3, 17), 3), "transpose_conv_s8"),
    ],
)
def test_shapes_choose_as_the_wrappers_do(load, call, expected):
    assert kept(load(*call)) == set(expected.split())


def test_a_core_with_mve_takes_other_variants(load):
    assert kept(load(DEPTHWISE, (1, 8, 9, 9), (1, 3, 3, 8)), "+mve") == {"depthwise_conv_s8_opt"}
    assert "convolve_s8" in kept(load(DEPTHWISE, (1, 1, 9, 9), (1, 3, 3, 8), 1, 1, 8), "+mve")


def test_classes_survive_merging_and_unknown_shapes_keep_every_variant(load, cli):
    call = (CONVOLUTION, (1, 8, 9, 9), (4, 1, 1, 8))
    every = kept(load(*call, dynamism=1))
    assert len(every) == 5
    model = write("fixed.pte", program(*call))
    assert cli("merge", model, "-o", "merged.yaml").code == 0
    assert kept(selbuild.load("merged.yaml")) == {"convolve_1x1_s8_fast"}
    older = write("older.yaml", Path("merged.yaml").read_text().replace(" shaped 1x1", ""))
    for other in (older, write("names.txt", CONVOLUTION + "\n")):
        assert kept(selbuild.read_selection([model, other]).selector) == every


def test_a_new_shape_is_a_gap(load):
    first = load(CONVOLUTION, (1, 8, 9, 9), (4, 1, 1, 8))
    dropped, other = variants.unreached(first), load(CONVOLUTION, (1, 8, 9, 9), (4, 3, 3, 8))
    assert not list(variants.gaps(as_source(first), dropped))
    assert ["arm_convolve_s8" in gap.parts for gap in variants.gaps(as_source(other), dropped)] == [
        True
    ]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_stub_traps_links_to_nothing_and_names_its_variant(tmp_path, compiler):
    dropped = frozenset({"arm_convolve_s8", "arm_convolve_1x1_s8+mve"})
    code = "\nint main(int n, char** v) { return n > 1 ? arm_convolve_s8(v[1][0]) : 0; }\n"
    write(
        tmp_path / "app.c",
        "int arm_convolve_s8(int);" + cmake.stubs("arm_convolve_wrapper_s8.c", dropped) + code,
    )
    run_ok(compiler, "-Os", "-Wall", "-Wextra", "-Werror", "app.c", "-o", "app", cwd=tmp_path)
    app = tmp_path / "app"
    assert [subprocess.run([app, *more]).returncode < 0 for more in ([], ["x"])] == [False, True]
    assert variants.dropped_in([app.read_bytes()]) == {"arm_convolve_s8"}
