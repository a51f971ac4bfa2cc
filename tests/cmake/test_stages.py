"""Libraries that carry their selection, the builds that link them, and the check of a link."""

import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import yaml
from cmake_support import DELEGATED, FP16, model
from support import run_ok, write
from toy_build import FLOAT, INT

SOFTMAX, HALF, ADD = ("node", "0", "0"), ("node", "0", "1"), ("node", "1", "0")
XNNPACK = {"EXECUTORCH_BUILD_XNNPACK": "ON"}


def assert_dropped(name, *command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == -signal.SIGABRT
    assert done.stderr == f"selbuild: XNNPACK function {name} was dropped from this build\n"


@pytest.mark.parametrize("flags", ["", "-O2 -flto"])
def test_xnnpack_is_cut_as_it_is_compiled(build, cli, flags):
    path = write("models/a.yaml", DELEGATED)
    half = write("half.yaml", DELEGATED.replace("fp32", "fp16"))
    build.configure("executorch", CMAKE_C_FLAGS=flags, CMAKE_CXX_FLAGS=flags, **XNNPACK)
    build.build()
    runner = build.binary / "executor_runner"
    assert re.search(r"selbuild: executor_runner has [\d,]+ bytes", build.log)
    assert "f32-softmax.c" in build.log
    assert "f16-softmax.c" not in build.log
    assert FP16 not in runner.read_bytes()
    assert build.run(*SOFTMAX) == ["42"]
    assert_dropped("xnn_create_softmax_nc_f16", runner, *HALF)
    assert_dropped("defineAddNode", runner, *ADD)
    run_ok("strip", runner, "-o", "stripped")
    assert "xnn_create_softmax_nc_f16" in cli("check", half, "--against", "stripped").out

    shutil.copy(half, path)
    build.build()
    assert build.run(*HALF) == ["16"]


def test_an_app_that_calls_xnnpack_leaves_it_whole(build):
    write("my app/models/a.yaml", DELEGATED)
    write("my app/extra.cpp", 'extern "C" int xnn_create_softmax_nc_f16();\n')
    build.append("target_link_libraries(app PRIVATE xnnpack_backend)")
    assert "left whole, since extra.cpp calls XNNPACK" in build.configure("my app", **XNNPACK)
    assert "dropped" not in build.lock()


def test_so_does_a_prebuilt_library_that_calls_it(build):
    write("my app/models/a.yaml", DELEGATED)
    call = "int xnn_create_softmax_nc_f16(); int f() { return xnn_create_softmax_nc_f16(); }"
    run_ok("gcc", "-c", write("vendor.c", call))
    run_ok("ar", "rcs", "my app/libvendor.a", "vendor.o")
    build.append(
        "target_link_libraries(app PRIVATE xnnpack_backend ${PROJECT_SOURCE_DIR}/libvendor.a)"
    )
    assert "left whole, since libvendor.a calls XNNPACK" in build.configure("my app", **XNNPACK)


def test_a_second_stage_finds_the_lock_and_checks_against_it(build, cli):
    both = yaml.safe_load(DELEGATED) | model(relu_out="v1/6;0|6;0|6;0")
    both["debug_info"].append("selbuild/1 call aten::relu.out Float(0) Float(0) Float(0)")
    write("models/a.yaml", both)
    first = {"CMAKE_INSTALL_PREFIX": build.root / "sdk", "CMAKE_INSTALL_LIBDIR": "lib"}
    first |= {"EXECUTORCH_BUILD_EXECUTOR_RUNNER": "OFF", "SELBUILD_LOCK": "releases/1.0.lock"}
    build.configure("executorch", **first, **XNNPACK)
    build.build("install")
    installed = Path("sdk/lib/selbuild.lock")
    assert installed.read_text() == Path("releases/1.0.lock").read_text()
    shutil.rmtree(build.binary)

    # Without selbuild, and without even dead-code stripping.
    later = {"LIBRARIES": build.root / "sdk/lib"}
    build.configure("later", CMAKE_PROJECT_INCLUDE=None, **later)
    build.build("app")
    app = build.binary / "app"
    assert FP16 not in app.read_bytes()
    assert build.run(*SOFTMAX, program="app") == ["42"]
    assert build.run("aten::relu.out", FLOAT, program="app") == ["relu:4"]
    assert build.run("aten::relu.out", INT, program="app") == ["abort"]

    build.configure("later", **later)
    build.build("app")
    assert "with 1 kernel and 1 backend" in build.log
    other = write("other.yaml", model(relu_out="Int"))
    assert "dtype-missing" in cli("check", other, "--against", app, "--against", installed).out

    # As an embedded model does, this holds the backend's name.
    runner = Path("executorch/examples/runner.cpp")
    text = runner.read_text()
    write(runner, text + '[[gnu::used, gnu::retain]] const char id[] = "XnnpackBackend";\n')
    for library, lost in {"portable_ops_lib": "relu.out", "xnnpack_backend": "Backend"}.items():
        build.configure("later", FORGETS=library)
        for _ in range(2):
            with pytest.raises(AssertionError, match=f"{lost} is selected, but lost at the link"):
                build.build("app")

    write(runner, text + "void direct() { relu_out(); }\n")
    assert "--keep aten::relu.out" in build.refusal("later")
    write(runner, text)

    installed.unlink()
    assert "-DSELBUILD_LOCK" in build.refusal("later")
    build.configure("later", SELBUILD_LOCK="releases/1.0.lock")
    shutil.copy(other, "models")
    assert re.search(r"other\.yaml.*dtype-missing", build.refusal("later"))


def test_only_a_lock_is_replaced_by_the_lock(build):
    write("models/a.yaml", model(relu_out="Float"))
    notes = write("notes.txt", "mine\n")
    assert "not a lock" in build.refusal("executorch", SELBUILD_LOCK=notes.name)
    assert notes.read_text() == "mine\n"


def test_a_link_keeps_its_status_and_is_not_failed_for_what_cannot_be_read(cli):
    needs = write("needs.yaml", model(relu_out="Float"))
    main = write("main.c", "int main() { return 0; }\n")
    assert cli("cmake-link", needs, "0", "--", "gcc", "absent.c", "-o", "app").code == 1
    done = cli("cmake-link", needs, "0", "--", "gcc", "-S", main, "-o", "app")
    assert (done.code, "app is not checked" in done.out) == (0, True)
