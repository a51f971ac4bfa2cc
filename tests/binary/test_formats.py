"""What is found in each format, and what a damaged or hostile file gets."""

import zipfile
from pathlib import Path

import pytest
from firmware import KERNELS, SOURCE, TARGETS, archived, build, llvm, stripped
from support import run_ok, write

from selbuild import SelbuildError
from selbuild.api.size import binaries_at
from selbuild.binary.link_map import read_link_map
from selbuild.executorch.binary.parts import part_of_symbol
from selbuild.executorch.binary.registrations import WORDS, Registry


def registered(binary):
    registries = [Registry(image) for image in binary.images]
    kernels = {kernel.name: kernel.key for r in registries for kernel in r.kernels}
    return kernels, {backend.name for r in registries for backend in r.backends}


def problem(read, path):
    with pytest.raises(SelbuildError) as raised:
        read(Path(path))
    (diagnostic,) = raised.value.diagnostics
    assert diagnostic.location.path == str(path)
    return diagnostic


def zipped(path, entries):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as package:
        for name, content in entries.items():
            package.writestr(name, content if isinstance(content, bytes) else content.read_bytes())
    return path


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build("android-arm64", tmp_path_factory.mktemp("formats") / "libapp.so")


@pytest.mark.parametrize(
    ("target", "level"),
    [
        *((target, "-Os") for target in TARGETS),
        *((t, "-O0") for t in ("cortex-m", "x86-64", "ios")),
    ],
)
def test_registrations_count_and_labels_do_not(tmp_path, target, level):
    linked = build(target, tmp_path / "app", level)
    kernels = dict.fromkeys(KERNELS) | {"demo::typed.out": "v1/6;0,1|6;0,1"}
    for path in (linked, stripped(linked), archived(target, tmp_path / "libapp.a", level)):
        assert b"demo::label.out\0" in path.read_bytes()
        assert b"AbsentBackend\0" in path.read_bytes()
        (binary,) = binaries_at(path, WORDS)
        assert registered(binary) == (kernels, {"DemoBackend"}), path.name


@pytest.mark.parametrize(
    "flags", [("-no-pie", "-O2"), ("-pie", "-fPIE", "-O0"), ("-static", "-Os")]
)
def test_gcc_and_gnu_ld_too(tmp_path, flags):
    run_ok("g++", *flags, SOURCE, "-o", tmp_path / "app")
    run_ok("strip", tmp_path / "app", "-o", tmp_path / "stripped")
    for path in (tmp_path / "app", tmp_path / "stripped"):
        kernels, backends = registered(*binaries_at(path))
        assert (kernels.keys(), backends) == (KERNELS, {"DemoBackend"})


def test_a_backend_is_not_taken_for_its_neighbour(tmp_path):
    source = """
    namespace executorch::runtime {
    struct Backend { const char* name; void* implementation; };
    int register_backend(const Backend&);
    static int state;
    static Backend other{"vendor_npu", &state};
    static int registered = register_backend(other);
    }"""
    run_ok("g++", "-O2", SOURCE, write(tmp_path / "other.cpp", source), "-o", tmp_path / "app")
    assert registered(*binaries_at(tmp_path / "app"))[1] == {"DemoBackend", "vendor_npu"}


def test_xnnpacks_backend_class_is_known_without_a_map():
    assert (
        part_of_symbol("_ZNK10executorch8backends14XnnpackBackend7destroyEPv") == "XnnpackBackend"
    )


def test_a_package_is_one_binary_for_each_abi(tmp_path, library):
    smaller = build("x86-64-shared", tmp_path / "libapp.so", "-DWITHOUT_LARGE")
    entries = {
        "jni/arm64-v8a/libapp.so": stripped(library),
        "jni/x86_64/libapp.so": smaller,
        "jni/x86_64/libmore.so": build("x86-64-shared", tmp_path / "more", "-DWITHOUT_LATE"),
        "classes.jar": b"PK",
        "LICENSE": b"text",
    }
    arm, intel = binaries_at(zipped(tmp_path / "app.aar", entries))
    assert arm.name == f"{tmp_path / 'app.aar'} (arm64-v8a)"
    assert (intel.abi, [image.name for image in intel.images]) == (
        "x86_64",
        ["libapp.so", "libmore.so"],
    )
    assert registered(arm)[0].keys() == registered(intel)[0].keys() == KERNELS


