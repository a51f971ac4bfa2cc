"""The link maps of GNU ld, gold and lld: which object file each stretch of an image came from.

mapfile_parser 2.13 panics on lld's map of an empty C program.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from selbuild.binary.image import Image
from selbuild.collect import grouped
from selbuild.diagnostics import failure, quoted
from selbuild.formats import limits
from selbuild.formats.text import as_text, open_buffer, reject_broken_text

MAP_BYTES = 2**30

_RELINK = "link with -Wl,-Map=FILE, and pass the map and the binary of the same link"
_HEX = r"0x([0-9a-f]{1,16})"
# A long section name has a line to itself.
_GNU_ROW = re.compile(
    rf"^( ?)([^\s*]\S*)\n? +{_HEX} +{_HEX}(?: +(.*))?$|^ {{8,}}{_HEX} +(\w+)$", re.MULTILINE
)
_LLD_HEADER = re.compile(r"\s*VMA +LMA +Size +Align +Out +In +Symbol")
_LLD_ROW = re.compile(
    r"^ *([0-9a-f]{1,16}) +[0-9a-f]+ +([0-9a-f]{1,16}) +\d+ ( *)(\S.*)$", re.MULTILINE
)
_LLD_INPUT_INDENT = 8
# The linker pools equal constants, and what it lists for them no longer says whose they are.
_POOLED = re.compile(r"\.(?:str\d+\.\d+|cst\d+)$")


class Input(NamedTuple):
    """A section of an object file, where the linker put it."""

    address: int
    size: int
    section: str
    # A path, or `path/libx.a(member.o)`.
    origin: str


@dataclass
class LinkMap:
    path: str
    # The address and size of each output section, by name.
    outputs: dict[str, set[tuple[int, int]]] = field(default_factory=dict)
    inputs: dict[str, list[Input]] = field(default_factory=dict)
    # Each name with an address that its symbol must lie in or at.
    places: list[tuple[str, int, int]] = field(default_factory=list)

    @property
    def code(self) -> dict[int, int]:
        """The start and end of each section of code."""
        rows = (row for rows in self.inputs.values() for row in rows)
        return {r.address: r.address + r.size for r in rows if r.section.startswith(".text")}

    def difference(self, image: Image) -> str | None:
        """Why this cannot be the map of `image`, if it cannot."""
        for section in image.sections:
            listed = self.outputs.get(section.name)
            if listed is None and section.kind == "code":
                return f"it has no section {quoted(section.name)}"
            # Tools such as patchelf rewrite the loader's tables after the link.
            stated = (section.address, len(section.data))
            if listed and section.kind != "tables" and stated not in listed:
                address, size = min(listed)
                return (
                    f"its {quoted(section.name)} has {size:,} bytes at {address:#x}, "
                    f"and the binary's has {len(section.data):,} at {section.address:#x}"
                )
        addresses = grouped((symbol.name, symbol.address) for symbol in image.symbols)
        agrees: dict[str, bool] = {}
        for name, start, end in self.places:
            if name in addresses and not agrees.get(name):
                agrees[name] = any(start <= address <= end for address in addresses[name])
        moved = next((name for name, agreed in agrees.items() if not agreed), None)
        return moved and f"it has {quoted(moved)} at another address"

    def image_among(self, images: Iterable[Image]) -> Image:
        differences = {image: self.difference(image) for image in images}
        for image, difference in differences.items():
            if difference is None:
                return image
        reason = f": {difference}" if len(differences) == 1 else " than any of the libraries"
        raise failure("wrong-map", f"this map is from another link{reason}", self.path, _RELINK)


def read_link_map(path: Path) -> LinkMap:
    with open_buffer(path) as data:
        limits.require(len(data), MAP_BYTES, "bytes of link map", str(path))
        text = as_text(data[:]).replace("\r\n", "\n")
    reject_broken_text(text[:4096], str(path))
    found = LinkMap(str(path))
    inputs: list[Input] | None = None
    for kind, row in (_lld_rows if _LLD_HEADER.match(text) else _gnu_rows)(text):
        if kind == "output":
            found.outputs.setdefault(row.section, set()).add((row.address, row.size))
            inputs = found.inputs.setdefault(row.section, [])
        elif inputs is None:  # Discarded sections come first.
            continue
        elif kind == "symbol":
            found.places.append((row.section, row.address & ~1, row.address))
        elif row.size and not _POOLED.search(row.section) and row.origin != "<internal>":
            inputs.append(row)
            if row.section.startswith(".text._Z"):
                name = row.section.removeprefix(".text.")
                found.places.append((name, row.address, row.address + row.size - 1))
    if not any(found.inputs.values()):
        message = "this is not a link map of GNU ld, gold or lld for ELF"
        raise failure("wrong-map", message, str(path), f"{_RELINK}; or leave out --map")
    return found


def _gnu_rows(text: str) -> Iterator[tuple[str, Input]]:
    for match in _GNU_ROW.finditer(text):
        indent, section, address, size, origin, symbol_address, symbol = match.groups()
        if symbol:
            yield "symbol", Input(int(symbol_address, 16), 0, symbol, "")
        elif origin or not indent:
            row = Input(int(address, 16), int(size, 16), section, (origin or "").strip())
            yield "input" if indent else "output", row


def _lld_rows(text: str) -> Iterator[tuple[str, Input]]:
    for match in _LLD_ROW.finditer(text):
        address, size, indent, name = int(match[1], 16), int(match[2], 16), len(match[3]), match[4]
        if not indent:
            yield "output", Input(address, size, name, "")
        elif indent > _LLD_INPUT_INDENT:
            yield "symbol", Input(address, 0, name, "")
        elif ":(" in name:
            origin, _, section = name.removesuffix(")").rpartition(":(")
            yield "input", Input(address, size, section, origin)
