"""Apply.cmake and selbuild_apply, on the toy runtime in runtime_project/ and the app around it."""

import hashlib
import os
import re
import shutil
import time
from pathlib import Path

import pytest
from cmake_support import DELEGATED, model, under_each_generator
from support import run_ok, write
from toy_build import CORTEX_M, DOUBLE, FLOAT, INT, PAD, QUANTIZED, REGISTRATION, TWICE

NEG = "kernels/portable/cpu/op_neg.cpp"


@under_each_generator
def test_one_option_selects_everything_and_a_new_model_compiles_little(build, cli, generator):
    first = model({QUANTIZED: "Char"}, neg_out="Int", relu_out="Float", sym_numel="default")
    write("models/epoch=3 10:30.yaml", first)
    options = {
        "EXECUTORCH_BUILD_KERNELS_OPTIMIZED": "ON",
        "EXECUTORCH_BUILD_KERNELS_QUANTIZED": "ON",
    }
    log = build.configure("executorch", generator, **options)
    assert "optimized_native_cpu_ops_lib registers 2 of 5 operators" in log
    assert "portable_kernels compiles 1 of 5 files" in log
    assert build.build() == ["op_add", "op_neg", "op_relu"]
    *registered, slots = build.run()
    assert sorted(registered) == ["aten::neg.out", "aten::relu.out", "aten::sym_numel", QUANTIZED]
    assert slots == "slots=2000"
    assert build.run("aten::neg.out", INT) == ["fast:4"]
    assert build.run("aten::neg.out", FLOAT) == build.run("aten::relu.out", INT) == ["abort"]
    assert sorted(build.lock()["libraries"]) == ["optimized", "portable", "quantized"]
    runner = build.binary / "executor_runner"
    assert f"selbuild-lock/{build.lock()['digest']}".encode() in runner.read_bytes()
    assert build.build() == []

    # sign.out calls the kernel of abs.out, which no model names.
    second = write("second.yaml", model(relu_out="Double", sign_out="Double"))
    assert cli("check", "models", "--against", build.binary / "selbuild").code == 0
    assert cli("check", second, "--against", build.binary / "selbuild").code == 1
    second = second.rename("models/second.yaml")
    assert build.build() == ["op_abs", "op_relu", "op_sign"]
    assert build.run("aten::relu.out", DOUBLE) == ["relu:8"]
    assert build.run("aten::sign.out", DOUBLE) == ["abs.out:8"]

    write("models/epoch=3 10:30.yaml", model(relu_out="Float"))
    second.unlink()
    build.build()
    assert build.run() == ["aten::relu.out", "slots=2000"]


def test_one_call_selects_the_apps_own_kernels(build):
    write("my app/models/a.yaml", model({TWICE: "Float"}, abs_out="Int", tanh_out="Double"))
    build.configure("my app", EXECUTORCH_BUILD_KERNELS_QUANTIZED="ON")
    assert build.build("app") == ["op_abs", "op_tanh", "twice"]
    assert sorted(build.run(program="app")) == [
        "aten::abs.out",
        "aten::tanh.out",
        TWICE,
        "slots=2000",
    ]
    assert build.run(TWICE, FLOAT, program="app") == ["twice:4"]
    # Unoptimised, both call one copy of an inline function, which has the table of one of them.
    assert build.run("aten::abs.out", INT, program="app") == ["abs.out:4"]
    assert build.run("aten::tanh.out", DOUBLE, program="app") == ["tanh.out:8"]
    assert sorted(build.lock()["libraries"]) == ["my", "portable"]

    # The app comes to call a kernel itself, and to register another.
    write(
        "my app/extra.cpp",
        """
        #include <executorch/extension/kernel_util/make_boxed_from_unboxed_functor.h>
        #include <executorch/kernels/portable/cpu/util/toy.h>
        namespace torch::executor::native { Tensor& relu_out(Context&, const Tensor&, Tensor&); }
        EXECUTORCH_LIBRARY(mine, "rectify.out", torch::executor::native::relu_out);
        """,
    )
    assert "op_relu" in build.build("app")
    assert build.run("mine::rectify.out", "4", program="app") == ["relu:8"]


@pytest.mark.parametrize(
    ("source", "needs", "options", "advice"),
    [
        ("executorch", QUANTIZED, {}, "-DEXECUTORCH_BUILD_KERNELS_QUANTIZED=ON"),
        ("executorch", PAD, {}, "-DEXECUTORCH_BUILD_CORTEX_M=ON"),
        ("executorch", TWICE, {}, "link the library that has it"),
        ("my app", PAD, {"EXECUTORCH_BUILD_CORTEX_M": "ON"}, "link cortex_m_ops_lib into app"),
    ],
)
def test_a_library_that_the_build_lacks_stops_it(build, source, needs, options, advice):
    for directory in ("models", "my app/models"):
        write(f"{directory}/needy.yaml", model({needs: "Char"}))
    log = build.refusal(source, **options)
    assert re.search(rf"needy\.yaml.*{needs}.*{advice}", log)
    assert not (build.binary / "selbuild/selbuild.lock").exists()


