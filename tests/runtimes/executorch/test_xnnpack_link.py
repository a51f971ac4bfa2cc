"""The emitted stubs and options under each linker, on C of our own that has XNNPACK's shape."""

import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest
from executorch_cpp import CPP
from support import ROOT, run_ok, write
from xnnpack_rules import dropped_functions

from selbuild.executorch.backends.xnnpack.backend import BACKEND, stubbed_in

SOURCES = CPP / "xnnpack"
DROPPED = dropped_functions({"Softmax(fp32) -> fp32"})
SECTIONS = ("-O2", "-fPIC", "-ffunction-sections", "-fdata-sections")
STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Wmissing-declarations", "-Werror")
OPTIONS = "-Wl,@xnnpack/link.rsp"
TOOLCHAINS = [("gcc", "bfd"), ("clang", "bfd"), ("gcc", "lld"), ("clang", "lld")]
# Other targets borrow the host's headers. They are linked and inspected, but cannot be run.
HOST_HEADERS = (
    *("-isystem", "/usr/include"),
    *("-isystem", f"/usr/include/{sysconfig.get_config_var('MULTIARCH')}"),
    "-U__nonnull",
)
MACHINE = sysconfig.get_config_var("MULTIARCH").split("-")[0]


@pytest.fixture(autouse=True)
def emitted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    emit(DROPPED)


def emit(dropped):
    for name, text in BACKEND.files(dropped, None).items():
        write(name, text)


def compile_library(compiler, *flags):
    run_ok(compiler, *SECTIONS, *flags, "-c", SOURCES / "operators.c", SOURCES / "subgraph.c")
    run_ok("llvm-ar", "rc", "libXNNPACK.a", "operators.o", "subgraph.o")


def holds_fp16(binary):
    return b"fp16 microkernels" in Path(binary).read_bytes()


