"""Has CMSIS-NN abort where it would call a dropped variant, which the link then omits."""

import re
from pathlib import Path

from selbuild.executorch.cmake.contents import Contents
from selbuild.executorch.cmake.edits import Edits, is_replaceable
from selbuild.executorch.cortex_m.models import CALLS, MARK, MVE, NAME, unreached
from selbuild.formats.cpp import code_in
from selbuild.formats.text import digest_of, read_text
from selbuild.model.selector import Selector

_LIBRARY, _KERNELS = "cmsis-nn", "backends/cortex_m/ops"
# Digests of what the rules were read from: the revisions that ExecuTorch 1.2 to 1.5 pin, and the
# statements in which its kernels pass their shapes on.
_REVISIONS = {"ac89a28382cffc6e", "add8cf32ec14dc80", "2e4107dae73221c4"}
_PASSING = {"ab83ce31c8d12b7e", "c7b2488460252740", "5bd39e39627f6ba2"}
_PASSES = re.compile(r"[^;{}]*(?:(?:input|weight)\.size\(|_params\.|cmsis_nn_dims|ArrayRef)[^;]*")
_CALLER = re.compile(r"\barm_\w*conv\w*_s8\s*\(|\bquantized_\w*conv2d_out\b")
# It traps, since to log would bring in printf. A debugger finds the text in a register.
_STUB = """\
__attribute__((noreturn, unused)) static void selbuild_abort(const char* why) {
  __asm__ volatile("" : : "r"(why));
  __builtin_trap();
}
"""


def dropped_variants(
    edits: Edits, contents: Contents, selector: Selector
) -> dict[str, frozenset[str]]:
    """For the plan's `Found.dropped`."""
    dropped = frozenset[str]() if selector.include_all_operators else unreached(selector)
    if dropped and (reason := obstacle(contents)):
        edits.say(f"{NAME} is left whole, since {reason}")
        return {}
    return {NAME: dropped} if dropped else {}


def obstacle(contents: Contents) -> str | None:
    description, checkout = contents.description, contents.checkout
    if not (checkout and description.compiled([_LIBRARY])):
        return "this build does not compile it"
    sources = [path for _, path in _sources(contents)]
    if len(sources) != len(CALLS) or revision(sources) not in _REVISIONS:
        return "the rules are not for this revision of it"
    if passing(checkout) not in _PASSING:
        return "the rules are not for the way that these kernels call it"
    for target in description.compiled(description.shipped - {_LIBRARY}).values():
        for _, path in target.files(with_c=True):
            if path.parent != checkout / _KERNELS and _CALLER.search(read_text(path)):
                return f"{path.name} runs convolutions too"
    caller = contents.prebuilt.naming(rb"arm_\w{0,20}conv\w{0,30}_s8\0")
    return f"{caller.name} runs convolutions too" if caller else None


def cut(edits: Edits, contents: Contents, dropped: frozenset[str]) -> None:
    for source, path in _sources(contents):
        # Each source has one public function, which makes the calls, and ends with it.
        before, public, rest = read_text(path).partition("\narm_cmsis_nn_status arm_")
        edits.rewrite(_LIBRARY, source, path, before + stubs(path.name, dropped) + public + rest)
    edits.say(f"{NAME} keeps only the convolutions that these shapes reach")


def stubs(file: str, dropped: frozenset[str]) -> str:
    """Macros for the calls in `file`. A call that follows a stub is dead, and links nothing."""
    with_mve, without = (
        "".join(
            f'#define {name}(...) (selbuild_abort("{MARK}{name}{core}"), {name}(__VA_ARGS__))\n'
            for name in CALLS[file]
            if name + core in dropped
        )
        for core in (MVE, "")
    )
    return f"\n{_STUB}#ifdef ARM_MATH_MVEI\n{with_mve}#else\n{without}#endif"


def _sources(contents: Contents) -> list[tuple[str, Path]]:
    files = contents.description.targets[_LIBRARY].files(with_c=True)
    return [
        (source, path) for source, path in files if path.name in CALLS and is_replaceable(source)
    ]


def revision(sources: list[Path]) -> str:
    header = sources[0].parents[2] / "Include/arm_nnsupportfunctions.h"
    return digest_of("".join(code_in([*sorted(sources), header]).split()))


def passing(checkout: Path) -> str:
    code = code_in(sorted((checkout / _KERNELS).glob("op_quantized_*conv2d.cpp")))
    return digest_of("".join("".join(_PASSES.findall(code)).split()))
