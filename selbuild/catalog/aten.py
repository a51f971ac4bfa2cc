"""ATen's operators, from `native_functions.yaml`.

Scanning its lines takes 0.01 s, and PyYAML's `CSafeLoader` 0.3 s, as long as the rest of an `emit`.
"""

import importlib.util
import re
from pathlib import Path
from typing import NamedTuple

from selbuild.catalog.schema import Schema, qualified
from selbuild.catalog.variants import functional_variant, out_variant
from selbuild.diagnostics import failure, quoted
from selbuild.formats.text import StrPath, display_path, read_text, reject_broken_text
from selbuild.model.names import is_operator_name

_TEXT_FIELDS = ("func", "variants", "autogen", "tags")
# An operator with one of these has kernels of its own.
_KERNEL_FIELDS = ("dispatch", "structured_delegate")
# The key, the rest of its line, and whether the value goes on below.
_FIELD = re.compile(rf"\n(?:- |  )({'|'.join(_TEXT_FIELDS + _KERNEL_FIELDS)}): *(.*)(\n   )?")
_PLAIN_START = re.compile(r"[A-Za-z_]|\[.*\]")


class Declaration(NamedTuple):
    """Schemas stay text until one is asked for, as most runs need only the names."""

    # For an `autogen` variant, the schema that it is derived from.
    signature: str
    is_method: bool = False
    is_generated: bool = False


class Aten:
    def __init__(self, path: StrPath, *, in_full: bool = False) -> None:
        """`in_full` reads the values that span several lines too, which is slow."""
        self.path = display_path(path)
        text = read_text(path)
        reject_broken_text(text, self.path)
        self.declarations: dict[str, Declaration] = {}
        self.entries = [] if in_full else _scan(text)
        if not self.entries:
            from selbuild.catalog.aten_yaml import parse_entries

            self.entries = list(parse_entries(text, self.path))
        for entry in self.entries:
            signature = entry["func"]
            is_method = "method" in entry.get("variants", "")
            self.declarations[_name(signature)] = Declaration(signature, is_method)
            for name in _generated(entry):
                self.declarations[qualified(name)] = Declaration(signature, is_generated=True)
        if bad := [name for name in self.declarations if not is_operator_name(name)]:
            raise failure("bad-name", f"{quoted(bad[0])} is not an operator name", self.path)

    def schema(self, name: str) -> Schema:
        declaration = self.declarations[name]
        try:
            schema = Schema.parse(declaration.signature)
        except ValueError as problem:
            message = f"the schema of {name} is broken: {problem}"
            raise failure("bad-schema", message, self.path) from None
        if not declaration.is_generated:
            return schema
        return (out_variant if name.endswith("out") else functional_variant)(schema, name)


def installed_torchgen_file(relative: str) -> Path | None:
    return installed_file("torchgen", f"packaged/{relative}")


def installed_file(package: str, relative: str) -> Path | None:
    """A file of an installed package, found without importing anything."""
    spec = importlib.util.find_spec(package)
    directories = (spec and spec.submodule_search_locations) or ()
    candidates = (Path(directory, relative) for directory in directories)
    return next(filter(Path.is_file, candidates), None)


def _name(signature: str) -> str:
    return qualified(signature.partition("(")[0].strip())


def _generated(entry: dict[str, str]) -> list[str]:
    """torchgen passes over `autogen` on an operator that only calls others, unless it is core."""
    if "autogen" not in entry:
        return []
    is_kept = entry.keys() & _KERNEL_FIELDS or "core" in re.findall(r"\w+", entry.get("tags", ""))
    return entry["autogen"].replace(",", " ").split() if is_kept else []


def _scan(text: str) -> list[dict[str, str]]:
    """The entries, many times faster than a YAML parser; none if the layout is unusual."""
    text = f"\n{text}"
    entries: list[dict[str, str]] = []
    for key, value, goes_on in _FIELD.findall(text):
        if key == "func":
            entries.append({})
        if not entries or (key in _TEXT_FIELDS and (goes_on or not _PLAIN_START.match(value))):
            return []
        entries[-1][key] = value.partition(" #")[0]
    return entries if text.count("\n- ") == text.count("\n- func:") == len(entries) else []
