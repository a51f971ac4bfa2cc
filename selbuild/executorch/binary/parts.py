"""The parts of an ExecuTorch binary, known by the names of its libraries, files and symbols."""

import functools
import re
from collections.abc import Iterator, Sequence

from selbuild.binary.footprint import TOOLCHAIN, TOOLCHAIN_FILE, TOOLCHAIN_SYMBOL
from selbuild.binary.image import Image
from selbuild.executorch.backends import selectable
from selbuild.executorch.release.stock import BACKENDS, LIBRARIES
from selbuild.formats.packaged import table_rows

CORE, REGISTRATION, LOG_TEXT, THREADS = "core runtime", "registration", "log text", "thread pool"
PRIM, PORTABLE = "prim kernels", "portable kernels"
TOKENIZERS, SHADERS, VULKAN = "tokenizers", "Vulkan shaders", "VulkanBackend"
# Libraries that the tokenizers bring, and that an app without them may have for itself.
FOR_TOKENIZERS = "for tokenizers"
BLAS, LLM_RUNNER, BINDINGS = "BLAS and Eigen", "LLM runner", "language bindings"

_Rules = tuple[re.Pattern[str], Sequence[str]]


def _rules(*pairs: tuple[str, str]) -> _Rules:
    """One pattern with a group for each part; the first that matches counts."""
    return re.compile("|".join(f"({pattern})" for pattern, _ in pairs)), [part for _, part in pairs]


_FILES = _rules(
    (r"Register(?:CodegenUnboxedKernels|Kernels)", REGISTRATION),
    (r"lock\.cpp", REGISTRATION),
    (r"(?:register_prim_ops|et_view|et_copy_index)\.", PRIM),
)
# By a library's name, without `lib` and its suffix, or by a CMake target's.
_LIBRARIES = _rules(
    *((f"{b.target}|{b.libraries or b.target}", name) for name, b in BACKENDS.items()),
    (r"vulkan_", VULKAN),
    (r".*(?:threadpool|cpuinfo)", THREADS),
    (r"eigen_blas", BLAS),
    (r"tokenizers|sentencepiece|regex_lookahead", TOKENIZERS),
    (r"re2$|pcre2|absl_|protobuf", FOR_TOKENIZERS),
    (r"extension_(?:llm|asr)|executorch_llm", LLM_RUNNER),
    (r"fbjni|extension_apple", BINDINGS),
    *((stock.libraries, f"{name} kernels") for name, stock in LIBRARIES.items()),
    (r"executorch(?:_core|_etdump)?$|extension_|etdump|flatcc|bundled_program", CORE),
)
_STARTS = {"IN": r"_Z(?:T[VIS]|GV|Z)*NK?", "CLASS": r"(?:[-+]\[|_?OBJC_\w+\$_)"}
_SYMBOLS = _rules(
    *((backend.symbols, backend.name) for backend in selectable()),
    *((pattern, part) for part, pattern in table_rows(__file__, "symbols.txt", **_STARTS)),
)
# Its magic number and version; and the end of a function that no other follows.
_SHADER = re.compile(rb"\x03\x02\x23\x07\0[\0-\x0f]\x01\0")
_SHADER_END = re.compile(rb"\x38\0\x01\0(?!\x36\0\x05\0)")
_ORIGIN = re.compile(r"(?:.*[/\\])?([^/\\(]*)\((.*)\)")
_CMAKE_TARGET = re.compile(r"CMakeFiles[/\\]([^/\\]+)\.dir[/\\]")


def _first(rules: _Rules, name: str) -> str | None:
    pattern, parts = rules
    match = pattern.match(name)
    return parts[match.lastindex - 1] if match and match.lastindex else None


@functools.lru_cache(maxsize=4096)
def split_origin(origin: str) -> tuple[str, str]:
    """The library or CMake target, if there is one, and the object file; without their folders."""
    if member := _ORIGIN.fullmatch(origin):
        return member[1], re.split(r"[/\\]", member[2])[-1]
    targets = _CMAKE_TARGET.findall(origin)
    return targets[-1] if targets else "", re.split(r"[/\\]", origin)[-1]


@functools.lru_cache(maxsize=4096)
def part_of_file(library: str, file: str = "") -> str | None:
    if TOOLCHAIN_FILE.match(library or file):
        return TOOLCHAIN
    return _first(_FILES, file) or _first(_LIBRARIES, library.removeprefix("lib").partition(".")[0])


def part_of_symbol(name: str) -> str | None:
    return _first(_SYMBOLS, name) or (TOOLCHAIN if TOOLCHAIN_SYMBOL.match(name) else None)


def shaders(image: Image) -> Iterator[tuple[int, int]]:
    """Where each SPIR-V module starts and ends."""
    for section in (section for section in image.sections if section.kind == "data"):
        at = 0
        while (first := _SHADER.search(section.data, at)) and (
            last := _SHADER_END.search(section.data, first.end())
        ):
            at = last.end()
            yield section.address + first.start(), section.address + at
