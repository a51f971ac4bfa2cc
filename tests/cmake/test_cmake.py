"""The CMake module, under real CMake, on the C++ in attach_project/."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml
from checkout import make_checkout
from cmake_support import DELEGATED, FP16, INCLUDES, XNNPACK_APP, model, under_each_generator
from support import FIXTURES, ROOT, operator, package_dir, run_ok, write

from selbuild.executorch.dtypes.header import compile_flags

SELECTING, COMPILING, BINDING = "Selecting operators", "Building CXX", "Generating bindings"


class Project:
    def __init__(self, root, module_dir):
        self.source, self.binary = root / "my app", root / "my build"
        self.module_dir = module_dir
        shutil.copytree(ROOT / "tests/cmake/attach_project", self.source)

    def command(self, generator, **variables):
        variables = {
            "selbuild_DIR": self.module_dir,
            "PYTHON_EXECUTABLE": sys.executable,
            "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
            **variables,
        }
        definitions = (f"-D{name}={value}" for name, value in variables.items())
        return [
            "cmake",
            "-Werror=dev",
            "-S",
            self.source,
            "-B",
            self.binary,
            "-G",
            generator,
            *definitions,
        ]

    def configure(self, generator, *select, **variables):
        run_ok(*self.command(generator, SELECT=";".join(select), INCLUDES=INCLUDES, **variables))

    def use(self, commands, languages="NONE"):
        """Replaces the project with one that runs `commands`."""
        start = f"cmake_minimum_required(VERSION 3.21)\nproject(app {languages})\n"
        include = 'include("${selbuild_DIR}/Selbuild.cmake")\n'
        write(self.source / "CMakeLists.txt", start + include + commands + "\n")

    def build(self, *targets):
        """The kinds of step that ran."""
        chosen = ["--target", *targets] if targets else []
        log = run_ok("cmake", "--build", self.binary, "-j2", *chosen)
        time.sleep(0.02)  # So that the next edit is later than the outputs on a coarse clock.
        return {step for step in (SELECTING, COMPILING, BINDING) if step in log}

    def run(self, program):
        return run_ok(self.binary / program).split()

    def operators(self):
        return set(yaml.safe_load((self.binary / "ops/bindings.yaml").read_text())["operators"])


@pytest.fixture
def project(tmp_path, cli):
    return Project(tmp_path, cli("cmake-dir").out.rstrip("\n"))


@under_each_generator
def test_only_a_change_of_selection_recompiles(project, generator):
    first = write(project.source / "first model.yaml", model(add_out="Int"))
    program = Path(shutil.copy(FIXTURES / "models/feed_ranker.pte", project.source))
    project.configure(generator, "INPUTS", first.name, str(program))
    assert project.build() == {SELECTING, COMPILING, BINDING}
    assert project.run("kernels") == ["Int"]
    assert project.run("runtime/runtime") == []
    assert {"aten::add.out", "aten::embedding.out"} <= project.operators()
    assert project.build() == set()

    program.touch()
    assert project.build() == {SELECTING}
    assert project.build() == set()

    write(first, model(add_out="Double", sym_numel="default"))
    assert project.build() == {SELECTING, COMPILING, BINDING}
    assert project.run("kernels") == ["Double"]
    assert project.run("runtime/runtime") == ["sym_numel"]
    assert project.build() == set()


@under_each_generator
def test_models_come_and_go_in_a_directory(project, generator):
    models = project.source / "all models"
    write(models / "a.yaml", model(add_out="Int"))
    project.configure(generator, "INPUTS", "all models/")
    project.build("bindings")

    added = write(models / "new ones" / "b (1).yaml", model(mul_out="Int"))
    assert project.build("bindings") == {SELECTING, BINDING}
    deep = write(added.with_name("c.yaml"), model(sub_out="Int"))
    project.build("bindings")
    write(added, model(div_out="Int"))
    project.build("bindings")
    assert project.operators() == {"aten::add.out", "aten::div.out", "aten::sub.out"}
    assert project.build("bindings") == set()

    deep.unlink()
    project.build("bindings")
    assert project.operators() == {"aten::add.out", "aten::div.out"}
    assert project.build("bindings") == set()


@under_each_generator
def test_a_model_may_have_any_name(project, generator):
    names = ["kws_10:30", "epoch=3-step=100", "#1 costs $5", "50% [a", "modèle|b"]
    operators = ["add", "sub", "mul", "div", "mm"]
    paths = [project.source / "models" / f"{name}.yaml" for name in names]
    for path in paths:
        write(path, model(abs_out="Int"))
    named = write(project.source / "lr=0.1 10:30.yaml", model(abs_out="Int"))
    project.configure(generator, "INPUTS", "models", named.name)
    project.build("bindings")
    assert project.build("bindings") == set()
    for path, name in zip(paths, operators, strict=True):
        write(path, model(**{f"{name}_out": "Int"}))
        project.build("bindings")
        assert f"aten::{name}.out" in project.operators()

    paths[1].unlink()
    project.build("bindings")
    assert "aten::sub.out" not in project.operators()
    assert project.build("bindings") == set()


def test_clang_accepts_a_runtime_without_prim_operators(project):
    write(project.source / "a.yaml", model(add_out="Int"))
    flags = {"CMAKE_CXX_COMPILER": "clang++", "CMAKE_CXX_FLAGS": "-Wall -Werror"}
    project.configure("Ninja", "INPUTS", "a.yaml", **flags)
    project.build("runtime")
    assert project.run("runtime/runtime") == []


@under_each_generator
def test_it_follows_lists_and_arguments_and_recovers(project, generator):
    listed = write(project.source / "lists/a.yaml", model(add_out="Int"))
    write(project.source / "lists/my models.txt", "a.yaml\n")
    write(project.source / "b.yaml", model(mul_out="Int"))
    project.configure(generator, "INPUTS", "@lists/my models.txt", "b.yaml")
    project.build("bindings")
    project.configure(generator, "INPUTS", "@lists/my models.txt")
    project.build("bindings")
    assert project.operators() == {"aten::add.out"}

    write(listed, "operators: [")
    for _ in range(2):
        with pytest.raises(AssertionError, match=r"a\.yaml:\d+:\d+: error"):
            project.build("bindings")
    write(listed, model(sub_out="Int"))
    project.build("bindings")
    assert project.operators() == {"aten::sub.out"}

    header = project.binary / "ops/selected_op_variants.h"
    header.unlink()
    project.build("bindings")
    assert header.exists()
    assert project.build("bindings") == set()


@under_each_generator
def test_an_older_model_is_noticed(project, generator):
    older = write("older.yaml", model(mul_out="Int"))
    os.utime(older, (1e9, 1e9))
    path = write(project.source / "a.yaml", model(add_out="Int"))
    project.configure(generator, "INPUTS", "a.yaml")
    project.build("bindings")
    shutil.copy2(older, path)
    project.build("bindings")
    assert project.operators() == {"aten::mul.out"}
    assert project.build("bindings") == set()


def test_the_checkout_sizes_the_registry_and_the_flags_are_those_of_emit(project, tmp_path):
    write(project.source / "a.yaml", model(add_out="Int"))
    checkout = make_checkout(tmp_path / "executorch")
    select = ("INPUTS", "a.yaml", "KERNELS", "portable", "EXTRA_KERNELS", "10")
    project.configure("Ninja", *select, EXECUTORCH_ROOT=checkout)
    project.build("runtime")
    assert project.run("runtime/runtime") == ["13"]

    entries = json.loads((project.binary / "compile_commands.json").read_text())
    words = {Path(entry["file"]).name: shlex.split(entry["command"]) for entry in entries}
    *flags, include, header = compile_flags(str(project.binary / "ops"))
    assert {*flags, include + header} <= set(words["kernels.cpp"])
    assert include + header not in words["plain.c"] + words["runtime.cpp"]


@under_each_generator
def test_a_model_that_the_build_makes_is_made_first(project, generator):
    write(project.source / "a.yaml", model(add_out="Int"))
    project.use(
        """
        set(made "${CMAKE_CURRENT_BINARY_DIR}/made.yaml")
        add_custom_command(OUTPUT "${made}" DEPENDS a.yaml
          COMMAND "${CMAKE_COMMAND}" -E copy "${CMAKE_CURRENT_SOURCE_DIR}/a.yaml" "${made}")
        selbuild_selected_ops(LIB_NAME ops INPUTS "${made}" OPTIONS --trace)
        """
    )
    project.configure(generator, SELBUILD_EXECUTABLE=f"{sys.executable};-m;selbuild")
    project.build("ops_selection")
    assert "aten::add.out" in (project.binary / "ops/selected_operators.yaml").read_text()
    assert "SELBUILD_TRACE" in (project.binary / "ops/selected_op_variants.h").read_text()


@under_each_generator
def test_pytorch_reads_the_attached_header(project, generator):
    selector = write(project.source / "a.yaml", {"operators": {"aten::relu": operator()}})
    write(
        project.source / "main.cpp",
        """
        #include <ATen/core/op_registration/op_allowlist.h>
        #include <cstdio>
        int main() {
          for (const char* name : {"aten::relu", "aten::tanh"})
            if (c10::impl::op_allowlist_check(name)) std::puts(name);
        }
        """,
    )
    project.use(
        """
        set(CMAKE_CXX_STANDARD 20)
        selbuild_selected_ops(LIB_NAME ops RUNTIME pytorch INPUTS a.yaml)
        add_executable(main main.cpp)
        target_include_directories(main SYSTEM PRIVATE "${TORCH}/include")
        target_link_libraries(main PRIVATE "${TORCH}/lib/libc10.so")
        selbuild_attach(main LIB_NAME ops)
        """,
        "CXX",
    )
    project.configure(generator, TORCH=package_dir("torch"))
    project.build()
    assert project.run("main") == ["aten::relu"]
    selector.touch()
    assert project.build() == {SELECTING}
    write(selector, {"operators": {"aten::tanh": operator()}})
    project.build()
    assert project.run("main") == ["aten::tanh"]


@under_each_generator
def test_xnnpack_follows_the_models(project, generator):
    selector = write(project.source / "a.yaml", DELEGATED)
    project.use(
        SELECT.replace(")", " OPTIONS --release=1.5)")
        + XNNPACK_APP
        + "selbuild_attach(delegating LIB_NAME ops XNNPACK)",
        "C",
    )
    project.configure(generator, CMAKE_C_FLAGS="-O2 -flto")
    project.build()
    assert project.run("delegating") == ["42"]
    assert FP16 not in (project.binary / "delegating").read_bytes()
    write(selector, DELEGATED.replace("fp32", "fp16"))
    project.build()
    assert FP16 in (project.binary / "delegating").read_bytes()


SELECT = "selbuild_selected_ops(LIB_NAME ops INPUTS a.yaml)\n"


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ("selbuild_selected_ops(INPUTS a.yaml)", "LIB_NAME needs a name"),
        ("selbuild_selected_ops(LIB_NAME ops)", "INPUTS needs a model"),
        ("selbuild_selected_ops(LIB_NAME ops MODELS a.pte)", "unknown arguments: MODELS a.pte"),
        (
            "selbuild_selected_ops(LIB_NAME ops ROOT_OPS aten::mm.out)",
            "unknown arguments: ROOT_OPS",
        ),
        ("selbuild_selected_ops(LIB_NAME ops RUNTIME onnx INPUTS a)", "not 'onnx'"),
        ("selbuild_attach(app LIB_NAME ops)", "call selbuild_selected_ops"),
        (SELECT + "selbuild_attach(app LIB_NAME ops)", "'app' is not a target"),
        (
            SELECT + "add_library(app STATIC IMPORTED)\nselbuild_attach(app LIB_NAME ops)",
            "already compiled",
        ),
    ],
)
def test_a_wrong_call_stops_the_configuration(project, commands, message):
    project.use(commands)
    done = subprocess.run(project.command("Ninja"), capture_output=True, text=True)
    assert done.returncode == 1
    assert message in " ".join(done.stderr.split())
