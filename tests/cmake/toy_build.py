"""A build of the toy runtime in runtime_project/, or of one of the apps around it."""

import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from cmake_support import INCLUDES
from support import run_ok, write

HERE = Path(__file__).parent
INT, FLOAT, DOUBLE = "3", "6", "7"
QUANTIZED, PAD, TWICE = "quantized_decomposed::add.out", "cortex_m::pad.out", "my::twice.out"
CORTEX_M = {
    "CMAKE_SYSTEM_NAME": "Generic",
    "CMAKE_C_COMPILER": "arm-none-eabi-gcc",
    "CMAKE_CXX_COMPILER": "arm-none-eabi-g++",
    "CMAKE_CXX_FLAGS": "-Os -mcpu=cortex-m7 -fno-exceptions -Wno-psabi --specs=rdimon.specs",
    "CMAKE_TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
    "EXECUTORCH_BUILD_CORTEX_M": "ON",
}
REGISTRATION = """
#include <executorch/extension/kernel_util/make_boxed_from_unboxed_functor.h>
#include <executorch/kernels/portable/cpu/util/toy.h>
static Tensor& same(Context&, const Tensor&, Tensor& out) { return out; }
EXECUTORCH_LIBRARY(mine, "same.out", same);
"""


class Build:
    """Configured from the directory above its sources, as a user would."""

    def __init__(self, root, module_dir):
        self.root, self.binary = root, root / "my build"
        self.module_dir = module_dir
        shutil.copytree(HERE / "runtime_project", root / "executorch")
        shutil.copytree(HERE / "app_project", root / "my app")
        shutil.copytree(HERE / "later_project", root / "later")

    def try_to_configure(self, source, generator="Ninja", **variables):
        variables = {"PYTHON_EXECUTABLE": sys.executable, "INCLUDES": INCLUDES, **variables}
        if source != "my app":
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
        self.log = log = run_ok("cmake", "--build", self.binary, "-j2", "--target", target)
        time.sleep(0.02)  # So that the next edit is later than the outputs on a coarse clock.
        return sorted(re.findall(r"Building CXX .*_kernels\.dir/.*?(\w+)\.cpp\.o", log))

    def rebuild(self, target="executor_runner"):
        """Builds, and once more if selbuild asks for that."""
        try:
            return self.build(target)
        except AssertionError as failure:
            assert "build again" in " ".join(str(failure).split())  # noqa: PT017
            return self.build(target)

    def run(self, *arguments, program="executor_runner"):
        return run_ok(self.binary / program, *arguments).split()

    def append(self, commands, project="my app"):
        lists = self.root / project / "CMakeLists.txt"
        write(lists, f"{lists.read_text()}{commands}\n")

    def add_to_app(self, code, place, compiler=("g++",)):
        """In a source, a header that one includes, or an archive that is linked whole."""
        if place == "source":
            write("my app/extra.cpp", code)
        elif place == "header":
            write("my app/include/more.h", code)
            write("my app/extra.cpp", '#include "more.h"\n')
            self.append("target_include_directories(app PRIVATE include)")
        else:
            includes = (f"-isystem{folder}" for folder in INCLUDES.split(";"))
            flags = (
                "-O2",
                "-std=c++17",
                "-DC10_USING_CUSTOM_GENERATED_MACROS",
                "-DET_LOG_ENABLED=0",
            )
            run_ok(*compiler, *flags, *includes, f"-I{self.root}", "-c", write("more.cpp", code))
            run_ok("llvm-ar", "rc", "libmore.a", "more.o")
            whole = f'-Wl,--whole-archive "{self.root}/libmore.a" -Wl,--no-whole-archive'
            self.append(f"target_link_libraries(app PRIVATE {whole} portable_kernels)")

    def lock(self):
        return json.loads((self.binary / "selbuild/selbuild.lock").read_text())
