"""Reads from a checkout which shaders each operator can name, and which files it needs.

An operator builds a shader's name by joining string literals, and the suffixes of its tensors'
dtypes and storage types. So on any device and at any shape, the name is spelled from the *words*
of the code that the operator can reach. Every branch of that code counts.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from selbuild.collect import closure, grouped
from selbuild.diagnostics import SelbuildError
from selbuild.executorch.backends.vulkan.payload import DTYPES, INPUT, OUTPUT
from selbuild.executorch.backends.vulkan.rules import (
    RUNTIME,
    STORAGE_WORDS,
    TEMPLATES,
    Rules,
    source_files,
    spelled_from,
)
from selbuild.formats.cpp import IDENTIFIER, Definition, code_in, definitions_in
from selbuild.formats.document import read_document
from selbuild.formats.text import digest_of, read_text

_OPERATORS, _IMPLEMENTATIONS = "graph/ops", "graph/ops/impl"

_SUFFIXES = STORAGE_WORDS.union(f"_{dtype}" for dtype in DTYPES.values())
# A shader that no operator spells may be named in a way that is not understood, so it is kept.
# These are left over from operators that were rewritten.
_LEFT_OVER = re.compile(
    r"\w+_no_pc_|buffer_to_buffer_|col2im_|repeat_channel_|conv2d_pw_q8ta_q8csw_q8to_tiled_"
    r"|(?:quantize_and_pack_4w4c|unpack_4w4c_and_dequantize)_per_tensor_"
)
# The files that choose among the branches, and their digests in 1.3 to 1.5.
_READ = {
    "products": (("Linear.cpp", "Matmul.cpp", "GemmCoopmat.h"), {"e761b765a13035f0"}),
    "convolutions": (("Convolution.cpp",), {"be5bc5b176dae2aa", "a34add1b26176c73"}),
}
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

_FOR_ALL = "generate_variant_forall"


class Unknown(Exception):
    """The sources are not laid out as these rules expect. The argument says how."""


class Sources:
    """Raises Unknown."""

    def __init__(self, checkout: Path) -> None:
        self.checkout = checkout
        files = (file for file in source_files(checkout) if file.suffix != ".yaml")
        self._in_file = {file: list(_definitions(file)) for file in files}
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
        self.entries: defaultdict[str, list[Definition]] = defaultdict(list)
        for code in everything:
            for name, function in _REGISTRATION.findall(code.text):
                self.entries[name].append(Definition(frozenset(), function, file=code.file))
        self.operators = frozenset(self.entries)
        outside = [code for code in everything if not _is_under(code.file, _OPERATORS)]
        for kind, function in _COPIES.items():
            self.entries[kind] = [code for code in outside if function in code.names]
        self._check(code for code in outside if code.names.isdisjoint(_COPIES.values()))
        self.rules = self._rules(checkout)

    def _rules(self, checkout: Path) -> Rules:
        try:
            shaders = frozenset(shader_names(checkout / TEMPLATES))
        except (SelbuildError, LookupError, TypeError, AttributeError, ValueError):
            raise Unknown("their shaders are described in an unknown way") from None
        names = " ".join(shaders | self.operators)
        is_useful = cache(lambda word: bool(word) and " " not in word and word in names)
        found = {kind: self.words(kind) for kind in self.entries}
        words = {
            k: None if v is None else frozenset(filter(is_useful, v)) for k, v in found.items()
        }
        spelled = (spelled_from(_SUFFIXES | v, shaders) for v in words.values() if v)
        droppable = frozenset(filter(_LEFT_OVER.match, shaders)).union(*spelled)
        folder = checkout / RUNTIME / _IMPLEMENTATIONS
        branches = frozenset(
            name
            for name, (files, digests) in _READ.items()
            if digest_of(" ".join(code_in(folder / file for file in files).split())) in digests
        )
        files = sorted(folder.glob("**/*.cpp"), key=Path.as_posix)
        code = b"".join(word for file in files for word in file.read_bytes().split())
        return Rules(droppable, words, branches, hashlib.sha256(code).hexdigest()[:16])

    def _check(self, others: Iterable[Definition]) -> None:
        if not (self.operators and all(self.entries.values()) and self._suffixes):
            raise Unknown("they register operators or name shaders in an unknown way")
        for code in (code for code in others if code.file.stem != "ShaderRegistry"):
            # The graph holds nodes of every class, but only an operator makes one.
            called = [used for used in self.used_by(code) if not _is_of_a_class(used)]
            if any(map(_looks_up, [code, *closure(called, self.used_by)])):
                raise Unknown(f"{code.file.name} asks for a shader outside any operator")

    def _used_by(self, code: Definition) -> list[Definition]:
        """By name alone, so every overload. Another source file's needs a declaration in sight."""
        # What has no name that could be read may be a part of anything in its file.
        used = [other for other in self._in_file[code.file] if not other.names]
        # A header's macros and templates are expanded elsewhere.
        is_expanded = any(map(str.isupper, code.names)) or "template" in code.mentions
        sees_all = is_expanded and code.file.suffix == ".h" and _is_under(code.file, _OPERATORS)
        for name in code.mentions & self._named.keys():
            found = self._named[name]
            seen = [other for other in found if other.file in self._in_sight(code.file)]
            is_declared = any(o.file.suffix == ".h" or o.text.endswith(";") for o in seen)
            used += found if sees_all or is_declared else seen
        return used

    def _run_by(self, code: Definition) -> list[Definition]:
        called = code.literals & self.operators
        return self.used_by(code) + [entry for name in called for entry in self.entries[name]]

    def words(self, kind: str) -> set[str] | None:
        """What an operator spells names from, besides its operands' suffixes. None if not known."""
        found = [self.words_in(code) for code in closure(self.entries[kind], self._run_by)]
        return None if None in found else set().union(*filter(None, found))

    def _words_in(self, code: Definition) -> set[str] | None:
        if code.names & _SUFFIXERS:
            return set()
        bare = code.code
        is_naming = _looks_up(code) or re.search("(?:kernel|shader)_name", bare)
        if is_naming and not _is_of_a_class(code) and _COMPUTED.search(bare):
            return None
        # A macro may quote its arguments.
        words = code.literals.union(*map(IDENTIFIER.findall, _MACRO_CALL.findall(bare)))
        made = map(_enumerator, _ENUMERATOR.findall(_COMPARISON.sub(" ", bare)))
        words.update(self._suffixes[name] for name in made if name in self._suffixes)
        tensors = {name for names in _AS_TENSOR.findall(bare) for name in names}
        if not tensors.issuperset(_DTYPE_OF.findall(bare)):
            words |= _SCALAR_WORDS
        return words | STORAGE_WORDS if _ANY_STORAGE.search(bare) else words

    def unneeded_files(self, operators: Iterable[str]) -> set[Path]:
        """Those that the backend links without, if it registers only `operators`."""
        compiled = {file for file in self._in_file if file.suffix == ".cpp"}
        optional = {file for file in compiled if _is_under(file, _IMPLEMENTATIONS)}
        registering = {entry.file for name in operators for entry in self.entries[name]}
        first = (code for f in registering | (compiled - optional) for code in self._in_file[f])

        def step(code: Definition) -> list[Definition]:
            # A source is compiled whole, but of a header only what is used.
            return self.used_by(code) + self._in_file[code.file] * (code.file in compiled)

        return optional - {code.file for code in closure(first, step)}


