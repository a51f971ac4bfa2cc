"""PyTorch's `selected_mobile_ops.h`."""

import re
from collections.abc import Iterator

from selbuild.formats.cpp import BANNER, string_literal
from selbuild.model.build import DtypeTable
from selbuild.model.dtype import dtype_names
from selbuild.pytorch.plan import PyTorchBuild

MOBILE_OPS_PATH = "selected_mobile_ops.h"

_WORD = re.compile(r"\w+")
_ORDINARY_NAME = re.compile(r"[A-Za-z_]\w*(?:(?:::|\.)\w+)*")
# Names in the styles that macros and the implementation use, and the well-known exceptions.
_MAYBE_MACRO = re.compile(
    r"[A-Z][A-Z0-9_]*|_[A-Z]\w*|__\w*|(?:st|sa|si|s6?|h|d)_\w+|linux|unix|sun|i386|mips|errno"
    r"|stdin|stdout|stderr|interface|small|near|far|pascal|cdecl|vector|pixel|nil"
)

_LIST_CHECK = """\
// The runtime expands the lists as macros. Should a macro of yours share a word with a name in
// them, the checks below stop the build, where the name would otherwise be lost silently.
namespace selbuild_detail {
constexpr unsigned checksum(const char* text) {
  unsigned sum = 0;
  for (; *text != '\\0'; ++text) {
    sum = (sum * 31 + static_cast<unsigned char>(*text)) % 16777213;
  }
  return sum;
}
} // namespace selbuild_detail
"""


def mobile_ops_header(build: PyTorchBuild) -> str:
    lists = {
        "TORCH_OPERATOR_WHITELIST": ("operator", build.operators),
        "TORCH_CUSTOM_CLASS_ALLOWLIST": ("custom class", build.custom_classes),
        "TORCH_BUILD_FEATURE_ALLOWLIST": ("build feature", build.build_features),
    }
    sections = [
        f"{BANNER}#pragma once\n",
        "#include <c10/core/ScalarType.h>\n#include <c10/macros/Macros.h>\n",
        "#include <string_view>\n",
    ]
    if any(names for _, names in lists.values()):
        sections.append(_LIST_CHECK)
    for macro, (what, names) in lists.items():
        undefined = f"// Every {what} is kept, so {macro} stays undefined.\n"
        sections.append(undefined if names is None else _allowlist(macro, names))
    sections.append("".join(f"{line}\n" for line in _dtype_function(build.dtypes)))
    return "\n".join(sections)


def _allowlist(macro: str, names: frozenset[str]) -> str:
    if not names:
        return f"#define {macro}\n"
    exposed = [name for name in sorted(names) if _could_be_expanded(name)]
    # No indentation: a space after a semicolon would become part of the next name.
    entries = [f"{name};" for name in sorted(set(names).difference(exposed))]
    comment = ""
    if exposed:
        comment = "// Quotes shield names from the preprocessor, and match nothing themselves.\n"
        entries.append(f'";{";".join(exposed)};"')
    definition = f"#define {macro} \\\n" + "\\\n".join(entries)
    stringified = "".join(entries)
    return (
        f"{comment}{definition}\n"
        f"static_assert(\n"
        f"    selbuild_detail::checksum(C10_STRINGIZE({macro})) == {checksum(stringified)},\n"
        f'    "a macro changes a name in {macro}");\n'
    )


def _could_be_expanded(name: str) -> bool:
    # TorchScript has many names such as `aten::__and__`, and none is a macro.
    name = name.replace("aten::__", "aten::", 1)
    return not _ORDINARY_NAME.fullmatch(name) or any(
        _MAYBE_MACRO.fullmatch(word) for word in _WORD.findall(name)
    )


def checksum(text: str) -> int:
    total = 0
    for byte in text.encode():
        total = (total * 31 + byte) % 16777213
    return total


def _dtype_function(table: DtypeTable) -> Iterator[str]:
    yield "namespace at {"
    yield "inline constexpr bool should_include_kernel_dtype("
    yield "    [[maybe_unused]] const char* kernel_tag,"
    yield "    [[maybe_unused]] at::ScalarType dtype) {"
    if table.labels:
        yield "  const std::string_view tag(kernel_tag);"
    for tag, dtypes in table.labels.items():
        tests = " ||\n        ".join(
            f"dtype == at::ScalarType::{name}" for name in dtype_names(dtypes)
        )
        yield f"  if (tag == {string_literal(tag)}) {{\n    return {tests};\n  }}"
    yield "  return true;" if table.keeps_others else "  return false;"
    yield "}"
    yield "} // namespace at"
