"""Packages and folders: which images make a program, and what each program registers."""

import json
import zipfile

import pytest
from executorch_cpp import CPP, FLAGS, LIBRARIES
from firmware import KERNELS, SOURCE, build, flash, llvm
from support import operator, package_dir, run_ok, write

from selbuild.api.size import binaries_at
from selbuild.executorch.binary.contents import ExecuTorchBinary

LIB = package_dir("executorch") / "lib"
LISTED = {f"aten::{name}.out" for name in ("neg", "cos", "sin", "tanh", "exp")} | {"VulkanBackend"}


def zipped(path, entries):
    with zipfile.ZipFile(path, "w") as package:
        for name, file in entries.items():
            package.write(file, name)
    return path


def check(cli, against, *operators):
    model = write("m.yaml", {"operators": dict.fromkeys(operators, operator())})
    done = cli("check", model, "--against", against, "--aten", "none", "--format", "json")
    assert done.code in (0, 1), done.err
    return json.loads(done.out)["findings"]


def claimed(path):
    """What the one program at `path` registers, and what else it is not said to lack."""
    (binary,) = map(ExecuTorchBinary, binaries_at(path))
    held = {*binary.keys, *binary.backends}
    return held, binary.undecided - held


@pytest.mark.parametrize("compiler", [("g++", "-O2"), ("clang++", "-O0")])
def test_names_in_another_librarys_lists_are_not_registered(cli, tmp_path, compiler):
    flags = ("-shared", "-fPIC", "-s", "-DWITH_TABLE")
    run_ok(*compiler, *flags, CPP / "name_lists.cpp", "-o", "liblists.so")
    for runtime in (LIB / "libexecutorch.so", build("x86-64-shared", "libapp.so")):
        entries = {"lib/x86_64/libruntime.so": runtime, "lib/x86_64/liblists.so": "liblists.so"}
        held, undecided = claimed(zipped(tmp_path / "app.apk", entries))
        assert held
        assert not LISTED & (held | undecided)
    assert [f["code"] for f in check(cli, "app.apk", "aten::neg.out")] == ["operator-missing"]


@pytest.mark.parametrize("flags", [("g++", "-O2"), ("g++", "-Os", "-static"), ("clang++", "-O0")])
def test_nor_are_those_that_lie_beside_real_registrations(tmp_path, flags):
    run_ok(*flags, "-s", "-include", CPP / "name_lists.cpp", SOURCE, "-o", tmp_path / "app")
    held, undecided = claimed(tmp_path / "app")
    assert held == KERNELS | {"DemoBackend"}
    # Without symbols, nothing says which call registers a backend.
    assert undecided <= {"VulkanBackend"}


def test_a_real_kernel_is_found_without_optimisation(tmp_path):
    flags = ("-O0", "-fstack-protector-all", "-s", "-shared", "-fPIC")
    run_ok("g++", *FLAGS, *flags, CPP / "kernels.cpp", *LIBRARIES, "-o", tmp_path / "libk.so")
    assert "demo::cube.out" in claimed(tmp_path / "libk.so")[0]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_and_in_an_executable(tmp_path, compiler):
    main, app = write(tmp_path / "main.cpp", "int main() {}\n"), tmp_path / "app"
    run_ok(compiler, *FLAGS, "-O0", "-s", main, CPP / "kernels.cpp", *LIBRARIES, "-o", app)
    assert "demo::cube.out" in claimed(app)[0]


def test_no_program_of_a_folder_hides_another(tmp_path):
    build("arm64", tmp_path / "top.elf")
    build("arm64", tmp_path / "1.3/app-1.3")
    build("android-arm64", tmp_path / "1.2/libapp.so")
    assert [b.images[0].name for b in binaries_at(tmp_path)] == [
        "top.elf",
        "app-1.3",
        "libapp.so",
    ]


def test_only_what_a_bundle_installs_counts(cli):
    library = build("android-arm64", "libapp.so")
    debug = "BUNDLE-METADATA/com.android.tools.build.debugsymbols/arm64-v8a/libapp.so"
    llvm("objcopy", "--only-keep-debug", library, "libapp.so.dbg")
    entries = {f"{debug}.sym": library, f"{debug}.dbg": "libapp.so.dbg"}
    zipped("app.aab", entries | {"base/lib/arm64-v8a/libapp.so": library})
    assert json.loads(cli("size", "app.aab", "--format", "json").out)["total"] == flash(library)


def test_an_abi_without_executorch_is_said_to_have_no_runtime(cli):
    run_ok("g++", "-shared", "-fPIC", CPP / "name_lists.cpp", "-o", "libother.so")
    runtime = build("android-arm64", "libapp.so")
    zipped("app.apk", {"lib/arm64-v8a/libapp.so": runtime, "lib/x86_64/libother.so": "libother.so"})
    (finding,) = check(cli, "app.apk", "demo::small.out")
    assert "whole-archive" not in finding["fix"]
    assert "runtime" in finding["message"] + finding["fix"]


def test_each_program_of_an_ipa_is_judged_for_itself(cli):
    less, more = build("ios", "less", "-DWITHOUT_LARGE"), build("ios", "more")
    source = write("watch.c", "int main() {}")
    run_ok("clang", "--target=x86_64-apple-macos11", "-fuse-ld=lld", "-nostdlib", source, "-o", "w")
    app = "Payload/A.app"
    entries = {f"{app}/A": less, f"{app}/PlugIns/E.appex/E": more, f"{app}/Watch/W.app/W": "w"}
    zipped("app.ipa", entries)
    assert check(cli, "app.ipa", "demo::small.out") == []
    assert [f["code"] for f in check(cli, "app.ipa", "demo::large.out")] == ["operator-missing"]


OBJECTIVE_C = """
__attribute__((objc_root_class)) @interface Strings
+ (const char*)delegateIdentifier;
@end
#ifdef NAME
@implementation Strings
+ (const char*)delegateIdentifier { return "CoreMLBackend"; }
@end
#else
namespace executorch::runtime {
struct Backend { const char* name; void* implementation; };
int register_backend(const Backend&);
Backend backend{Strings.delegateIdentifier, &backend};
int registered = register_backend(backend);
}
#endif
"""


def test_core_ml_is_seen_in_an_archive_and_objective_c_alone_has_a_size(cli, tmp_path):
    source = write("delegate.mm", OBJECTIVE_C)
    compile = ("clang++", "--target=arm64-apple-ios14", "-std=c++17", "-Os", "-w", "-c", source)
    run_ok(*compile, "-DNAME", "-o", "name.o")
    run_ok(*compile, "-o", "delegate.o")
    llvm("ar", "rcs", "libdelegate.a", "name.o", "delegate.o")
    assert claimed(tmp_path / "libdelegate.a")[0] == {"CoreMLBackend"}
    assert claimed(tmp_path / "name.o")[0] == set()
    run_ok(*compile[:2], "-c", write("bare.s", "bl _elsewhere\nret\n"), "-o", "bare.o")
    for path in ("name.o", "bare.o", "libdelegate.a"):
        assert json.loads(cli("size", path, "--format", "json").out)["total"] > 0


@pytest.mark.parametrize("target", ["cortex-m", "android-arm64"])
def test_a_kernel_that_two_tables_of_one_image_register_is_a_clash(cli, target):
    findings = check(cli, build(target, "twice", "-DAGAIN=1"), "demo::other.out")
    assert [(f["code"], f["subject"]) for f in findings] == [
        ("duplicate-kernel", "demo::small.out")
    ]
    assert check(cli, build(target, "by_hand", "-DAGAIN=0"), "demo::other.out") == []
