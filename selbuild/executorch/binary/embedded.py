"""The programs that are compiled into an image, as firmware keeps its models."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from selbuild.binary.image import Image, Section
from selbuild.binary.names import readable
from selbuild.executorch.program.memory import read_memory
from selbuild.executorch.program.pte import FIELDS, read_pte
from selbuild.formats.flatbuffer import DAMAGE, Flatbuffer
from selbuild.model.selector import Selector

# The runtime holds the identifier too, but not after the offset of a root table.
_START = re.compile(rb"ET12(?<=\0\0ET12)")


class Embedded(NamedTuple):
    # Its variable's, or else its address.
    name: str
    address: int
    data: bytes

    def read(self, path: str) -> Selector:
        """Raises SelbuildError, as a file would."""
        selector = read_pte(self.data, path)
        return selector.model_copy(update={"memory": read_memory(self.data, path)})


def embedded_programs(image: Image) -> Iterator[Embedded]:
    for section in (s for s in image.sections if s.kind in ("data", "code")):
        end = 0
        for start in (match.start() - 4 for match in _START.finditer(section.data)):
            if start >= end and (end := _end(section, start)):
                address = section.address + start
                names = (readable(s.name) for s in image.symbols if s.address == address)
                yield Embedded(min(names, default=hex(address)), address, section.data[start:end])


def _end(section: Section, start: int) -> int:
    """0 if no program starts there."""
    data, fields = section.data, FIELDS["Program"]
    try:
        root = Flatbuffer(data, section.name, start).root
        # Writers put the name of the first method last.
        plan = next(root.tables(fields["execution_plan"]), None)
        if plan is None or not (name := plan.span(FIELDS["ExecutionPlan"]["name"])):
            return 0
        if data[start + 8 : start + 10] != b"eh":
            return name.stop + 4 - (name.stop - start) % 4
        size, base = struct.unpack_from("<QQ", data, start + 16)
        for segment in root.tables(fields["segments"]):
            offset, length = (segment.number(n, "Q") for n in FIELDS["DataSegment"].values())
            size = max(size, base + offset + length if length else 0)
    except DAMAGE:
        return 0
    return min(start + int(size), len(data))
