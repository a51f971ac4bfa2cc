"""Apply.cmake and selbuild_apply, on the toy runtime in runtime_project/ and the app around it."""

import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from cmake_support import DELEGATED, FP16, INCLUDES, XNNPACK_APP, model, under_each_generator
from support import run_ok, write

HERE = Path(__file__).parent
INT, FLOAT, DOUBLE = "3", "6", "7"
QUANTIZED, PAD, TWICE = "quantized_decomposed::add.out", "cortex_m::pad.out", "my::twice.out"
NEG = "kernels/portable/cpu/op_neg.cpp"


class Build:
    """Configured from the directory above its sources, as a user would."""

    def __init__(self, root, module_dir):
        self.root, self.binary = root, root / "my build"
        self.module_dir = module_dir
        shutil.copytree(HERE / "runtime_project", root / "executorch")
        shutil.copytree(HERE / "app_project", root / "my app")

    def try_to_configure(self, source, generator="Ninja", **variables):
        variables = {"PYTHON_EXECUTABLE": sys.executable, "INCLUDES": INCLUDES, **variables}
        if source == "executorch":
            apply = f"{self.module_dir}/Apply.cmake"
            variables = {"CMAKE_PROJECT_INCLUDE": apply, "SELBUILD_INPUTS": "models", **variables}
        else:
            variables |= {
                "selbuild_DIR": self.module_dir,
                "EXECUTORCH_ROOT": self.root / "executorch",
            }
        command = ["cmake", "-Werror=dev", "-S", source, "-B", self.binary, "-G", generator]
        command += (f"-D{name}={value}" for name, value in variables.items() if value is not None)
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True)
        return done.returncode, " ".join((done.stdout + done.stderr).split())

    def configure(self, *arguments, **variables):
        code, log = self.try_to_configure(*arguments, **variables)
        assert code == 0, log
        return log

    def refusal(self, *arguments, **variables):
        code, log = self.try_to_configure(*arguments, **variables)
        assert code == 1, log
        return log

    def build(self, target="executor_runner"):
        """The names of the kernel sources that were compiled."""
        log = run_ok("cmake", "--build", self.binary, "-j2", "--target", target)
        time.sleep(0.02)  # So that the next edit is later than the outputs on a coarse clock.
        return sorted(re.findall(r"Building CXX .*_kernels\.dir/.*?(\w+)\.cpp\.o", log))

    def run(self, *arguments, program="executor_runner"):
        return run_ok(self.binary / program, *arguments).split()

    def lock(self):
        return json.loads((self.binary / "selbuild/selbuild.lock").read_text())


@pytest.fixture
def build(tmp_path, cli):
    return Build(tmp_path, cli("cmake-dir").out.rstrip("\n"))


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
    assert slots == "slots=4"
    assert build.run("aten::neg.out", INT) == ["fast:4"]
    assert build.run("aten::neg.out", FLOAT) == build.run("aten::relu.out", INT) == ["abort"]
    assert sorted(build.lock()["libraries"]) == ["optimized", "portable", "quantized"]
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
    assert build.run() == ["aten::relu.out", "slots=1"]


def test_one_call_selects_the_apps_own_kernels(build):
    write("my app/models/a.yaml", model({TWICE: "Float"}, abs_out="Int", tanh_out="Double"))
    build.configure("my app", EXECUTORCH_BUILD_KERNELS_QUANTIZED="ON")
    assert build.build("app") == ["op_abs", "op_tanh", "twice"]
    assert sorted(build.run(program="app")) == ["aten::abs.out", "aten::tanh.out", TWICE, "slots=3"]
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
    with pytest.raises(AssertionError, match="build again"):
        build.build("app")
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


def test_xnnpack_is_found_and_selected(build):
    write("my app/models/a.yaml", DELEGATED)
    lists, link = Path("my app/CMakeLists.txt"), "target_link_libraries(delegating PRIVATE my_ops)"
    write(lists, lists.read_text() + XNNPACK_APP + link)
    assert "XNNPACK is selected in delegating" in build.configure("my app")
    assert build.lock()["backends"] == ["XnnpackBackend"]
    build.build("delegating")
    assert build.run(program="delegating") == ["42"]
    assert FP16 not in (build.binary / "delegating").read_bytes()


def test_a_release_without_prim_selection_keeps_them_and_says_so(build):
    write("models/a.yaml", model(relu_out="Float"))
    prims = Path("executorch/kernels/prim_ops/register_prim_ops.cpp")
    write(prims, re.sub(r"#(if|endif).*\n", "", prims.read_text()))
    log = build.configure("executorch", SELBUILD_COMPILE_ALL="ON")
    assert "this release cannot select prim operators" in log
    assert "the registry gets 3 slots" in log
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
CORTEX_M = {
    "CMAKE_SYSTEM_NAME": "Generic",
    "CMAKE_C_COMPILER": "arm-none-eabi-gcc",
    "CMAKE_CXX_COMPILER": "arm-none-eabi-g++",
    "CMAKE_CXX_FLAGS": "-Os -mcpu=cortex-m7 -fno-exceptions -Wno-psabi --specs=rdimon.specs",
    "CMAKE_TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
    "EXECUTORCH_BUILD_CORTEX_M": "ON",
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
    assert build.lock()["dtypes"]["labels"]["neg.out"] == ["Char", "Float"]