def _definitions(file: Path) -> Iterable[Definition]:
    for definition in definitions_in(file):
        head = definition.text.partition("(")[0]
        # Whoever names a class may call any of its methods.
        owners = re.findall(r"(\w+)::~?\w+\s*$", head)
        # A macro that is used here is not defined here.
        macro = re.match(r"\s*([A-Z][A-Z0-9_]+)\s*[({]", definition.text)
        names = definition.names.union(owners).difference(macro.groups() if macro else ())
        if macro and not names:  # Such as a block of registrations: nothing can call it.
            names = frozenset({""})
        if names or "{" in definition.text:
            yield replace(definition, names=names)


def _is_under(file: Path, folder: str) -> bool:
    return f"{RUNTIME}/{folder}/" in file.as_posix()


def _is_of_a_class(code: Definition) -> bool:
    return bool(re.search(r"::~?\w+\s*$|\b(?:class|struct)\b", code.text.partition("(")[0]))


def _looks_up(code: Definition) -> bool:
    return not _LOOKUPS.isdisjoint(code.mentions)


def _enumerator(name: str) -> str:
    """`kTexture2D` and `StorageType::TEXTURE_2D` are one."""
    return name.replace("_", "").lower()


@lru_cache(maxsize=2)
def sources_of(checkout: Path, _times: tuple[int, ...]) -> Sources | str:
    """Text says why the rules cannot be read. `_times` tell a checkout that has changed."""
    try:
        return Sources(checkout)
    except Unknown as problem:
        return f"the rules cannot follow its sources: {problem}"


def shader_names(folder: Path) -> set[str]:
    """Raises LookupError, TypeError or AttributeError for a description of an unknown shape."""
    described: dict[str, Any] = {}
    for file in sorted(folder.rglob("*.yaml")):
        described |= read_document(file).data
    plain = {file.stem for file in folder.rglob("*.glsl")} - described.keys()
    return plain.union(*map(_variants, described.values()))


def _variants(template: Any) -> Iterator[str]:
    for variant in template["shader_variants"]:
        axes = variant.get(_FOR_ALL, template.get(_FOR_ALL)) or {}
        choices = (_suffixes(values) for name, values in axes.items() if name not in variant)
        for suffixes in product(*choices):
            yield "_".join([variant["NAME"], *filter(None, suffixes)])


def _suffixes(values: Any) -> Iterator[str]:
    if isinstance(values, dict):  # Several parameters that vary together.
        for combination in values["combos"]:
            joined = "_".join(filter(None, map(str, combination["parameter_values"])))
            yield str(combination.get("suffix", joined))
        return
    for value in values:
        if "RANGE" in value:
            first, last = value["RANGE"]
            prefix = f"{value['SUFFIX']}_" if value.get("SUFFIX") else ""
            yield from (f"{prefix}{number}" for number in range(first, last + 1))
        else:
            yield str(value.get("SUFFIX", value["VALUE"]))