def assert_aborts(name, *command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (-signal.SIGABRT, "")
    assert done.stderr == f"selbuild: XNNPACK function {name} was dropped from this build\n"


def assert_selected(app, library=None):
    assert not holds_fp16(library or app)
    assert run_ok(app) == "42\n"
    assert_aborts("xnn_create_softmax_nc_f16", app, "half")


@pytest.mark.parametrize(("compiler", "linker"), TOOLCHAINS)
def test_programs_and_shared_libraries_lose_what_is_dropped(compiler, linker):
    compile_library(compiler)
    run_ok(compiler, *SECTIONS, *STRICT, "-c", "xnnpack/stubs.c")
    link = (compiler, "-fPIC", f"-fuse-ld={linker}", "-Wl,--fatal-warnings", SOURCES / "app.c")
    run_ok(*link, "libXNNPACK.a", "-Wl,--gc-sections", "-o", "full")
    assert holds_fp16("full")

    run_ok(*link, "libXNNPACK.a", "stubs.o", OPTIONS, "-o", "app")
    assert_selected("./app")
    assert b"softmax_nc_qu8" not in Path("app").read_bytes(), "an unused stub is left"

    run_ok(*link, "libXNNPACK.a", "stubs.o", OPTIONS, "-shared", "-o", "libapp.so")
    run_ok(compiler, "./libapp.so", "-o", "launcher")
    assert_selected("./launcher", "libapp.so")


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_the_files_do_nothing_when_nothing_is_dropped(linker):
    emit(())
    compile_library("gcc")
    sources = (SOURCES / "app.c", "xnnpack/stubs.c", "libXNNPACK.a")
    run_ok("gcc", *STRICT, f"-fuse-ld={linker}", *sources, OPTIONS, "-o", "app")
    assert run_ok("./app", "half") == f"{ord('p')}\n"


def test_android_gets_the_name_in_its_crash_report():
    target = (f"--target={MACHINE}-linux-android24", *HOST_HEADERS)
    compile_library("clang", *target)
    sources = (SOURCES / "app.c", "xnnpack/stubs.c", "libXNNPACK.a")
    link = ("-fuse-ld=lld", "-shared", "-nostdlib", OPTIONS)
    run_ok("clang", *target, *SECTIONS, *sources, *link, "-o", "libapp.so")
    assert not holds_fp16("libapp.so")
    assert "U android_set_abort_message" in run_ok("llvm-nm", "-D", "libapp.so")


def test_apples_linker_prefers_the_stubs_to_weak_functions():
    target = (f"--target={MACHINE}-apple-macos11", *HOST_HEADERS)
    compile_library("clang", *target, "-Werror", "-include", "xnnpack/weak.h")
    link = ("clang", *target, "-fuse-ld=lld", "-nostdlib", "-mlinker-version=609")
    link += ("-Wl,-undefined,dynamic_lookup,-dead_strip", SOURCES / "app.c", "libXNNPACK.a")
    run_ok(*link, "-o", "full")
    assert holds_fp16("full"), "without the stubs, a weak function must still be linked"

    run_ok(*link, "xnnpack/stubs.c", "-o", "app")
    assert not holds_fp16("app")
    assert "xnn_create_softmax_nc_f16" in stubbed_in(Path("app").read_bytes())
    assert "_xnn_create_softmax_nc_f32" in run_ok("llvm-nm", "--defined-only", "app")


def configure(body, *options):
    lines = ("cmake_minimum_required(VERSION 3.21)", "project(app C)", body)
    write("source/CMakeLists.txt", "\n".join(lines))
    Path("out, dir").mkdir()
    Path("xnnpack").rename("out, dir/xnnpack")
    module = ROOT / "selbuild/cmake/Xnnpack.cmake"
    variables = (f"-DCMAKE_PROJECT_INCLUDE={module}", f"-DOUT={Path('out, dir').resolve()}")
    return run_ok("cmake", "-Ssource", "-Bbuild", "-GNinja", *variables, f"-DC={SOURCES}", *options)


@pytest.mark.parametrize(
    ("kind", "attached", "holder"),
    [
        ("STATIC", "app", "app"),
        ("STATIC", "xnnpack_backend", "app"),
        ("SHARED", "app", "libxnnpack_backend.so"),
    ],
)
def test_cmake_applies_them_where_xnnpack_is_linked(kind, attached, holder):
    configure(f"""
        add_executable(app)
        add_library(xnnpack_backend {kind} ${{C}}/app.c)
        file(TOUCH ${{CMAKE_BINARY_DIR}}/empty.c)
        target_sources(app PRIVATE ${{CMAKE_BINARY_DIR}}/empty.c)
        target_link_libraries(xnnpack_backend PRIVATE XNNPACK)
        target_link_libraries(app xnnpack_backend)
        selbuild_link_xnnpack({attached} "${{OUT}}")
        add_subdirectory(${{C}} later)
    """)
    run_ok("cmake", "--build", "build")
    assert_selected("build/app", f"build/{holder}")

    for name, text in BACKEND.files((), None).items():
        write(f"out, dir/{name}", text)
    run_ok("cmake", "--build", "build")
    assert holds_fp16(f"build/{holder}")


def test_cmake_makes_the_functions_weak_for_apple():
    flags = " ".join((f"--target={MACHINE}-apple-macos11", *HOST_HEADERS))
    configure(
        """
        add_subdirectory(${C} xnnpack)
        add_executable(app ${C}/app.c)
        target_link_libraries(app PRIVATE XNNPACK)
        selbuild_link_xnnpack(app "${OUT}")
        """,
        *("-DCMAKE_SYSTEM_NAME=Darwin", "-DCMAKE_C_COMPILER=clang", f"-DCMAKE_C_FLAGS={flags}"),
        "-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld -nostdlib -mlinker-version=609"
        " -Wl,-undefined,dynamic_lookup",
    )
    run_ok("cmake", "--build", "build")
    assert not holds_fp16("build/app")
    assert b"was dropped from this build" in Path("build/app").read_bytes()
