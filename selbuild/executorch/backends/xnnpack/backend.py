"""XNNPACK, as the rest of selbuild sees it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from selbuild.executorch.backends.protocol import Backend
from selbuild.executorch.backends.xnnpack import aliases, link_files, payload, releases
from selbuild.executorch.backends.xnnpack.node import Node
from selbuild.runtime import Context

if TYPE_CHECKING:
    from selbuild.binary.image import Image

_IN_NAMESPACE = r"_Z(?:T[VIS]|GV|Z)*NK?"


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
    kinds_in = staticmethod(releases.kinds_in)
    aliases = staticmethod(aliases.aliases)
    advice = staticmethod(link_files.link_advice)

    def kind(self, node: str, /) -> str | None:
        return parsed.kind if (parsed := Node.parse(node)) else None

    def uncovered(self, context: Context) -> str | None:
        return releases.uncovered(context.release, context.checkout)

    def files_read(self, context: Context) -> Iterable[Path]:
        return releases.release_files(context.checkout)

    def parts(self, context: Context) -> frozenset[str]:
        return _droppable()

    def reached(
        self, nodes: Collection[str], context: Context
    ) -> Mapping[str, frozenset[str] | None]:
        from selbuild.executorch.backends.xnnpack.selection import functions_by_node

        return functions_by_node(nodes)

    def most_telling(self, parts: Collection[str]) -> str:
        # The operator's own name says most, and a config's next most.
        return min(parts, key=lambda n: ("_create_" not in n, "_config" not in n, len(n), n))

    def files(self, dropped: Sequence[str], release: str | None) -> dict[str, str]:
        return link_files.link_files(dropped)

    def dropped_in(self, images: Sequence[Image], stubs: frozenset[str]) -> frozenset[str]:
        # `stubs` has the names only in binaries from a selbuild that spelled them out.
        sections = (s for image in images if image.holds(self.stub_text) for s in image.sections)
        found = stubs.union(*(link_files.stubbed_in(section.data) for section in sections))
        return found and found & _droppable()


def _droppable() -> frozenset[str]:
    from selbuild.executorch.backends.xnnpack.selection import droppable

    return droppable()


BACKEND: Backend = _Xnnpack()
