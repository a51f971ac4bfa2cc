"""The binaries, packages and link maps that fuzz.py damages."""

import atexit
import functools
import shutil
import tempfile
import zipfile
from pathlib import Path

from firmware import archived, build, llvm
from support import FIXTURES, write

import selbuild
from selbuild.api.size import size_report
from selbuild.report.size import size_document, treemap

NOTHING = selbuild.Selection(selbuild.Selector())


def measure(path, link_map=None):
    report = size_report(str(path), NOTHING, map_path=link_map, aten="none")
    size_document(report, None)
    treemap(report.sizes)


def judge_and_measure(path):
    selbuild.check(selbuild.Selector(), against=path, aten="none")
    measure(path)


@functools.cache
def binary_targets():
    """As `fuzz.targets`."""
    here = Path(tempfile.mkdtemp(prefix="selbuild-samples-"))
    atexit.register(shutil.rmtree, here)
    maps = {linker: here / f"{linker}.map" for linker in ("bfd", "lld")}
    linked = {
        linker: build("x86-64", here / linker, f"-fuse-ld={linker}", f"-Wl,-Map={path}")
        for linker, path in maps.items()
    }
    files = [build(target, here / target) for target in ("cortex-m", "android-arm64", "ios")]
    source = f'.section .rodata.model,"aR"\n.incbin "{FIXTURES}/delegated/upscaler_fp32.pte"\n'
    files.append(build("arm64", here / "embedding", str(write(here / "model.s", source))))
    files += [archived(target, here / f"{target}.a") for target in ("arm64", "ios", "macos-dylib")]
    llvm("lipo", "-create", *files[-2:], "-output", here / "universal.a")
    with zipfile.ZipFile(here / "app.aar", "w", zipfile.ZIP_DEFLATED) as package:
        package.write(files[1], "jni/arm64-v8a/libapp.so")
    files += [linked["bfd"], here / "universal.a", here / "app.aar"]
    return [
        *((file.name, file.read_bytes(), judge_and_measure) for file in files),
        *(
            (
                path.name,
                path.read_bytes(),
                lambda damaged, app=linked[linker]: measure(app, damaged),
            )
            for linker, path in maps.items()
        ),
    ]
