"""Random models, and C++ programs that print what compiled headers allow."""

import lzma
import re

from support import ROOT, operator, run_ok, write

from selbuild import Operator, Selector
from selbuild.model.call import Call
from selbuild.model.dtype import EXECUTORCH_DTYPES

PYTORCH_MAIN = """#include <c10/core/ScalarType.h>
#include <cstdio>
int main() {}
#include <ATen/core/op_registration/op_allowlist.h>
"""
EXECUTORCH_MAIN = "#include <cstdio>\n#include <initializer_list>\nint main() {}\n"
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


def recorded_programs(*operators):
    """One-call programs, each with the (label, dtype) pairs that the real kernel asked for."""
    chosen = re.compile(rf"portable\taten::({'|'.join(operators)})\t")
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
