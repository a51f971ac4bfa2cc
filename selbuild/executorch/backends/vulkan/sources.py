"""Reads from a checkout which shaders each operator can name, and which files it needs.

An operator builds a shader's name by joining string literals, and the suffixes of its tensors'
dtypes and storage types. So on any device and at any shape, the name is spelled from the *words*
of the code that the operator can reach. Every branch of that code counts.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from selbuild.collect import closure, grouped
from selbuild.executorch.backends.vulkan.node import INPUT, OUTPUT, STORAGES
from selbuild.executorch.backends.vulkan.templates import RUNTIME, TEMPLATES
from selbuild.formats.cpp_outline import STRING, outline
from selbuild.formats.text import read_text

_OPERATORS, _IMPLEMENTATIONS = "graph/ops", "graph/ops/impl"
STORAGE_WORDS = frozenset(f"_{name}" for name in STORAGES.values() if name != "any")

# The only ways from the rest of the backend to a shader, besides the operators.
_COPIES = {INPUT: "set_input_tensor", OUTPUT: "set_output_tensor"}
_SUFFIXERS = frozenset({"add_dtype_suffix", "add_storage_type_suffix"})
_LOOKUPS = frozenset({"VK_KERNEL", "VK_KERNEL_FROM_STR", "get_shader_info"})
_REGISTRATION = re.compile(r"\bVK_REGISTER_OP\s*\(\s*([\w.]+)\s*,([^;]*);")
_INCLUDE = re.compile(r'#\s*include\s*[<"](?:.*/)?([^/\n]+)[>"]')
_MACRO_CALL = re.compile(r"\b[A-Z][A-Z0-9_]+\s*\(([\w\s,]+)\)")
_SUFFIX_CASES = re.compile(r'((?:case [\w:]+:\s*)+)\w+ \+= "(\w+)"')
_COMPARISON = re.compile(r"(?:[=!]=|\bcase)\s*[\w:]+|[\w:]+(?=\s*[=!]=)")
_ENUMERATOR = re.compile(r"(?:\bk|\b(?:Scalar|Storage)Type::)([A-Z]\w+)")
# A tensor that is given no storage type takes the one that the model's compile options name.
_ANY_STORAGE = re.compile(
    r"\b(?:add_tensor|TmpTensor)\b(?![^;]*(?i:storage|kBuffer|kTexture))|\bsuggested_storage_type"
)
# A value has a dtype of its own even as a scalar, unless it is seen to be a tensor.
_DTYPE_OF = re.compile(r"\bdtype_of\(([^()]*(?:\([^()]*\)[^()]*)*)\)(?!\s*[=!]=)")
_AS_TENSOR = re.compile(
    r"(?:_type_of|sizes_of|_layout_of|dim_of|_storage|_ubo|_pc_of|get_tref|_like)\(\s*(\w+)[,)]"
    r"|\b(\w+)(?:, vkapi::k(?:Read|Write)| = (?:graph\.add_tensor|args\.at\(\d\)\.refs))"
)
_SCALAR_WORDS = frozenset({"_float", "_int32", "_uint8"})
# Text or an enumerator that is made in another way than from a literal.
_COMPUTED = re.compile(
    r"\b(?:to_string|o?stringstream|sn?printf|format)\b|##|\+= '"
    r"|name\b[^;]*(?:\.(?:replace|erase|pop_back)|(?:get|extract)_string)\("
    r"|_cast<[\w:]*(?:Scalar|Storage)Type>"
)


class Unknown(Exception):
    """The sources are not laid out as these rules expect. The argument says how."""


class Code(NamedTuple):
    """One definition."""

    file: Path
    names: frozenset[str]
    text: str


class Sources:
    def __init__(self, checkout: Path) -> None:
        self._in_file = {file: list(_definitions(file)) for file in source_files(checkout)}
        included = {file: set(_INCLUDE.findall(read_text(file))) for file in self._in_file}
        includes = {file: [f for f in included if f.name in included[file]] for file in included}
        self._in_sight = cache(lambda file: closure([file], includes.__getitem__))
        everything = [code for found in self._in_file.values() for code in found]
        inside = [code for code in everything if _is_under(code.file, _OPERATORS)]
        self._named = grouped((name, code) for code in inside for name in code.names)
        self.used_by, self.words_in = cache(self._used_by), cache(self._words_in)
        self._suffixes = {
            _enumerator(label): word
            for code in inside
            if code.names & _SUFFIXERS
            for labels, word in _SUFFIX_CASES.findall(code.text)
            for label in _ENUMERATOR.findall(labels)
        }
        # For each operator, what registers it: a definition that only names its function.
        self.entries: defaultdict[str, list[Code]] = defaultdict(list)
        for code in everything:
            for name, function in _REGISTRATION.findall(code.text):
                self.entries[name].append(Code(code.file, frozenset(), function))
        self.operators = frozenset(self.entries)
        outside = [code for code in everything if not _is_under(code.file, _OPERATORS)]
        for kind, function in _COPIES.items():
            self.entries[kind] = [code for code in outside if function in code.names]
        self._check(code for code in outside if code.names.isdisjoint(_COPIES.values()))

    def _check(self, others: Iterable[Code]) -> None:
        if not (self.operators and all(self.entries.values()) and self._suffixes):
            raise Unknown("they register operators or name shaders in an unknown way")
        for code in (code for code in others if code.file.stem != "ShaderRegistry"):
            # The graph holds nodes of every class, but only an operator makes one.
            called = [used for used in self.used_by(code) if not _is_of_a_class(used)]
            if any(map(_looks_up, [code, *closure(called, self.used_by)])):
                raise Unknown(f"{code.file.name} asks for a shader outside any operator")

    def _used_by(self, code: Code) -> list[Code]:
        """By name alone, so every overload. Another source file's needs a declaration in sight."""
        # What has no name that could be read may be a part of anything in its file.
        used = [other for other in self._in_file[code.file] if not other.names]
        # A header's macros and templates are expanded elsewhere.
        is_expanded = any(map(str.isupper, code.names)) or "template" in _identifiers(code.text)
        sees_all = is_expanded and code.file.suffix == ".h" and _is_under(code.file, _OPERATORS)
        for name in _identifiers(code.text) & self._named.keys():
            found = self._named[name]
            seen = [other for other in found if other.file in self._in_sight(code.file)]
            is_declared = any(o.file.suffix == ".h" or o.text.endswith(";") for o in seen)
            used += found if sees_all or is_declared else seen
        return used

    def _run_by(self, code: Code) -> list[Code]:
        called = _literals(code.text) & self.operators
        return self.used_by(code) + [entry for name in called for entry in self.entries[name]]

    def words(self, kind: str) -> set[str] | None:
        """What an operator spells names from, besides its operands' suffixes. None if not known."""
        found = [self.words_in(code) for code in closure(self.entries[kind], self._run_by)]
        return None if None in found else set().union(*filter(None, found))

    def _words_in(self, code: Code) -> set[str] | None:
        if code.names & _SUFFIXERS:
            return set()
        bare = re.sub(STRING, " ", code.text)
        is_naming = _looks_up(code) or re.search("(?:kernel|shader)_name", bare)
        if is_naming and not _is_of_a_class(code) and _COMPUTED.search(bare):
            return None
        # A macro may quote its arguments.
        words = _literals(code.text).union(*map(_identifiers, _MACRO_CALL.findall(bare)))
        made = map(_enumerator, _ENUMERATOR.findall(_COMPARISON.sub(" ", bare)))
        words.update(self._suffixes[name] for name in made if name in self._suffixes)
        tensors = {name for names in _AS_TENSOR.findall(bare) for name in names}
        if not tensors.issuperset(_DTYPE_OF.findall(bare)):
            words |= _SCALAR_WORDS
        return words | STORAGE_WORDS if _ANY_STORAGE.search(bare) else words

    def registered_in(self, file: Path) -> set[str]:
        return {name for name in self.operators if any(e.file == file for e in self.entries[name])}

    def unneeded_files(self, operators: Iterable[str]) -> set[Path]:
        """Those that the backend links without, if it registers only `operators`."""
        compiled = {file for file in self._in_file if file.suffix == ".cpp"}
        optional = {file for file in compiled if _is_under(file, _IMPLEMENTATIONS)}
        registering = {entry.file for name in operators for entry in self.entries[name]}
        first = (code for f in registering | (compiled - optional) for code in self._in_file[f])

        def step(code: Code) -> list[Code]:
            # A source is compiled whole, but of a header only what is used.
            return self.used_by(code) + self._in_file[code.file] * (code.file in compiled)

        return optional - {code.file for code in closure(first, step)}


