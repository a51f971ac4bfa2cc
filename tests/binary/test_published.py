"""Runtimes as others publish them, which are downloaded."""

import json
import sys
import tarfile
from pathlib import Path

import pytest
from firmware import llvm
from support import FIXTURES, ROOT, run_ok

from selbuild.api.size import binaries_at
from selbuild.executorch.binary.contents import ExecuTorchBinary

DOWNLOADS = ROOT / "build/downloads"
ANDROID = "package/third-party/android/libs/executorch/arm64-v8a/libexecutorch.so"
IOS = "package/third-party/ios/ExecutorchLib.xcframework/ios-arm64/ExecutorchLib.framework"
IOS += "/ExecutorchLib"


@pytest.fixture(scope="module")
def react_native(tmp_path_factory):
    package = DOWNLOADS / "react-native-executorch-0.9.3.tgz"
    if not package.exists():
        DOWNLOADS.mkdir(parents=True, exist_ok=True)
        run_ok("npm", "pack", "--silent", "react-native-executorch@0.9.3", cwd=DOWNLOADS)
    folder = tmp_path_factory.mktemp("react-native")
    with tarfile.open(package) as archive:
        for entry in archive:
            if entry.name in (ANDROID, IOS):
                name = "android.so" if entry.name == ANDROID else "ios"
                (folder / name).write_bytes(archive.extractfile(entry).read())
    return folder


@pytest.fixture(scope="module")
def macos_wheel():
    pattern = "executorch-1.5.1-cp311-*macosx*.whl"
    if not any(DOWNLOADS.glob(pattern)):
        platform = ("--platform=macosx_14_0_arm64", "--python-version=3.11", "--only-binary=:all:")
        download = ("download", "--no-deps", "-d", DOWNLOADS, "executorch==1.5.1")
        run_ok(sys.executable, "-m", "pip", *download, *platform)
    return next(DOWNLOADS.glob(pattern))


def size(cli, *arguments):
    done = cli("size", *arguments, "--format", "json")
    assert done.code == 0, done.err
    found = json.loads(done.out)
    assert sum(found["parts"].values()) == found["total"]
    assert "app" not in found["parts"]
    assert found["parts"].get("unattributed", 0) < found["total"] * 0.05
    return found


def test_a_stripped_android_library_is_named_and_vulkan_is_the_first_advice(cli, react_native):
    library = react_native / "android.so"
    found = size(cli, library, *(FIXTURES / "delegated").glob("*_fp32.pte"))
    sections = dict(row.split()[:2] for row in llvm("size", "-A", library).splitlines()[2:-2])
    parts, advice = found["parts"], found["advice"]
    unwind = (".eh_frame", ".eh_frame_hdr", ".gcc_except_table")
    assert parts["unwind tables"] == sum(int(sections[name]) for name in unwind)
    assert parts["symbol tables"] > int(sections[".dynstr"]) + int(sections[".dynsym"])
    assert parts["Vulkan shaders"] == pytest.approx(7_537_000, rel=0.001)
    assert min(parts[name] for name in ("tokenizers", "BLAS and Eigen", "XnnpackBackend")) > 1e6
    assert {"FFT", "LLM runner", "C and C++ libraries"} < parts.keys()
    assert advice[0]["finding"] == "No input uses VulkanBackend"
    assert 8.4e6 < advice[0]["size"] < 9.5e6
    findings = [step["finding"] for step in advice]
    assert "android.so holds its own C++ library" in findings
    assert findings[2].startswith("android.so exports 13,558 symbols")
    assert found["installed"] == library.stat().st_size > 3 * found["compressed"] > 0
    assert all(model["own"] >= model["nodes"] > 0 for model in found["models"].values())


def test_an_ios_library_is_named_and_each_backend_owns_its_code(cli, react_native):
    found = size(cli, react_native / "ios")
    backends = {"CoreMLBackend", "MLXBackend", "MPSBackend", "XnnpackBackend"}
    assert found["backends"].keys() == backends
    for name in backends:
        assert found["backends"][name]["own"] > 0.9 * found["parts"][name] > 50_000


def test_core_ml_is_seen_without_symbols(react_native, tmp_path):
    llvm("strip", react_native / "ios", "-o", tmp_path / "ios")
    (binary,) = map(ExecuTorchBinary, binaries_at(tmp_path / "ios"))
    assert "CoreMLBackend" in binary.backends


def test_the_macos_wheel_has_core_ml_and_diff_sees_it_go(cli, macos_wheel):
    run_ok(sys.executable, "-m", "zipfile", "-e", macos_wheel, "wheel")
    core, core_ml = (
        f"wheel/executorch/lib/libexecutorch{n}.dylib" for n in ("", "_backend_coreml")
    )
    (llm,) = binaries_at(Path("wheel/executorch/extension/llm/custom_ops"))
    aliases = {f"llama::{prefix}gated_delta_rule.out" for prefix in ("", "channelwise_")}
    assert aliases < ExecuTorchBinary(llm).keys.keys()
    run_ok("mkdir", "old", "new")
    run_ok("cp", core, core_ml, "old")
    run_ok("cp", core, "new")
    assert size(cli, "old")["backends"]["CoreMLBackend"]["own"] > 100_000
    done = cli("diff", "old", "new")
    assert (done.code, "CoreMLBackend" in done.out) == (1, True)