def test_a_backend_that_the_build_lacks_stops_it(build):
    write("models/a.yaml", DELEGATED)
    assert "-DEXECUTORCH_BUILD_XNNPACK=ON" in build.refusal("executorch")
    build.configure("executorch", SELBUILD_OPTIONS="--links=XnnpackBackend")
    assert build.lock()["backends"] == ["XnnpackBackend"]
    assert "dropped" not in build.lock()


def test_a_release_without_prim_selection_keeps_them_and_says_so(build):
    write("models/a.yaml", model(relu_out="Float"))
    prims = Path("executorch/kernels/prim_ops/register_prim_ops.cpp")
    write(prims, re.sub(r"#(if|endif).*\n", "", prims.read_text()))
    log = build.configure("executorch", SELBUILD_COMPILE_ALL="ON")
    assert "this release cannot select prim operators" in log
    assert build.lock()["prim_operators"] is None
    assert "portable_kernels compiles 5 of 5 files" in log


def test_a_project_file_gives_the_inputs(build, cli):
    write("assets/a.yaml", model(relu_out="Float"))
    write("assets/old.yaml", model(abs_out="Float"))
    project = {"inputs": ["assets"], "exclude": ["assets/old.yaml"], "output": "gen"}
    write("selbuild.yaml", project | {"kernels": ["portable"]})
    assert "registers 1 of 5" in build.configure("executorch", SELBUILD_INPUTS=None)
    assert cli("check", "--against", build.binary / "selbuild").code == 0
    assert not Path("gen").exists()
    time.sleep(0.02)
    write("selbuild.yaml", {"inputs": ["assets"]})
    assert "registers 2 of 5" in run_ok("ninja", "-C", build.binary, "build.ninja")


def test_a_library_that_cannot_be_read_yet_keeps_its_sources_and_every_dtype(build):
    write("my app/models/a.yaml", model({TWICE: "Float"}, relu_out="Float"))
    lists = Path("my app/CMakeLists.txt")
    text = lists.read_text().replace("SOURCE_DIR}/my_ops.yaml", "BINARY_DIR}/made.yaml")
    write(lists, text + "target_sources(portable_kernels INTERFACE ${EXECUTORCH_ROOT}/" + NEG + ")")
    log = build.configure("my app")
    assert "warning[unread-library]" in log
    assert "every kernel source of my_ops is compiled" in log
    # One that is also handed to other targets stays, too.
    assert "portable_kernels compiles 3 of 6 files" in log
    assert "dtypes" not in build.lock()


def test_a_call_that_comes_too_late_is_refused(build):
    write("my app/models/a.yaml", model(relu_out="Float"))
    lists, call = Path("my app/CMakeLists.txt"), "selbuild_apply(INPUTS models)\n"
    write(lists, lists.read_text().replace(call, "") + call)
    assert "call selbuild_apply before" in build.refusal("my app")


ARM64 = {
    "CMAKE_SYSTEM_NAME": "Linux",
    "CMAKE_C_COMPILER": "aarch64-linux-gnu-gcc",
    "CMAKE_CXX_COMPILER": "aarch64-linux-gnu-g++",
    "CMAKE_CXX_FLAGS": "-Os -static",
}


def test_it_cross_compiles_for_arm64(build):
    write("models/a.yaml", model(relu_out="Float"))
    build.configure("executorch", **ARM64)
    build.build()
    runner = ["qemu-aarch64", build.binary / "executor_runner", "aten::relu.out"]
    assert [run_ok(*runner, dtype) for dtype in (FLOAT, INT)] == ["relu:4\n", "abort\n"]


def test_a_cortex_m_operator_leaves_dtypes_selected(build):
    write("models/a.yaml", model({PAD: "Char"}, sign_out="Float", relu_out="Float"))
    build.configure("executorch", "Unix Makefiles", **CORTEX_M)
    assert build.build() == ["op_abs", "op_pad", "op_relu", "op_sign"]
    image = (build.binary / "executor_runner").read_bytes()
    assert PAD.encode() in image
    assert b"aten::neg.out" not in image
    assert build.lock()["has_mve"] is False
    assert build.lock()["dtypes"]["labels"]["neg.out"] == ["Char", "Float"]


@under_each_generator
def test_an_older_model_and_a_new_match_of_a_glob_are_noticed(build, generator):
    def selected():
        build.rebuild("selbuild_check") if generator != "Ninja" else build.build("selbuild_check")
        return sorted(build.lock()["selector"]["operators"])

    write("selbuild.yaml", {"inputs": ["models/*.yaml"]})
    older = write("older.yaml", model(tanh_out="Float"))
    os.utime(older, (1e9, 1e9))
    write("models/a.yaml", model(relu_out="Float"))
    build.configure("executorch", generator, SELBUILD_INPUTS=None)
    assert selected() == ["aten::relu.out"]
    shutil.copy2(older, "models/a.yaml")
    assert selected() == ["aten::tanh.out"]
    write("models/b.yaml", model(neg_out="Float"))
    assert selected() == ["aten::neg.out", "aten::tanh.out"]


