"""The parts of an ExecuTorch binary, known by the names of its libraries, files and symbols."""

import functools
import re
from collections.abc import Iterator, Sequence

from selbuild.binary.footprint import TOOLCHAIN, TOOLCHAIN_FILE, TOOLCHAIN_SYMBOL
from selbuild.binary.image import Image
from selbuild.executorch.backends import selectable
from selbuild.executorch.release.stock import BACKENDS, LIBRARIES

CORE, REGISTRATION, LOG_TEXT, THREADS = "core runtime", "registration", "log text", "thread pool"
PRIM, PORTABLE, OPTIMIZED = "prim kernels", "portable kernels", "optimized kernels"
TOKENIZERS, SHADERS, VULKAN = "tokenizers", "Vulkan shaders", "VulkanBackend"
# Libraries that the tokenizers bring, and that an app without them may have for itself.
FOR_TOKENIZERS = "for tokenizers"
BLAS, FFT, LLM_RUNNER, BINDINGS = "BLAS and Eigen", "FFT", "LLM runner", "language bindings"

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
# The start of a mangled name, up to its outermost namespace.
_IN = r"_Z(?:T[VIS]|GV|Z)*NK?"
_OF_BACKEND = rf"{_IN}10executorch8backends"
_CLASS = r"(?:[-+]\[|_?OBJC_\w+\$_)"
_SYMBOLS = _rules(
    *((backend.symbols, backend.name) for backend in selectable()),
    (
        rf"{_IN}(?:16executorchcoreml|10inmemoryfs)|{_OF_BACKEND}6coreml|{_CLASS}ETCoreML",
        "CoreMLBackend",
    ),
    (rf"{_IN}(?:3mlx|12mlx_delegate)|{_OF_BACKEND}3mlx", "MLXBackend"),
    (rf"{_IN}8mpsgraph|{_OF_BACKEND}3mps", "MPSBackend"),
    (rf"{_OF_BACKEND}3qnn", "QnnBackend"),
    (rf"{_OF_BACKEND}3arm(?!\d+V[Gg][Ff])|ethosu_|ETHOSU_", "EthosUBackend"),
    (rf"{_IN}(?:10tokenizers|13sentencepiece|5Darts|\d+unicode_)", TOKENIZERS),
    (rf"{_IN}(?:3re2|4absl|6google8protobuf)|_?pcre2_", FOR_TOKENIZERS),
    (rf"{_IN}5Eigen|i?[sdcz][a-z2]{{3,5}}_$", BLAS),
    (rf"{_IN}9pocketfft", FFT),
    (rf"{_IN}10executorch9extension3(?:llm|asr)", LLM_RUNNER),
    (rf"{_IN}(?:8facebook3jni|14executorch_jni)|Java_org_pytorch|{_CLASS}ExecuTorch", BINDINGS),
    (rf"{_IN}7torchao", "torchao kernels"),
    (rf"fht_|{_IN}(?:10executorch)?\d+(?:fast_)?hadamard_", "llm kernels"),
    (rf"(?:pthreadpool|cpuinfo)_|{_IN}10executorch9extension10threadpool", THREADS),
    (rf"{_IN}5torch8executor8function(?:.*8prim_ops|\d+et_)", PRIM),
    (rf"{_IN}(?:5torch8executor8function|10executorch9extension22WrapUnboxed)", REGISTRATION),
    (rf"{_IN}(?:5torch8executor6native\d+opt_|10executorch7cpublas)", OPTIMIZED),
    (r"_Z.*?5torch8executor6native\d+(?:(?:de)?quantize|choose_qparams)", "quantized kernels"),
    (rf"{_IN}8cortex_m|arm_(?:nn_|\w+_s(?:4|8|16))", "cortex_m kernels"),
    (rf"{_IN}5torch8executor|_Z.*?5torch8executor6native", PORTABLE),
    (
        rf"{_IN}(?:10executorch(?!8backends)|21executorch_flatbuffer|11flatbuffers|3c10)|et_pal_",
        CORE,
    ),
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
