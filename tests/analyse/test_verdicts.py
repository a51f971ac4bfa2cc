"""`check --against` agrees with compiled headers and with the runtimes' own selector class."""

import lzma
import random
import re
from pathlib import Path

import pytest
from executorch_cpp import FLAGS
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import selector_dicts
from support import ROOT, operator, package_dir, run_ok, write
from torchgen.selective_build.selector import SelectiveBuilder

from selbuild import Selector, merge, read_selection
from selbuild.analyse.check import check
from selbuild.analyse.diff import diff
from selbuild.emit import generate
from selbuild.model.call import Call
from selbuild.model.dtype import EXECUTORCH_DTYPES
from selbuild.model.operator import Operator
from selbuild.runtimes.executorch.dtypes import resolve_dtypes

BUILDS, MODELS_PER_BUILD = 30, 12
NAMES = ["aten::add.Tensor", "aten::mul.out", "my::op", "my::linux"]
TAGS, DTYPES = ["add_stub", "a  tag"], ["Float", "Half"]
CLASSES, FEATURES = ["Foo", "Bar"], ["F1", "EOF"]


def compile_and_run(tmp_path, source, *flags):
    run_ok("g++", *flags, write(tmp_path / "probe.cpp", source), "-o", tmp_path / "probe")
    return set(run_ok(tmp_path / "probe").splitlines())


def some(rng, values, share):
    return [value for value in values if rng.random() < share]


def pytorch_selector(rng, share):
    operators = {
        name: operator(root=rng.random() < 0.7, training=rng.random() < share)
        for name in some(rng, NAMES, share)
    }
    return Selector.from_yaml_dict(
        {
            "include_all_non_op_selectives": rng.random() < 0.1,
            "operators": operators,
            "kernel_metadata": {tag: some(rng, DTYPES, share) for tag in some(rng, TAGS, 0.8)},
            "custom_classes": some(rng, CLASSES, share),
            "build_features": some(rng, FEATURES, share),
        }
    )


def pytorch_probe(number, header):
    """Prints `number kind name` for all that the header allows, as the runtime would ask."""
    lists = {
        "TORCH_OPERATOR_WHITELIST": ("operator", NAMES),
        "TORCH_CUSTOM_CLASS_ALLOWLIST": ("class", [*CLASSES, "any"]),
        "TORCH_BUILD_FEATURE_ALLOWLIST": ("feature", [*FEATURES, "any"]),
    }
    lines = [f"namespace build{number} {{ namespace at {{ using c10::ScalarType; }}", header]
    lines.append("const int probe = [] {")
    for macro, (kind, names) in lists.items():
        for name in names:
            test = f'if (c10::impl::allowlist_contains(C10_STRINGIZE({macro}), "{name}"))'
            lines.append(f'#ifdef {macro}\n{test}\n#endif\nputs("{number} {kind} {name}");')
        lines.append(f"#undef {macro}")
    for tag in [*TAGS, "any"]:
        for dtype in DTYPES:
            test = f'at::should_include_kernel_dtype("{tag}", at::ScalarType::{dtype})'
            lines.append(f'if ({test}) puts("{number} {tag} {dtype}");')
    return "\n".join([*lines, "return 0; }(); }\n"]).replace("#pragma once", "")


def pytorch_lacks(model, allows, torchgen):
    """The subjects that the real consumers would refuse."""
    lacking = {name for name in model.custom_classes if not allows("class", name)}
    lacking |= {name for name in model.build_features if not allows("feature", name)}
    lacking |= {t for t, ds in model.kernel_metadata.items() for d in ds if not allows(t, d)}
    for name, entry in model.operators.items():
        is_aten = name.startswith("aten::")
        answers = [
            allows("operator", name) or (is_aten and not entry.is_root_operator),
            torchgen.is_operator_selected(name) or not is_aten,
            torchgen.is_root_operator(name) or not (is_aten and entry.is_root_operator),
            torchgen.is_operator_selected_for_training(name) or not entry.is_used_for_training,
        ]
        lacking |= set() if all(answers) else {name}
    wanted = [("any", "Half")] if model.operators and not model.kernel_metadata else []
    if model.include_all_non_op_selectives:
        wanted = [("any", "Half"), ("class", "any"), ("feature", "any")]
    if not all(allows(*pair) for pair in wanted):
        lacking.add("include_all_non_op_selectives")
    return lacking