def test_a_model_is_watched_where_no_link_to_it_can_be_made(build):
    path = write("models/modèle (1).yaml", model(relu_out="Float"))
    name = hashlib.md5(bytes(path.absolute())).hexdigest()
    write(build.binary / "CMakeFiles/selbuild.links" / name / "in the way", "")
    build.configure("executorch")
    write(path, model(relu_out="Float", neg_out="Int"))
    assert "registers 2 of 5" in run_ok("ninja", "-C", build.binary, "build.ninja")


def test_a_library_that_is_named_and_not_made_is_missing(build):
    write("models/a.yaml", model(relu_out="Float"))
    off = {"EXECUTORCH_BUILD_EXECUTOR_RUNNER": "OFF", "EXECUTORCH_BUILD_PORTABLE_OPS": "OFF"}
    log = build.refusal("executorch", EXECUTORCH_BUILD_KERNELS_QUANTIZED="ON", **off)
    assert re.search("library-missing.*-DEXECUTORCH_BUILD_PORTABLE_OPS=ON", log)


CALL = """
#include <executorch/kernels/portable/cpu/util/toy.h>
namespace torch::executor::native { Tensor& relu_out(Context&, const Tensor&, Tensor&); }
Tensor& rectify(Context& c, Tensor& x) { return torch::executor::native::relu_out(c, x, x); }
"""


@pytest.mark.parametrize("place", ["header", "archive"])
def test_a_kernel_that_is_called_from_out_of_the_sources_keeps_every_dtype(build, place):
    write("my app/models/a.yaml", model(relu_out="Float"))
    build.add_to_app(CALL, place)
    build.configure("my app")
    build.build("app")
    assert build.run("aten::relu.out", INT, program="app") == ["relu:4"]


def test_a_precompiled_header_costs_no_saving(build):
    write("my app/models/a.yaml", model({TWICE: "Float"}))
    header = "executorch/kernels/portable/cpu/util/toy.h"
    build.append(f"target_precompile_headers(my_kernels PRIVATE <{header}>)")
    twice = Path("my app/twice.cpp")  # It relies on that header.
    write(twice, twice.read_text().replace(f"#include <{header}>", ""))
    write("my app/models/trace.log", 'selbuild-trace/1 dtype=Float label="twice"\n')
    log = build.configure("my app", CMAKE_CXX_COMPILER="clang++")
    assert "my_kernels compiles 1 of 2 files, 1 of them for fewer dtypes" in log
    build.build("app")
    assert build.run(TWICE, FLOAT, program="app") == ["twice:4"]
    assert build.run(TWICE, INT, program="app") == ["abort"]


def test_a_helper_and_blas_are_compiled_only_for_a_kernel_that_uses_them(build):
    cpu = Path("executorch/kernels/portable/cpu")
    write(
        cpu / "util/product.cpp", 'extern "C" int sgemm_();\nint product() { return sgemm_(); }\n'
    )
    header = "int product();\ninline int scaled(int by = {}) { return by * product(); }\n"
    write(cpu / "util/product.h", header)
    use = '#include "util/product.h"\nstatic int x = scaled();\n'
    write(cpu / "op_neg.cpp", (cpu / "op_neg.cpp").read_text() + use)
    write("executorch/kernels/third-party/single.c", "int sgemm_(void) { return 1; }\n")
    blas = "add_library(eigen_blas third-party/single.c)\n"
    blas += "target_link_libraries(portable_kernels PUBLIC eigen_blas)"
    build.append(blas, "executorch/kernels")
    write("models/a.yaml", model(relu_out="Float"))
    build.configure("executorch")
    assert build.build() == ["op_relu"]
    assert "single.c" not in build.log
    write("models/b.yaml", model(neg_out="Float"))
    assert build.build() == ["op_neg", "product"]
    assert "single.c" in build.log


def test_a_stock_kernel_that_registers_itself_is_compiled_only_if_it_is_selected(build):
    for name in ("sdpa", "moe"):
        source = REGISTRATION.replace('mine, "same', f'llama, "{name}')
        write(f"executorch/extension/llm/custom_ops/op_{name}.cpp", source)
    commands = """
        file(GLOB sources extension/llm/custom_ops/*.cpp)
        add_library(custom_ops ${sources})
        target_link_libraries(custom_ops PRIVATE executorch_core)
        link_whole(custom_ops)
        target_link_libraries(executor_runner PRIVATE custom_ops)
    """
    build.append(commands, "executorch")
    write("models/a.yaml", model({"llama::sdpa.out": "Float"}))
    build.configure("executorch")
    build.build()
    assert build.run()[:-1] == ["llama::sdpa.out"]