def source_files(checkout: Path) -> list[Path]:
    found = (checkout / RUNTIME).rglob("*")
    code = (file for file in found if file.suffix in (".cpp", ".h"))
    return sorted(file for file in code if not file.is_relative_to(checkout / TEMPLATES))


def _definitions(file: Path) -> Iterable[Code]:
    for definition in outline(read_text(file)):
        head = definition.text.partition("(")[0]
        # Whoever names a class may call any of its methods.
        owners = re.findall(r"(\w+)::~?\w+\s*$", head)
        # A macro that is used here is not defined here.
        macro = re.match(r"\s*([A-Z][A-Z0-9_]+)\s*[({]", definition.text)
        names = definition.names.union(owners).difference(macro.groups() if macro else ())
        if macro and not names:  # Such as a block of registrations: nothing can call it.
            names = frozenset({""})
        if names or "{" in definition.text:
            yield Code(file, names, definition.text)


def _is_under(file: Path, folder: str) -> bool:
    return f"{RUNTIME}/{folder}/" in file.as_posix()


def _is_of_a_class(code: Code) -> bool:
    return bool(re.search(r"::~?\w+\s*$|\b(?:class|struct)\b", code.text.partition("(")[0]))


@cache
def _identifiers(text: str) -> set[str]:
    return set(re.findall(r"\b[A-Za-z_]\w*", re.sub(STRING, " ", text)))


@cache
def _literals(text: str) -> set[str]:
    return {literal[1:-1] for literal in re.findall(STRING, text)}


def _looks_up(code: Code) -> bool:
    return not _LOOKUPS.isdisjoint(_identifiers(code.text))


def _enumerator(name: str) -> str:
    """`kTexture2D` and `StorageType::TEXTURE_2D` are one."""
    return name.replace("_", "").lower()