def test_pytorch_verdict_is_the_compiled_headers_and_torchgens(tmp_path):
    rng = random.Random(4)
    source = "#include <c10/core/ScalarType.h>\n#include <cstdio>\nint main() {}\n"
    source += "#include <ATen/core/op_registration/op_allowlist.h>\n"
    for number in range(BUILDS):
        generate(pytorch_selector(rng, 0.8), "pytorch", aten="none").write(tmp_path / str(number))
        header = tmp_path / str(number) / "selected_mobile_ops.h"
        if number % 3 == 0:  # A header that its selector file does not describe.
            other = generate(pytorch_selector(rng, 0.8), "pytorch", aten="none")
            write(header, other.files[header.name])
        source += pytorch_probe(number, header.read_text())
    include = package_dir("torch") / "include"
    allowed = compile_and_run(tmp_path, source, "-std=gnu++20", "-isystem", include)
    verdicts = []
    for number in range(BUILDS):
        build = tmp_path / str(number)
        torchgen = SelectiveBuilder.from_yaml_path(str(build / "selected_operators.yaml"))
        for _ in range(MODELS_PER_BUILD):
            model = pytorch_selector(rng, 0.25)
            lacking = pytorch_lacks(
                model, lambda a, b, n=number: f"{n} {a} {b}" in allowed, torchgen
            )
            report = check(model, against=build, aten="none")
            assert {finding.subject for finding in report.findings} == lacking
            verdicts.append(report.passed)
    assert 0.15 < sum(verdicts) / len(verdicts) < 0.85


def recorded_programs():
    """One-call programs, each with the (label, dtype) pairs that the real kernel asked for."""
    chosen = re.compile(r"portable\taten::(add.out|eq.Scalar_out|embedding.out|tanh.out|sin.out)\t")
    programs = {}
    with lzma.open(ROOT / "tests/data/kernel_traces.tsv.xz", "rt") as table:
        for line in filter(chosen.match, table):
            _, name, text, asked = line.rstrip("\n").split("\t")
            call = Call.parse(text)
            model = Selector(
                operators={name: Operator(name=name, include_all_overloads=False)},
                et_kernel_metadata={name: [str(call.key)]},
                et_calls={name: (call,)},
            )
            entries = (entry.rpartition("=") for entry in asked.split())
            pairs = {(label, d) for label, _, dtypes in entries for d in dtypes.split(",")}
            programs.setdefault(name, []).append((model, pairs))
    return list(programs.values())


def executorch_probe(number, header, labels):
    return f"""
#define selbuild tables{number}
#define should_include_kernel_dtype ask{number}
#include "{header}"
#undef SELBUILD_SELECTED_OP_VARIANTS_H
#undef should_include_kernel_dtype
#undef selbuild
const int probe{number} = [] {{
  for (const char* label : {{{", ".join(f'"{label}"' for label in labels)}}})
    for (int code = 0; code < {len(EXECUTORCH_DTYPES)}; ++code)
      if (ask{number}(label, static_cast<executorch::aten::ScalarType>(code)))
        std::printf("{number} %s %d\\n", label, code);
  return 0;
}}();
"""


def test_executorch_verdict_is_the_compiled_headers_and_torchgens(tmp_path):
    rng, by_operator = random.Random(4), recorded_programs()
    labels = sorted({label for calls in by_operator for _, pairs in calls for label, _ in pairs})

    def random_build():
        chosen = [rng.choice(calls)[0] for calls in some(rng, by_operator, 0.85) for _ in range(5)]
        return generate(merge(chosen), "executorch", aten="none")

    source = "#include <cstdio>\n#include <initializer_list>\nint main() {}\n"
    for number in range(BUILDS):
        random_build().write(tmp_path / str(number))
        header = tmp_path / str(number) / "selected_op_variants.h"
        if number % 3 == 0:
            write(header, random_build().files[header.name])
        source += executorch_probe(number, header, labels)
    allowed = compile_and_run(tmp_path, source, *FLAGS)
    codes = {dtype.name: dtype.value for dtype in EXECUTORCH_DTYPES}
    verdicts = []
    for number in range(BUILDS):
        build = tmp_path / str(number)
        torchgen = SelectiveBuilder.from_yaml_path(str(build / "selected_operators.yaml"))
        for _ in range(MODELS_PER_BUILD):
            model, asked = rng.choice(rng.choice(by_operator))
            ((name, need),) = resolve_dtypes(model).needs.items()
            registered = torchgen.is_root_operator(name) and name in torchgen.et_kernel_metadata
            foreseen = {(label, dtype.name) for label in need.labels for dtype in need.dtypes}
            runs, covered = (
                registered and all(f"{number} {label} {codes[d]}" in allowed for label, d in pairs)
                for pairs in (asked, foreseen)
            )
            passed = check(model, against=build, aten="none").passed
            assert passed == covered
            assert runs or not passed
            verdicts.append(passed)
    assert 0.15 < sum(verdicts) / len(verdicts) < 0.85


@pytest.mark.parametrize("target", ["pytorch", "executorch"])
@settings(max_examples=60)
@given(models=st.lists(selector_dicts, min_size=1, max_size=3))
def test_models_pass_against_their_own_build(cli, target, models):
    paths = [write(f"in/{number}.yaml", model) for number, model in enumerate(models)]
    assert cli("merge", *paths, "-o", "all.yaml").code == 0
    selection = read_selection(paths)
    generate(selection, target, aten="none").write("gen")
    for build in (Path("gen"), "all.yaml"):
        report = check(selection, against=build, target=target, aten="none")
        assert [f for f in report.findings if f.code != "unknown-operator"] == []
    assert not diff(paths[0], "gen", aten="none").is_breaking
    for old, new in (("gen", "all.yaml"), ("all.yaml", "gen")):
        report = diff(old, new, aten="none")
        assert (report.changes, report.findings) == ((), ())
