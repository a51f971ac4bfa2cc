"""Pools that are sized by `selbuild_memory.h`, in the wheel's real runtime."""

import shutil
import subprocess

import pytest
import torch
from executorch.exir import to_edge
from executorch_cpp import CPP, FLAGS, LIBRARIES
from support import FIXTURES, run_ok, write

from selbuild.executorch.memory import SIZES

MODELS = sorted((FIXTURES / "models").glob("*.pte"))
POOLS = ("PLANNED", "METHOD", "TEMPORARY", "METHOD_WITHOUT_TEMPORARY")
CORTEX_M = ("arm-none-eabi-g++", "-mcpu=cortex-m33")


class Lists(torch.nn.Module):
    def forward(self, x, index):
        return torch.cat([x, x, x])[:, index].permute(1, 0), torch.nn.functional.gelu(x)


class Best(torch.nn.Module):
    def forward(self, x):
        return torch.topk(x, 3, dim=-2).values


class Branch(torch.nn.Module):
    def forward(self, x):
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pools")
    rows = {"x": {0: torch.export.Dim("rows", max=64)}, "index": None}
    methods = {
        "lists": torch.export.export(
            Lists(), (torch.ones(4, 5), torch.tensor([0, 1])), dynamic_shapes=rows
        ),
        "best": torch.export.export(Best(), (torch.ones(2, 300, 7),)),
        "branch": torch.export.export(Branch(), (torch.ones(3),)),
    }
    write(directory / "mixed.pte", to_edge(methods).to_executorch().buffer)
    kernels = ("-Wl,--no-as-needed", "-lexecutorch_kernels_optimized")
    run_ok("g++", *FLAGS, CPP / "pools.cpp", *kernels, *LIBRARIES, "-o", directory / "pools")
    return directory


def constants(prefix, compiler=("gcc",)):
    names = " ".join(f"SELBUILD_{prefix}_{pool}_BYTES" for pool in POOLS)
    text = f'#include "gen/selbuild_memory.h"\n{names}'
    last = run_ok(*compiler, "-E", "-P", "-xc", "-", input=text).splitlines()[-1]
    return [int(word) if word.isdigit() else None for word in last.split()]


@pytest.mark.parametrize(
    ("name", "method"),
    [(model.stem, "forward") for model in MODELS]
    + [("mixed", method) for method in ("lists", "best", "branch")],
)
def test_pools_are_large_enough_and_little_more(cli, shared, name, method):
    program = shared / "mixed.pte" if name == "mixed" else FIXTURES / f"models/{name}.pte"
    assert cli("emit", program, "-o", "gen").code == 0
    planned, lasting, temporary, alone = constants(f"{name}_{method}".upper())
    for given in ((planned, lasting, temporary), (planned, alone, 0)):
        used = map(int, run_ok(shared / "pools", program, method, *given).split())
        for size, need in zip(given, used, strict=True):
            assert need <= size <= need + max(256, need // 10)
    too_small = [shared / "pools", program, method, planned, lasting // 2, temporary]
    assert subprocess.run([*map(str, too_small)], capture_output=True).returncode == 2


def test_a_model_holds_all_its_methods_and_largest_holds_any_model(cli, shared):
    assert cli("emit", shared / "mixed.pte", *MODELS, "-o", "gen").code == 0
    methods = [constants(f"MIXED_{name}") for name in ("LISTS", "BEST", "BRANCH")]
    planned, lasting, temporary, alone = zip(*methods, strict=True)
    assert constants("MIXED") == [sum(planned), sum(lasting), max(temporary), sum(alone)]
    models = [constants(name.upper()) for name in ("mixed", *(model.stem for model in MODELS))]
    assert constants("LARGEST") == [max(sizes) for sizes in zip(*models, strict=True)]
    assert constants("LARGEST", CORTEX_M)[1] < constants("LARGEST")[1]


@pytest.mark.parametrize(("compiler", "width"), [(CORTEX_M, 32), (("g++",), 64)])
def test_sizes_are_those_of_the_wheels_headers(cli, compiler, width):
    assert cli("emit", MODELS[0], "-o", "gen").code == 0
    sizes = {thing: both[width == 64] for thing, both in SIZES.items()}
    source = f"""
        #include "gen/selbuild_memory.h"
        #include <executorch/runtime/core/freeable_buffer.h>
        #include <executorch/runtime/kernel/operator_registry.h>
        using namespace executorch::runtime;
        static_assert(sizeof(EValue) == {sizes["value"]});
        static_assert(sizeof(executorch::aten::TensorImpl) == {sizes["tensor"]});
        static_assert(sizeof(BoxedEvalueList<int64_t>) == {sizes["list"]});
        static_assert(sizeof(std::optional<executorch::aten::Tensor>) == {sizes["optional"]});
        static_assert(sizeof(TensorMeta) == {sizes["argument type"]});
        static_assert(sizeof(FreeableBuffer) + 2 * sizeof(void*) <= {sizes["delegate"]});
        static_assert(sizeof(FreeableBuffer) + 8 <= {sizes["external tensor"]});
    """
    run_ok(*compiler, *FLAGS, "-fsyntax-only", write("sizes.cpp", source))


def test_what_is_not_known_is_said_and_gets_no_constant(cli):
    delegated = shutil.copy(FIXTURES / "delegated/classifier_fp32.pte", 'a "b".pte')
    selector = FIXTURES / "selectors/smart_reply.yaml"
    assert cli("emit", delegated, selector, "-o", "gen").code == 0
    assert constants("LARGEST") == constants("SMART_REPLY") == [None] * 4
    macros = run_ok("gcc", "-E", "-dM", "gen/selbuild_memory.h")
    assert "#define SELBUILD_A_B_IS_COMPLETE 0" in macros


def test_names_that_c_spells_alike_share_constants_that_fit_both(cli):
    shutil.copy(MODELS[0], "a-b.pte")
    shutil.copy(MODELS[1], "a_b.pte")
    assert cli("emit", "a-b.pte", "a_b.pte", "-o", "gen").code == 0
    assert constants("A_B") == constants("LARGEST")
    run_ok("gcc", "-Werror", "-fsyntax-only", "-xc", "-", input='#include "gen/selbuild_memory.h"')


def test_a_merged_file_gives_the_same_header(cli):
    delegated = shutil.copy(FIXTURES / "delegated/classifier_fp32.pte", "made for 5%.pte")
    assert cli("emit", delegated, *MODELS, "--release", "1.0", "-o", "gen").code == 0
    assert cli("merge", delegated, *MODELS, "-o", "all.yaml").code == 0
    assert cli("emit", "all.yaml", "--release", "1.0", "-o", "gen", "--check").code == 0
