"""The files that make a linker leave the dropped functions out.

Every reference to one is sent to a stub, and the linker's garbage collection does the rest. A stub
must not return: XNNPACK ignores some errors and takes a null config for a missing CPU feature, so
it would go on to compute wrong results.
"""

import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from selbuild.formats.cpp import BANNER

OPTIONS = "xnnpack/link.rsp"
STUBS = "xnnpack/stubs.c"
WEAK_HEADER = "xnnpack/weak.h"

# A shared library exports what it links, and would keep every function for that reason.
_ARCHIVES = "libXNNPACK.a:libxnnpack-microkernels-prod.a:libkleidiai.a"

# The backend's definitions are C++, so their symbols depend on the standard library: libstdc++,
# libc++ and the NDK's libc++. With any other they match nothing, and are kept.
_LIBCXX_MAP = (
    "NSt{}13unordered_mapIjjNS5_4hashIjEENS5_8equal_toIjEENS5_9allocatorINS5_4pairIKjjEEEEEE"
    "PKN10fb_xnnpack5XNodeEPKNSJ_"
)
_MAPS = (
    "St13unordered_mapIjjSt4hashIjESt8equal_toIjESaISt4pairIKjjEEEPKN10fb_xnnpack5XNodeEPKNSH_",
    _LIBCXX_MAP.format("3__1"),
    _LIBCXX_MAP.format("6__ndk1"),
)
_DEFINITION = "_ZN10executorch8backends7xnnpack8delegate{}{}EP12xnn_subgraphRK{}8XNNGraphE"

# A stub's text has the start of its name as one byte, the place in this list plus one. That is
# shorter, and tells it from other text in a stripped binary.
_STARTS = (
    "xnn_create_",
    "xnn_reshape_",
    "xnn_setup_",
    "xnn_define_",
    "xnn_init_",
    "xnn_",
    "define",
)
_STUB_TEXT = re.compile(rb"([\1-\7])(\w{3,80})\0")

_WEAK_HEADER = """\
// Apple's linker has no --wrap. Compile XNNPACK with -include of this file, and stubs.c wins.
#if defined(__APPLE__) && !defined(__ASSEMBLER__)
#pragma clang system_header
{pragmas}#endif
"""


def link_files(dropped: Collection[str]) -> dict[str, str]:
    names = sorted(dropped)
    c = {name: name for name in names if name.startswith("xnn_")}
    cxx = {
        _DEFINITION.format(len(name), name, map_): name
        for name in names
        if name not in c
        for map_ in _MAPS
    }
    options = ["--gc-sections", f"--exclude-libs={_ARCHIVES}"] if names else []
    options += (f"--wrap={symbol}" for symbol in c | cxx)
    pragmas = _lines(f"#pragma weak {name}" for name in c)
    return {
        OPTIONS: _lines(options),
        STUBS: BANNER + _stubs_text(c, cxx),
        WEAK_HEADER: BANNER + _WEAK_HEADER.format(pragmas=pragmas),
    }


def stubs_source(names: Mapping[str, str]) -> str:
    """Defines each symbol as itself, for an XNNPACK that was compiled without these functions."""
    return f"{BANNER}#define SELBUILD_XNNPACK_PRELOAD\n{_stubs_text(names, {})}"


def stubbed_in(data: bytes) -> set[str]:
    """The names of the stubs in a section, among others that chance makes."""
    return {_STARTS[start[0] - 1] + rest.decode() for start, rest in _STUB_TEXT.findall(data)}


def link_advice(directory: Path, count: int) -> list[str]:
    stubs, options, header = (directory / name for name in (STUBS, OPTIONS, WEAK_HEADER))
    return [
        f"To drop {count} functions from XNNPACK, compile it and the stubs with",
        "  -ffunction-sections -fdata-sections    (and -fno-lto, with gcc)",
        "and link with",
        f"  {shlex.join([str(stubs), f'-Wl,@{options}'])}",
        "On Apple, link the stubs with -Wl,-dead_strip instead, and compile XNNPACK with",
        f"  {shlex.join(['-include', str(header)])}",
    ]


def _stubs_text(c: Mapping[str, str], cxx: Mapping[str, str]) -> str:
    """Each maps a symbol to the name that its stub logs."""
    text = Path(__file__).with_name("stubs.c.in").read_text("ascii")
    text = text.replace("@STARTS@", ", ".join(f'"{start}"' for start in _STARTS))
    for place, names in (("@C_STUBS@", c), ("@CXX_STUBS@", cxx)):
        text = text.replace(place, _lines(_stub(symbol, names[symbol]) for symbol in sorted(names)))
    return text


def _stub(symbol: str, name: str) -> str:
    start = next(filter(name.startswith, _STARTS))
    return f'SELBUILD_STUB({symbol}, "\\{_STARTS.index(start) + 1}" "{name.removeprefix(start)}")'


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
