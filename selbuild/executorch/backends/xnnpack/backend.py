"""XNNPACK, as the rest of selbuild sees it, with the files that make a linker leave parts out.

Every reference to one is sent to a stub, and the linker's garbage collection does the rest. A stub
must not return: XNNPACK ignores some errors and takes a null config for a missing CPU feature, so
it would go on to compute wrong results.
"""

import re
import shlex
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from selbuild.executorch.backends import Backend, Reach
from selbuild.executorch.backends.xnnpack import payload, rules
from selbuild.executorch.backends.xnnpack.payload import Node
from selbuild.formats.cpp import BANNER, code_in
from selbuild.formats.packaged import template
from selbuild.formats.text import digest_of, read_text
from selbuild.runtime import Context

if TYPE_CHECKING:
    from selbuild.binary.image import Image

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

_IN_NAMESPACE = r"_Z(?:T[VIS]|GV|Z)*NK?"
# Where PyTorch has another name for a datatype.
_DTYPES = {"fp32": "Float", "fp16": "Half", "bf16": "BFloat16", "quint8": "Byte"}
_DTYPES |= dict.fromkeys(("qint8", "qcint8", "qdint8"), "Char")


def stubs_source(names: Iterable[str]) -> str:
    starts, stubs = ", ".join(f'"{start}"' for start in _STARTS), _lines(map(_stub, sorted(names)))
    return template(__file__, "stubs.c.in", STARTS=starts, STUBS=stubs)


def stubbed_in(data: bytes) -> set[str]:
    """The names of the stubs in a section, among others that chance makes."""
    return {_STARTS[start[0] - 1] + rest.decode() for start, rest in _STUB_TEXT.findall(data)}


def _stub(name: str) -> str:
    start = next(filter(name.startswith, _STARTS))
    return f'SELBUILD_STUB({name}, "\\{_STARTS.index(start) + 1}" "{name.removeprefix(start)}")'


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


# The sources that the rules were read from. Any others may reach functions in other ways.
COVERED = "1.0 to 1.6"
_RELEASE = re.compile(r"1\.[0-6]")
_OPTIMIZER = "backends/xnnpack/third-party/XNNPACK/src/subgraph.c"
_COMPILER = "backends/xnnpack/runtime/XNNCompiler.cpp"
# A checkout between two releases has the version of the second, and may pin any revision. These
# are digests of the optimizer's source, which changes more than once a week.
_OPTIMIZERS = {
    "028c59d7f94e69df",  # XNNPACK 3131afead7, in ExecuTorch 1.0 to 1.2
    "6976aca5bfe92754",  # 1adaa7c709, in 1.3 and 1.4
    "b8c9a6d3f7ea25ff",  # 92a7ad501b, in 1.5
}
# Of the backend's own source, which says what each node becomes.
_COMPILERS = {
    "af9c24bc97dadc81",  # 1.0
    "9bb71c5c96a1e2e7",  # 1.1 and 1.2
    "4d435a268798dbc6",  # 1.3
    "c3a9debaa292112e",  # 1.4
    "2911f63f94166e1f",  # 1.5
}


class _Xnnpack(Backend):
    name, title = "XnnpackBackend", "XNNPACK"
    dropped_file, whole_code = "xnnpack/dropped.txt", "xnnpack-whole"
    symbols = (
        rf"(?:__wrap_)?xnn_|kai_|_ZL?\d+xnn_|{_IN_NAMESPACE}(?:10executorch8backends)?7xnnpack"
        rf"|{_IN_NAMESPACE}10executorch8backends14XnnpackBackend"
    )
    stub_text = b"was dropped from this build"
    log_line = r"selbuild: XNNPACK function (?P<subject>\w{1,500}) was dropped"

    read_payload = staticmethod(payload.read_payload)

    def kind(self, node: str, /) -> str | None:
        return parsed.kind if (parsed := Node.parse(node)) else None

    def kinds_in(self, checkout: Path) -> frozenset[str]:
        text = code_in([checkout / _COMPILER])
        return frozenset(re.findall(r"^\s*_DEFINE\((\w+)\)", text, re.MULTILINE))

    def aliases(self, text: str, /) -> Iterable[str]:
        if node := Node.parse(text):
            yield from (node.kind, f"XNN{node.kind}", *node.datatypes)
            yield from (_DTYPES[datatype] for datatype in node.datatypes & _DTYPES.keys())
            # A program does not record which operator a node was.
            others = payload.NODES[node.kind].operators if node.kind in payload.NODES else ""
            yield from (f"aten::{stem}" for stem in (node.kind.lower(), *others.split()))

    def uncovered(self, context: Context) -> str | None:
        texts = {file.name: " ".join(read_text(file).split()) for file in self.files_read(context)}
        optimizer, compiler = (texts.get(Path(name).name, "") for name in (_OPTIMIZER, _COMPILER))
        if digest_of(optimizer) in _OPTIMIZERS and digest_of(compiler) in _COMPILERS:
            return None
        if context.release and not _RELEASE.fullmatch(context.release):
            what = f"ExecuTorch {context.release}"
        elif Path(_OPTIMIZER).name in texts and digest_of(optimizer) not in _OPTIMIZERS:
            what = "this revision of XNNPACK"
        else:
            return None
        return f"the rules are for ExecuTorch {COVERED}, and not for {what}"

    def files_read(self, context: Context) -> Iterable[Path]:
        top = context.checkout
        return filter(Path.is_file, (top / _OPTIMIZER, top / _COMPILER) if top else ())

    def parts(self, context: Context) -> frozenset[str]:
        return rules.droppable()

    def reached(self, nodes: Collection[str], context: Context) -> Reach:
        return rules.functions_by_node(nodes)

    def most_telling(self, parts: Collection[str]) -> str:
        # The operator's own name says most, and a config's next most.
        return min(parts, key=lambda n: ("_create_" not in n, "_config" not in n, len(n), n))

    def files(self, dropped: Sequence[str], release: str | None) -> dict[str, str]:
        # The backend's own definitions are C++, and called from the file that has them.
        names = sorted(name for name in dropped if name.startswith("xnn_"))
        options = ["--gc-sections", f"--exclude-libs={_ARCHIVES}"] if names else []
        pragmas = _lines(f"#pragma weak {name}" for name in names)
        return {
            OPTIONS: _lines([*options, *(f"--wrap={name}" for name in names)]),
            STUBS: BANNER + stubs_source(names),
            WEAK_HEADER: BANNER + _WEAK_HEADER.format(pragmas=pragmas),
        }

    def advice(self, directory: Path, count: int) -> list[str]:
        stubs, options, header = (directory / name for name in (STUBS, OPTIONS, WEAK_HEADER))
        return [
            f"To drop {count} functions from XNNPACK, compile it and the stubs with",
            "  -ffunction-sections -fdata-sections    (and -fno-lto, with gcc)",
            "and link with",
            f"  {shlex.join([str(stubs), f'-Wl,@{options}'])}",
            "On Apple, link the stubs with -Wl,-dead_strip instead, and compile XNNPACK with",
            f"  {shlex.join(['-include', str(header)])}",
        ]

    def dropped_in(self, images: Sequence["Image"], stubs: frozenset[str]) -> frozenset[str]:
        # `stubs` has the names only in binaries from a selbuild that spelled them out.
        sections = (s for image in images if image.holds(self.stub_text) for s in image.sections)
        found = stubs.union(*(stubbed_in(section.data) for section in sections))
        return found and found & rules.droppable()


BACKEND: Backend = _Xnnpack()
