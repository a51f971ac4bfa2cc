"""ATen's operators, from `native_functions.yaml`.

Scanning its lines takes 0.01 s, and PyYAML's `CSafeLoader` 0.3 s, as long as the rest of an `emit`.
"""

import importlib.util
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from selbuild.catalog.schema import Schema, functional_variant, out_variant, qualified
from selbuild.diagnostics import failure, quoted
from selbuild.formats.document import parse_document
from selbuild.formats.text import StrPath, display_path, read_text, reject_broken_text
from selbuild.model.frozen import Foreign, Listed, Mapped
from selbuild.model.operator import is_operator_name

_TEXT_FIELDS = ("func", "variants", "autogen", "tags")
# An operator with one of these has kernels of its own.
_KERNEL_FIELDS = ("dispatch", "structured_delegate")
# The key, the rest of its line, and whether the value goes on below.
_FIELD = re.compile(rf"\n(?:- |  )({'|'.join(_TEXT_FIELDS + _KERNEL_FIELDS)}): *(.*)(\n   )?")
_PLAIN_START = re.compile(r"[A-Za-z_]|\[.*\]")


class _Entry(Foreign):
    func: str
    variants: Listed[list[str]] | None = None
    autogen: Listed[list[str]] | None = None
    tags: Listed[list[str]] | None = None
    dispatch: Mapped[dict[str, object]] | None = None
    structured_delegate: str | None = None
    # For autograd, which is the only one to ask.
    ufunc_inner_loop: Mapped[dict[str, object]] | None = None
    manual_cpp_binding: bool = False


class Declaration(NamedTuple):
    # For an `autogen` variant, those of the entry that it is derived from.
    fields: dict[str, str]
    is_generated: bool = False

    @property
    def is_method(self) -> bool:
        return not self.is_generated and "method" in self.fields.get("variants", "")


class Aten:
    def __init__(self, path: StrPath, *, in_full: bool = False) -> None:
        """`in_full` reads the values that span several lines too, which is slow."""
        self.path = display_path(path)
        text = read_text(path)
        reject_broken_text(text, self.path)
        self.declarations: dict[str, Declaration] = {}
        # Schemas stay text until one is asked for, as most runs need only the names.
        self.schema = cache(self._schema)
        for entry in (not in_full and _scan(text)) or _parse(text, self.path):
            name = entry["func"].partition("(")[0].strip()
            self.declarations[qualified(name)] = Declaration(entry)
            for name in _generated(entry):
                self.declarations[qualified(name)] = Declaration(entry, is_generated=True)
        if bad := [name for name in self.declarations if not is_operator_name(name)]:
            raise failure("bad-name", f"{quoted(bad[0])} is not an operator name", self.path)

    def _schema(self, name: str) -> Schema:
        fields, is_generated = self.declarations[name]
        try:
            schema = Schema.parse(fields["func"])
        except ValueError as problem:
            message = f"the schema of {name} is broken: {problem}"
            raise failure("bad-schema", message, self.path) from None
        if not is_generated:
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


def _parse(text: str, path: str) -> Iterator[dict[str, str]]:
    """The entries by the YAML parser. A list, or the keys of a mapping, become one text."""
    document = parse_document(text, path)
    entries = document.data if isinstance(document.data, list) else []
    keys = {key for entry in entries if isinstance(entry, dict) for key in entry}
    if "func" not in keys or "op" in keys:
        message = "this is not ATen's native_functions.yaml, which is a list of 'func' entries"
        raise failure("unknown-format", message, path, "pass a kernel library with --kernels")
    for entry in document.validated(list[_Entry], entries):
        fields = entry.model_dump(exclude_defaults=True)
        yield {
            key: ", ".join(v) if isinstance(v, list | dict) else str(v) for key, v in fields.items()
        }
