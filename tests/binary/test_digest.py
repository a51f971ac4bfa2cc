"""A lock speaks for a binary only if that carries its digest."""

import json
from pathlib import Path

import pytest
from executorch_cpp import FLAGS
from firmware import llvm
from support import FIXTURES, run_ok, write

from selbuild.executorch.build import digest_code
from selbuild.lock import read_lock

RANKER, SPOTTER = (FIXTURES / f"models/{name}.pte" for name in ("feed_ranker", "keyword_spotter"))
APPLE = (
    "--target=arm64-apple-ios14 -nostdinc++ -nostdlib -fuse-ld=lld -Wl,-undefined,dynamic_lookup"
)


def emit(cli, out, *arguments):
    assert cli("emit", *arguments, "-o", out).code == 0
    return read_lock(Path(out, "selbuild.lock"))


@pytest.mark.parametrize(
    "compiler",
    [
        "g++",
        "g++ -flto",
        "clang++ -fuse-ld=lld -shared -fPIC",
        "arm-none-eabi-g++ -mcpu=cortex-m4 --specs=nosys.specs",
        "arm-none-eabi-g++ -mcpu=cortex-m4 --specs=nosys.specs -flto",
        f"clang++ -fuse-ld=lld {APPLE}",
    ],
)
def test_one_copy_survives_stripping_and_section_collection(cli, compiler):
    build = emit(cli, "gen", RANKER)
    write("a.cpp", digest_code(build) + "int answer() { return 0; }")
    write("b.cpp", digest_code(build) * 2 + "int answer(); int main() { return answer(); }")
    collect = "-Wl,-dead_strip" if "apple" in compiler else "-Wl,--gc-sections"
    flags = ("-std=c++17", "-Os", "-Wall", "-Wextra", "-Werror", "-fdata-sections", collect)
    run_ok(*compiler.split(), *flags, "a.cpp", "b.cpp", "-o", "app")
    llvm("strip", "app")
    assert Path("app").read_bytes().count(f"/{build.digest}\0".encode()) == 1


def test_a_newer_lock_does_not_speak_for_an_older_binary(cli):
    def are_dtypes_judged(build, app):
        done = cli("check", RANKER, "--against", build, "--against", app, "--format", "json")
        return not any("dtypes" in line for line in json.loads(done.out)["unjudged"])

    for name, models in {"old": [RANKER], "new": [RANKER, SPOTTER]}.items():
        emit(cli, name, *models)
        source = write(f"{name}.cpp", f'#include "{name}/selected_op_variants.h"')
        run_ok("g++", *FLAGS, "-c", source)
    write("main.c", "int main(void) { return 0; }")
    run_ok("gcc", "-s", "-Wl,--gc-sections", "main.c", "old.o", "-lstdc++", "-o", "app")
    run_ok("gcc", "-s", "main.c", "old.o", "new.o", "-lstdc++", "-o", "mixed")
    assert are_dtypes_judged("old", "app")
    assert not are_dtypes_judged("new", "app")
    assert not are_dtypes_judged("new", "mixed")


def test_a_model_that_needs_nothing_new_leaves_the_header_alone(cli):
    emit(cli, "one", RANKER)
    emit(cli, "two", RANKER, write("twin.pte", RANKER.read_bytes()))
    assert len({Path(name, "selected_op_variants.h").read_text() for name in ("one", "two")}) == 1


@pytest.mark.parametrize(
    ("options", "version", "drops"),
    [
        ((), (1, 2), True),
        ((), (1, 40), False),
        ((), (2, 0), False),
        (("--release", "1.4"), (1, 4), True),
        (("--release", "1.4"), (1, 2), False),
        (("--release", "1.40"), (1, 40), False),
    ],
)
def test_a_release_that_the_rules_do_not_cover_keeps_every_dtype(cli, options, version, drops):
    emit(cli, "gen", RANKER, *options)
    macros = "#define ET_VERSION_MAJOR {}\n#define ET_VERSION_MINOR {}\n"
    write("made/executorch/runtime/core/version.h", macros.format(*version))
    keeps = 'should_include_kernel_dtype("relu.out", executorch::aten::ScalarType::Double)'
    write("a.cpp", f'#include "gen/selected_op_variants.h"\nstatic_assert({keeps} != {drops:d});')
    run_ok("g++", "-Imade", *FLAGS, "-fsyntax-only", "a.cpp")