def test_an_xcframework_is_one_binary_for_each_platform_and_machine(tmp_path):
    root = tmp_path / "runtime.xcframework"
    device = archived("ios", tmp_path / "device.a")
    intel = archived("macos-dylib", tmp_path / "intel.a", "-DWITHOUT_LARGE")
    write(root / "ios-arm64/libruntime.a", device.read_bytes())
    universal = write(root / "ios-arm64_x86_64-simulator/libruntime.a", b"")
    llvm("lipo", "-create", device, intel, "-output", universal)
    found = {binary.abi: registered(binary)[0].keys() for binary in binaries_at(root)}
    assert found == {
        "ios-arm64": KERNELS,
        "ios-arm64-simulator": KERNELS,
        "ios-x86_64-simulator": KERNELS - {"demo::large.out"},
    }


def test_executables_in_one_folder_are_not_mixed(tmp_path):
    build("arm64", tmp_path / "v1.elf", "-DWITHOUT_LARGE")
    build("arm64", tmp_path / "v2.elf")
    old, new = (registered(binary)[0].keys() for binary in binaries_at(tmp_path))
    assert new - old == {"demo::large.out"}


@pytest.mark.parametrize("target", ["android-arm64", "cortex-m", "ios"])
def test_a_truncated_file_is_refused(tmp_path, target):
    for whole in (build(target, tmp_path / "app"), archived(target, tmp_path / "libapp.a")):
        data = whole.read_bytes()
        for size in (20, 100, len(data) // 3):
            assert (
                problem(binaries_at, write(tmp_path / "cut", data[:size])).code == "damaged-binary"
            )


def test_a_damaged_library_in_a_package_is_named(tmp_path, library):
    package = zipped(tmp_path / "app.apk", {"lib/x86/libcut.so": library.read_bytes()[:900]})
    assert "'lib/x86/libcut.so' is truncated" in problem(binaries_at, package).message


def test_a_zip_that_expands_without_bound_is_refused_unread(tmp_path):
    bomb = zipped(tmp_path / "bomb.apk", {"lib/x86/liba.so": b"\x7fELF" + bytes(2**25)})
    assert problem(binaries_at, bomb).code == "limit-exceeded"


def test_files_that_hold_no_machine_code_say_so(tmp_path, library):
    llvm("objcopy", "--only-keep-debug", library, tmp_path / "libapp.debug")
    llvm("ar", "rcsT", tmp_path / "thin.a", build("arm64", tmp_path / "a.o", "-c"))
    cases = {
        tmp_path / "libapp.debug": "only debug information",
        tmp_path / "thin.a": "thin archive",
        archived("arm64", tmp_path / "lto.a", "-flto"): "bitcode",
        zipped(tmp_path / "java.aar", {"classes.jar": b"PK"}): "no native code",
        write(tmp_path / "lfs.so", "version https://git-lfs.github.com/spec/v1\n"): "Git LFS",
    }
    for path, words in cases.items():
        assert words in problem(binaries_at, path).message


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_a_map_fits_only_its_own_link(tmp_path, linker):
    for name, flags in {"a": (), "b": ("-DWITHOUT_LARGE",)}.items():
        link = (f"-fuse-ld={linker}", f"-Wl,-Map={tmp_path / name}.map")
        build("x86-64", tmp_path / name, *link, *flags)
    own, other = (binaries_at(tmp_path / name)[0].images for name in "ab")
    link_map = read_link_map(tmp_path / "a.map")
    assert link_map.image_among([*other, *own]) is own[0]
    found = problem(lambda _: link_map.image_among(other), tmp_path / "a.map")
    assert (found.code, "another link" in found.message) == ("wrong-map", True)
    assert problem(read_link_map, SOURCE).code == "wrong-map"


def test_versions_in_one_folder_are_not_mixed(tmp_path, library):
    write(tmp_path / "v2/arm64-v8a/libapp.so", library.read_bytes())
    build("android-arm64", tmp_path / "v1/arm64-v8a/libapp.so", "-DWITHOUT_LARGE")
    old, new = (registered(binary)[0].keys() for binary in binaries_at(tmp_path))
    assert new - old == {"demo::large.out"}
