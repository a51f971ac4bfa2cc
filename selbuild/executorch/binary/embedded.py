"""The programs that are compiled into an image, as firmware keeps its models."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from selbuild.binary.image import Image, Section
from selbuild.binary.names import readable
from selbuild.diagnostics import SelbuildError
from selbuild.executorch.program.pte import SCHEMA, read_pte
from selbuild.formats.flatbuffer import DAMAGE, Flatbuffer, parse_schema
from selbuild.model.selection import Source

# The runtime holds the identifier too, but not after the offset of a root table.
_START = re.compile(rb"ET12(?<=\0\0ET12)")
_PLACES = SCHEMA | parse_schema("ExecutionPlan: 0 name bytes;")


class Embedded(NamedTuple):
    # Its variable's, or else its address.
    variable: str
    span: tuple[int, int]
    # Named after its image and its variable; or why it cannot be read.
    model: Source | SelbuildError


def embedded_programs(image: Image, path: str) -> Iterator[Embedded]:
    for section in (s for s in image.sections if s.kind in ("data", "code")):
        end = 0
        for start in (match.start() - 4 for match in _START.finditer(section.data)):
            if start >= end and (end := _end(section, start)):
                address, data = section.address + start, section.data[start:end]
                names = (readable(s.name) for s in image.symbols if s.address == address)
                variable = min(names, default=hex(address))
                model = _read(data, f"{image.name}/{variable}", path)
                yield Embedded(variable, (address, address + len(data)), model)


def _read(data: bytes, name: str, path: str) -> Source | SelbuildError:
    try:
        selector = read_pte(data, path)
    except SelbuildError as problem:
        return problem
    return Source(name, path, "pte", selector)


def _end(section: Section, start: int) -> int:
    """0 if no program starts there."""
    data = section.data
    try:
        root = Flatbuffer(data, section.name, start).root(_PLACES, "Program")
        # Writers put the name of the first method last.
        if not (plans := root["execution_plan"]) or not (name := plans[0]["name"]):
            return 0
        if data[start + 8 : start + 10] != b"eh":
            return int(name.stop + 4 - (name.stop - start) % 4)
        size, base = struct.unpack_from("<QQ", data, start + 16)
        size = max([size, *(base + s["offset"] + s["size"] for s in root["segments"] if s["size"])])
    except DAMAGE:
        return 0
    return min(start + int(size), len(data))
