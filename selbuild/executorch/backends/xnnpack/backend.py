"""XNNPACK, as the rest of selbuild sees it."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from selbuild.executorch.backends import Backend, Reach
from selbuild.executorch.backends.xnnpack import link_files, payload, rules
from selbuild.executorch.backends.xnnpack.payload import Node
from selbuild.formats.cpp import code_in
from selbuild.formats.text import digest_of, read_text
from selbuild.runtime import Context

if TYPE_CHECKING:
    from selbuild.binary.image import Image

_IN_NAMESPACE = r"_Z(?:T[VIS]|GV|Z)*NK?"
# Where PyTorch has another name for a datatype.
_DTYPES = {"fp32": "Float", "fp16": "Half", "bf16": "BFloat16", "quint8": "Byte"}
_DTYPES |= dict.fromkeys(("qint8", "qcint8", "qdint8"), "Char")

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
    advice = staticmethod(link_files.link_advice)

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
        return link_files.link_files(dropped)

    def dropped_in(self, images: Sequence["Image"], stubs: frozenset[str]) -> frozenset[str]:
        # `stubs` has the names only in binaries from a selbuild that spelled them out.
        sections = (s for image in images if image.holds(self.stub_text) for s in image.sections)
        found = stubs.union(*(link_files.stubbed_in(section.data) for section in sections))
        return found and found & rules.droppable()


BACKEND: Backend = _Xnnpack()
