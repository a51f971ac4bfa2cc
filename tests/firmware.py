"""Builds firmware.cpp for several machines and formats."""

import functools
import re
from pathlib import Path

from support import ROOT, run_ok

SOURCE = ROOT / "tests/cpp/firmware.cpp"
KERNELS = {f"demo::{name}.out" for name in ("small", "large", "other", "typed", "late")}

_ELF = ("-Wl,--gc-sections", "-Wl,-e,main")
_STATIC, _SHARED = ("-static", "-fno-pic", *_ELF), ("-shared", "-fPIC", *_ELF)
_APPLE = ("-Wl,-dead_strip", "-Wl,-undefined,dynamic_lookup", "-fno-stack-protector")
TARGETS = {
    "cortex-m": ("--target=thumbv7em-none-linux-eabi", *_STATIC),
    "x86-64": ("--target=x86_64-linux-gnu", *_STATIC),
    "x86-64-shared": ("--target=x86_64-linux-gnu", *_SHARED),
    "arm64": ("--target=aarch64-linux-gnu", *_STATIC),
    "android-arm64": ("--target=aarch64-linux-android", *_SHARED, "-Wl,--pack-dyn-relocs=android"),
    "android-relr": ("--target=aarch64-linux-android", *_SHARED, "-Wl,--pack-dyn-relocs=relr"),
    "android-thumb": ("--target=armv7-linux-androideabi", "-mthumb", *_SHARED),
    "ios": ("--target=arm64-apple-ios14", *_APPLE),
    "macos-dylib": ("--target=x86_64-apple-macos11", "-dynamiclib", *_APPLE),
}
_FLAGS = (
    *(
        "-std=c++17",
        "-Os",
        "-nostdlib",
        "-fno-exceptions",
        "-ffunction-sections",
        "-fdata-sections",
    ),
    *("-fuse-ld=lld", "-Qunused-arguments"),
)
# Builds that read and write no other file are made once.
_built = {}


def build(target, output, *flags):
    """With `-c` among the flags, an object file."""
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    if (target, flags) not in _built or any("-Map" in flag or ".s" in flag for flag in flags):
        run_ok("clang++", *_FLAGS, *TARGETS[target], *flags, SOURCE, "-o", output)
        _built[target, flags] = Path(output).read_bytes()
    Path(output).write_bytes(_built[target, flags])
    return Path(output)


@functools.cache
def _tool(name):
    """Debian puts some of LLVM's tools only beside clang."""
    return run_ok("clang", f"-print-prog-name=llvm-{name}").strip()


def llvm(tool, *arguments):
    return run_ok(_tool(tool), *arguments)


def stripped(binary):
    llvm("strip", binary, "-o", f"{binary}.stripped")
    return Path(f"{binary}.stripped")


def archived(target, output, *flags):
    llvm("ar", "rcs", output, build(target, Path(output).with_suffix(".o"), "-c", *flags))
    return Path(output)


def flash(binary):
    """Text and data by `size`, summed over an archive's members."""
    rows = [row.split() for row in llvm("size", binary).splitlines()[1:]]
    if rows[0][0].isdigit() and not llvm("size", binary).startswith("__TEXT"):
        return sum(int(row[0]) + int(row[1]) for row in rows)
    sections = re.findall(r"Section (\w+): (\d+)", llvm("size", "-m", binary))
    return sum(int(size) for name, size in sections if name not in ("__bss", "__common"))
