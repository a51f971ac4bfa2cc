"""Whole-process time and peak memory of reading large binaries. Run it with `make bench`."""

import importlib.util
import subprocess
import sys
import tempfile
from pathlib import Path

from speed import ROOT, SELBUILD, measure

WHEEL = Path(importlib.util.find_spec("executorch").submodule_search_locations[0])
MODELS = ROOT / "fixtures/models"
FUNCTIONS, OPERATORS, DEBUG_BYTES = 150_000, 200, 150 * 2**20


def large_library(directory):
    """An unstripped x86-64 library: 30 MB of code that its kernels reach, and debug sections."""
    name = "_ZN5torch8executor6native12helper{:06}IfEEvRKN10executorch7runtime7etensor6TensorE"
    lines = []
    for n in range(FUNCTIONS):
        callees = [m for m in (n + OPERATORS, FUNCTIONS - 1 - n % 500) if n < m < FUNCTIONS]
        lines += [
            f".text\n.type {name.format(n)}, @function\n{name.format(n)}:\n.cfi_startproc",
            f"lea .Ltext{n // 4}(%rip), %rdi\n.fill 60, 3, 0xd80148",
            *(f"call {name.format(callee)}" for callee in callees),
            f"ret\n.cfi_endproc\n.size {name.format(n)}, . - {name.format(n)}",
        ]
    lines += [f'.section .rodata\n.Ltext{n}: .string "Message {n}"' for n in range(FUNCTIONS // 4)]
    lines += [f'.Lname{n}: .string "bench::op{n}.out"' for n in range(OPERATORS)]
    lines += [f".data\n.quad .Lname{n}, 0, {name.format(n)}" for n in range(OPERATORS)]
    lines.append(f'.section .debug_info, ""\n.fill {DEBUG_BYTES}, 1, 1\n')
    source, library = directory / "large.s", directory / "liblarge.so"
    source.write_text("\n".join(lines))
    command = ["clang", "--target=x86_64-linux-gnu", "-fuse-ld=lld", "-nostdlib", "-shared"]
    subprocess.run([*command, source, "-o", library], check=True)
    return library


def rows(library, seconds, repeats):
    title = f"{library.name}, {library.stat().st_size / 1e6:.0f} MB"
    size = measure([*SELBUILD, "size", library, MODELS], repeats=repeats)
    ops = measure([*SELBUILD, "ops", library, "--aten=none"], repeats=repeats)
    within = max(size, ops).seconds < seconds and max(size.megabytes, ops.megabytes) < 1000
    print(
        f"| {title} | {size} | {ops} | {'yes' if within else 'NO'}: {seconds} s, 1 GB |", flush=True
    )


if __name__ == "__main__":
    if sys.argv[1:]:  # In a process of its own, since a child's peak memory starts at its parent's.
        sys.exit(print(large_library(Path(sys.argv[1]))))
    print("| Library | size | ops | Within the target |\n| --- | --- | --- | --- |")
    rows(WHEEL / "lib/libexecutorch_kernels_optimized.so", 2, 5)
    with tempfile.TemporaryDirectory() as scratch:
        made = subprocess.check_output([sys.executable, __file__, scratch], text=True)
        rows(Path(made.strip()), 20, 1)
