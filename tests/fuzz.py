"""Feeds damaged files to every reader; the only outcomes allowed are a result and a diagnostic.

`make fuzz` runs it for two minutes, and test_fuzz.py for a few seeded rounds.
"""

import argparse
import contextlib
import io
import itertools
import json
import random
import re
import sys
import tempfile
import time
import traceback
import zipfile
from pathlib import Path

from fuzz_binaries import binary_targets
from support import FIXTURES

import selbuild
from selbuild.executorch.kernels.library import read_kernel_library
from selbuild.formats.selector import TRACE_MARK

PROGRAM = FIXTURES / "models" / "feed_ranker.pte"
TOKENS = [
    *(bytes([byte]) for byte in b"\0\xff\x80\x7f\n\t:-[]{}()\"'#*&!|>?,.=@\\"),
    *(b"\xff\xff\xff\x7f", b"\xff\xff\xff\xff", b"\0\0\0\0", b"\n  ", b": ", b"- ", b"<<: ", b"::"),
    *(b"null", b"true", b"-1", b"1e999", b"[]", b"{}", b"&a ", b"*a", b"!!set ", b'"\\ud800"'),
    "é\u2028".encode(),
]
MODEL_INFO = b"""\
model: {name: m}
train: true
root_operators: {aten::add.Tensor: 2}
traced_operators: [aten::empty.memory_format]
kernel_metadata: {add_stub: [Float]}
custom_classes: !!set {Foo: null}
"""
KERNEL_LIBRARY = b"""\
- op: add.out
  type_alias: {T0: [Float, Half]}
  dim_order_alias: {D0: [0, 1]}
  kernels:
  - {arg_meta: {self: [T0, D0]}, kernel_name: my::add}
- func: my::op.out(Tensor x, int[2] k=[1, 2], *, Tensor(a!) out) -> Tensor(a!)
  kernels: [{arg_meta: null, kernel_name: my::op}]
"""
POLICY = b"version: 1\ndeny: {operators: ['my::*'], dtypes: [Double]}\nbudgets: {operators: 3}\n"
LOG = b"""\
E 00:00:00.1 executorch:method.cpp:1] Missing operator: [0] aten::add.out
E 00:00:00.2 executorch:op_add.cpp:2] dtype 'Half' not selected for operator add.out
RuntimeError: dtype 'Double' not selected for kernel tag add_stub
"""


def select_and_emit(path):
    selection = selbuild.read_selection([path, FIXTURES / "pytorch" / "classifier.ptl"])
    selbuild.Selector.from_yaml_str(selbuild.dumps(selection.selector))
    selbuild.summarize(selection)
    for target in ("pytorch", "executorch"):
        selbuild.generate(selection, target, aten="none")


def targets():
    """(file name, a valid sample, the function that reads such a file)."""
    program = selbuild.load(PROGRAM)
    texts = [selbuild.dumps(program, format).encode() for format in ("yaml", "json", "list")]
    texts += [MODEL_INFO, json.dumps(list(program.operators)).encode()]
    texts.append(f'{TRACE_MARK} dtype=Float label="add.out"\n'.encode())
    delegated = FIXTURES / "delegated" / "attention_4bit.pte"
    vulkan = FIXTURES / "vulkan" / "classifier_fp32.pte"
    files = [PROGRAM, delegated, vulkan, *sorted((FIXTURES / "pytorch").iterdir())]
    return [
        *(("input", text, select_and_emit) for text in texts),
        *((file.name, file.read_bytes(), select_and_emit) for file in files),
        ("ops.py", (FIXTURES / "custom" / "my_ops.py").read_bytes(), selbuild.infer_schemas),
        ("functions.yaml", KERNEL_LIBRARY, read_kernel_library),
        ("policy.yaml", POLICY, lambda path: selbuild.check(program, policy=path, aten="none")),
        *binary_targets(),
        ("device.log", LOG, lambda path: selbuild.diagnose(path, program, aten="none")),
    ]


def mutate(data, chance):
    if data.startswith(b"PK") and chance.random() < 0.7:
        return mutate_member(data, chance)
    data = bytearray(data)
    is_binary = b"\0" in data
    words = re.findall(rb"\w+", data) or [b"x"]
    for _ in range(chance.choice([1, 1, 2, 4, 8])):
        at = chance.randrange(len(data) + 1)
        source = chance.randrange(len(data) + 1)
        piece = chance.choice(
            [
                chance.choice(TOKENS),
                chance.choice(words),
                data[source : source + 24],
                chance.randbytes(1),
            ]
        )
        # Moving the bytes of a binary file mostly breaks its first offset, and nothing behind it.
        cut = len(piece) if is_binary and chance.random() < 0.9 else chance.choice([0, 1, 4, 16])
        data[at : at + cut] = piece
    return bytes(data[: chance.randrange(len(data) + 1)] if chance.random() < 0.05 else data)


def mutate_member(data, chance):
    """Damage inside an archive whose checksums are right, so that the pickles get read."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(result, "w") as new:
        victim = chance.choice(
            [name for name in old.namelist() if name.endswith((".pkl", "version", ".so"))]
        )
        for name in old.namelist():
            new.writestr(name, mutate(old.read(name), chance) if name == victim else old.read(name))
    return result.getvalue()


def failures(seeds, directory):
    """Yields (the input's path, the traceback) for each seed that ends in anything else."""
    choices = targets()
    for seed in seeds:
        name, sample, read = choices[seed % len(choices)]
        path = Path(directory, f"{seed}-{name}")
        path.write_bytes(mutate(sample, random.Random(seed)))
        try:
            with contextlib.suppress(selbuild.SelbuildError):
                read(path)
        except Exception:
            yield path, traceback.format_exc()
        else:
            path.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="the first")
    options = parser.parse_args()
    end, counter = time.monotonic() + options.seconds, itertools.count(options.seed)
    seeds = itertools.takewhile(lambda _: time.monotonic() < end, counter)
    found = dict(failures(seeds, tempfile.mkdtemp(prefix="selbuild-fuzz-")))
    for path, trace in found.items():
        print(f"{path}\n{trace}")
    tried = next(counter) - options.seed - 1
    print(f"{tried:,} inputs from seed {options.seed}, {len(found)} failures")
    sys.exit(bool(found))
