"""Whole-process time and peak memory of selbuild beside upstream. Run it with `make bench`.

This process imports neither tool, since a child's peak memory starts at its parent's.
"""

import compileall
import os
import random
import struct
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

ROOT = Path(__file__).parent.parent
SELBUILD = [sys.executable, "-m", "selbuild"]
REPEATS = 10

UPSTREAM_MERGE = """
import functools, pathlib, sys, yaml
from torchgen.selective_build.selector import SelectiveBuilder, combine_selective_builders
paths = sorted(pathlib.Path(sys.argv[1]).iterdir())
selectors = [SelectiveBuilder.from_yaml_path(path) for path in paths]
merged = functools.reduce(combine_selective_builders, selectors)
pathlib.Path(sys.argv[2]).write_text(yaml.safe_dump(merged.to_dict()))
"""
EXPORT_TWELVE = """
import pathlib, sys, torch
from make_fixtures import export_program, networks
pairs = [(name, dtype) for dtype in ("float32", "float16", "bfloat16") for name in networks()]
for name, dtype in pairs[:12]:
    program = export_program(*networks()[name][:2], getattr(torch, dtype))
    pathlib.Path(sys.argv[1], f"{name}_{dtype}.pte").write_bytes(program)
"""


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def measure(*commands, repeats=REPEATS):
    """The fastest of several runs of the commands, one after the other."""
    return min(run_once(commands) for _ in range(repeats))


def run_once(commands):
    start, peak = time.perf_counter(), 0
    for command in commands:
        with tempfile.TemporaryFile() as log:
            process = subprocess.Popen(command, stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                log.seek(0)
                sys.exit(f"{command} failed:\n{log.read().decode()}")
        peak = max(peak, usage.ru_maxrss)
    return Cost(time.perf_counter() - start, peak / 1024)


def write_fleet(directory, count):
    """Selectors of 180 operators and 50 kernel tags, laid out as upstream writes them."""
    directory.mkdir()
    chance = random.Random(0)
    names = [f"aten::operator_{n // 3}.{('Tensor', 'Scalar', 'out')[n % 3]}" for n in range(900)]
    tags = [f"kernel_{n}_cpu" for n in range(200)]
    for model in range(count):
        selector = {
            "operators": {
                name: {
                    "is_root_operator": chance.random() < 0.5,
                    "is_used_for_training": False,
                    "include_all_overloads": False,
                    "debug_info": [f"model_{model}"],
                }
                for name in chance.sample(names, 180)
            },
            "kernel_metadata": {
                tag: chance.sample(["Float", "Half", "Long", "Int", "Bool"], chance.randint(1, 3))
                for tag in chance.sample(tags, 50)
            },
        }
        text = yaml.dump(selector, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper))
        (directory / f"model_{model}.yaml").write_text(text)
    return directory


def row(job, ours, upstream=None):
    ratio = f"{upstream.seconds / ours.seconds:.1f}" if upstream else ""
    print(f"| {job} | {upstream or ''} | {ours} | {ratio} |", flush=True)


def merge_rows(scratch):
    costs = {}
    for count in (100, 400, 1000):
        fleet = write_fleet(scratch / f"fleet_{count}", count)
        costs[count] = measure([*SELBUILD, "merge", fleet, "-o", scratch / "ours.yaml"])
        upstream = [sys.executable, "-c", UPSTREAM_MERGE, fleet, scratch / "theirs.yaml"]
        row(f"merge {count:,} selectors", costs[count], measure(upstream, repeats=1))
    return costs[1000].seconds / costs[100].seconds


def upstream_headers(models, scratch):
    def script(name, *arguments):
        return [sys.executable, "-m", f"executorch.codegen.tools.{name}", *arguments]

    selectors = [scratch / f"{model.stem}.yaml" for model in models]
    (scratch / "list").write_text("\n".join(map(str, selectors)))
    merged, out = scratch / "selected_operators.yaml", f"--output-dir={scratch}"
    return [
        *(
            script("gen_oplist", f"--model_file_path={model}", f"--output_path={selector}")
            for model, selector in zip(models, selectors, strict=True)
        ),
        script("gen_all_oplist", f"--model-file-list-path=@{scratch / 'list'}", out),
        script("gen_selected_op_variants", f"--yaml-file-path={merged}", out),
        script("gen_selected_prim_ops", f"--op-selection-yaml-path={merged}", out),
    ]


def with_four_gigabytes(model, path):
    """The same program with its weights behind a hole, so that the file is 4 GB larger."""
    data = bytearray(model.read_bytes())
    (segment_base,) = struct.unpack_from("<Q", data, 24)
    struct.pack_into("<Q", data, 24, segment_base + 2**32)
    with path.open("wb") as file:
        file.write(data[:segment_base])
        file.seek(segment_base + 2**32)
        file.write(data[segment_base:])
    return path


def program_rows(scratch):
    export = [sys.executable, "-c", EXPORT_TWELVE, scratch]
    subprocess.run(export, cwd=ROOT / "fixtures", check=True, capture_output=True)
    models = sorted(scratch.glob("*.pte"))

    def emit(*inputs):
        return [*SELBUILD, "emit", *inputs, "--target=executorch", "-o", scratch / "gen"]

    # In turns, so that a slow spell of the machine falls on both.
    sides = [emit(*models)], upstream_headers(models, scratch)
    turns = [tuple(map(run_once, sides)) for _ in range(REPEATS)]
    row("twelve .pte files to headers", *map(min, zip(*turns, strict=True)))
    row("one small .pte file", measure(emit(models[0])))
    row("the same at 4 GB", measure(emit(with_four_gigabytes(models[0], scratch / "large.pte"))))


if __name__ == "__main__":
    # pip did this for upstream; an editable install leaves it to the first run, if allowed.
    compileall.compile_dir(ROOT / "selbuild", quiet=1)
    print("| Job | Upstream | selbuild | Times faster |\n| --- | --- | --- | ---: |")
    with tempfile.TemporaryDirectory() as directory:
        program_rows(Path(directory))
        growth = merge_rows(Path(directory))
    print(f"\nTen times as many selectors take {growth:.1f} times the time.")
