"""The files that make a linker leave the dropped functions out.

Every reference to one is sent to a stub, and the linker's garbage collection does the rest. A stub
must not return: XNNPACK ignores some errors and takes a null config for a missing CPU feature, so
it would go on to compute wrong results.
"""

import re
import shlex
from collections.abc import Collection, Iterable
from pathlib import Path

from selbuild.formats.cpp import BANNER
from selbuild.formats.packaged import template

OPTIONS = "xnnpack/link.rsp"
STUBS = "xnnpack/stubs.c"
WEAK_HEADER = "xnnpack/weak.h"

# A shared library exports what it links, and would keep every function for that reason.
_ARCHIVES = "libXNNPACK.a:libxnnpack-microkernels-prod.a:libkleidiai.a"

# A stub's text has the start of its name as one byte, the place in this list plus one. That is
# shorter, and tells it from other text in a stripped binary.
_VERBS = ("create", "reshape", "setup", "define", "init")
_STARTS = (*(f"xnn_{verb}_" for verb in _VERBS), "xnn_", "define")
_STUB_TEXT = re.compile(rb"([\1-\7])(\w{3,80})\0")

_WEAK_HEADER = """\
// Apple's linker has no --wrap. Compile XNNPACK with -include of this file, and stubs.c wins.
#if defined(__APPLE__) && !defined(__ASSEMBLER__)
#pragma clang system_header
{pragmas}#endif
"""


def link_files(dropped: Collection[str]) -> dict[str, str]:
    # The backend's own definitions are C++, and called from the file that has them.
    names = sorted(name for name in dropped if name.startswith("xnn_"))
    options = ["--gc-sections", f"--exclude-libs={_ARCHIVES}"] if names else []
    pragmas = _lines(f"#pragma weak {name}" for name in names)
    return {
        OPTIONS: _lines([*options, *(f"--wrap={name}" for name in names)]),
        STUBS: BANNER + stubs_source(names),
        WEAK_HEADER: BANNER + _WEAK_HEADER.format(pragmas=pragmas),
    }


def stubs_source(names: Iterable[str]) -> str:
    starts, stubs = ", ".join(f'"{start}"' for start in _STARTS), _lines(map(_stub, sorted(names)))
    return template(__file__, "stubs.c.in", STARTS=starts, STUBS=stubs)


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


def _stub(name: str) -> str:
    start = next(filter(name.startswith, _STARTS))
    return f'SELBUILD_STUB({name}, "\\{_STARTS.index(start) + 1}" "{name.removeprefix(start)}")'


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
