"""An image cut into pieces, each byte in exactly one, and which piece leads to which."""

from __future__ import annotations

import bisect
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, TypeVar

from selbuild.binary.code import Code
from selbuild.binary.image import Section, Symbol
from selbuild.binary.link_map import Input, LinkMap
from selbuild.collect import closure

T = TypeVar("T", Input, Symbol)

# A gap up to this size is there for alignment, and belongs to what it follows.
_PADDING = 64
# A larger constant is a model or a lookup table, and its words only happen to look like addresses.
_LARGEST_POINTER_TABLE = 2**14
_REFERRING = ("code", "data", "initializers")
_TEXT = re.compile(rb"[\t\n\r\x1b -~]+\0?")

Name = TypeVar("Name")

_NOBODY: frozenset[Any] = frozenset()


@dataclass(slots=True, eq=False)
class Piece:
    start: int
    end: int
    section: Section
    is_code: bool = False
    symbol: Symbol | None = None
    input: Input | None = None
    # Of a string that no symbol names.
    text: bytes = b""
    refers_to: set[Piece] = field(default_factory=set, repr=False)
    # What only the linker ties to it, as lying in one section of one object file.
    beside: tuple[Piece, ...] = field(default=(), repr=False)

    def tie(self, other: Piece) -> None:
        self.beside += (other,) * (other not in self.refers_to)
        self.refers_to.add(other)

    @property
    def calls(self) -> set[Piece]:
        return self.refers_to.difference(self.beside)

    @property
    def size(self) -> int:
        return self.end - self.start


class Pieces:
    """`spans` are ranges that must be pieces of their own."""

    def __init__(
        self,
        code: Code,
        link_map: LinkMap | None = None,
        spans: Sequence[tuple[int, int]] = (),
        *,
        follow: bool = True,
    ) -> None:
        self.code, self.image = code, code.image
        image = self.image
        self._symbols = _sized(code)
        self._named = {symbol.address: symbol for symbol in self._symbols}
        self._fixed = {edge for span in spans for edge in span}
        self._fixed.update(e for r in image.unwind for e in (r.address, r.address + r.size))
        self._inputs = link_map.inputs if link_map else {}
        self._relocated = sorted(image.pointers)
        cuts = {*self._fixed, *code.functions, *code.functions.values()}
        cuts.update(edge for s in self._symbols for edge in (s.address, s.address + s.size))
        ordered = sorted(cuts)
        coarse = [piece for section in image.sections for piece in self._cut(section, ordered)]
        sources = (piece for piece in coarse if follow and piece.section.kind in _REFERRING)
        found = {piece: self._references(piece) for piece in sources}
        targets = sorted({target for references in found.values() for _, target in references})
        self.all = list(self._padded(self._refined(coarse, targets), set(targets)))
        self._starts = [piece.start for piece in self.all]
        by_address = {target: self.at(target) for target in targets}
        for whole, references in found.items():
            for site, target in references:
                source = whole if whole.is_code else self.at(site)
                if source and (destination := by_address[target]) and source is not destination:
                    source.refers_to.add(destination)
        by_start = dict(zip(self._starts, self.all, strict=True))
        for address, _, start in image.unwind:
            if start in by_start and address in by_start:
                by_start[start].refers_to.add(by_start[address])
        for symbol in self._symbols:
            # Only the unwinder may know the way to code that the compiler moved out of a function.
            function, is_cold, _ = symbol.name.partition(".cold")
            hot = self.at(image.addresses.get(function, -1)) if is_cold else None
            if hot and (cold := self.at(symbol.address)) and hot is not cold:
                hot.refers_to.add(cold)
        for piece, following in pairwise(self.all):
            # The linker lets one string be the end of another.
            if piece.text and following.text and not piece.text.endswith(b"\0"):
                piece.refers_to.add(following)

    def at(self, address: int) -> Piece | None:
        index = bisect.bisect_right(self._starts, address) - 1
        return self.all[index] if index >= 0 and address < self.all[index].end else None

    def within(self, start: int, end: int) -> list[Piece]:
        first, last = (bisect.bisect_left(self._starts, edge) for edge in (start, end))
        return self.all[first:last]

    def _cut(self, section: Section, cuts: list[int]) -> Iterator[Piece]:
        inputs = sorted(self._inputs.get(section.name, ()))
        edges = {section.address, section.end, *_between(cuts, section.address, section.end)}
        for row in inputs:
            ends = (row.address, row.address + row.size)
            edges.update(edge for edge in ends if section.address < edge < section.end)
        if section.kind not in _REFERRING and not inputs:
            yield from (Piece(start, end, section) for start, end in pairwise(sorted(edges)))
            return
        functions = self.code.functions
        function_end = 0
        for start, end in pairwise(sorted(edges)):
            function_end = functions.get(start, function_end)
            symbol = self._named.get(start) or _covering(self._symbols, start)
            entry = _covering(inputs, start) if inputs else None
            is_code = section.kind == "code" and start < function_end
            if entry and section.kind == "code":
                is_code = entry.section.startswith(".text") or (is_code and bool(symbol))
            yield Piece(start, end, section, is_code, symbol, entry)

    def _references(self, piece: Piece) -> list[tuple[int, int]]:
        """Each with its place and its target."""
        image, section = self.image, piece.section
        if piece.is_code:
            return [(piece.start, to) for to in self.code.targets(piece.start, piece.end)]
        places: Iterable[int] = _between(self._relocated, piece.start - 1, piece.end)
        is_variables = section.writable and not piece.symbol
        if image.plain_pointers and (piece.size <= _LARGEST_POINTER_TABLE or is_variables):
            first = piece.start + -piece.start % image.word
            places = range(first, piece.end - image.word + 1, image.word)
        targets = ((place, self.code.followed(image.pointer(place), False)) for place in places)
        return [(place, target) for place, target in targets if target and target > 0]

    def _refined(self, coarse: list[Piece], targets: list[int]) -> Iterator[Piece]:
        """Constants without a symbol, cut wherever something points and where each string ends."""
        for piece in coarse:
            section = piece.section
            if piece.is_code or piece.symbol or section.kind not in ("data", "code"):
                yield piece
                continue
            edges = [piece.start, *_between(targets, piece.start, piece.end), piece.end]
            for start, end in pairwise(edges):
                text = _TEXT.match(section.data, start - section.address, end - section.address)
                if text and (text[0].endswith(b"\0") or len(text[0]) == end - start):
                    stop = start + len(text[0])
                    yield Piece(start, stop, section, input=piece.input, text=text[0])
                    start = stop
                if start < end:
                    yield Piece(start, end, section, input=piece.input)

    def _padded(self, pieces: Iterable[Piece], targets: set[int]) -> Iterator[Piece]:
        last = None
        for piece in pieces:
            is_nameless = not (
                piece.is_code or piece.symbol or piece.text or piece.start in targets
            )
            if (
                last
                and is_nameless
                and piece.size < _PADDING
                and piece.section is last.section
                and piece.section.kind in ("code", "data")
                and piece.input in (None, last.input)
                and piece.start not in self._fixed
            ):
                last.end = piece.end
            else:
                last = piece
                yield piece


def _sized(code: Code) -> list[Symbol]:
    """One symbol for each address, in order. One without a size runs up to the next."""
    image = code.image
    # Of several names for one thing, the last counts: one with a size and a source, if any.
    ranked = sorted(image.symbols, key=lambda s: (s.address, s.size, s.source, s.name))
    symbols = list({symbol.address: symbol for symbol in ranked}.values())
    for index, symbol in enumerate(symbols):
        if not symbol.size and (section := image.section_at(symbol.address)):
            following = symbols[index + 1].address if index + 1 < len(symbols) else section.end
            end = code.functions.get(symbol.address, min(following, section.end))
            symbols[index] = symbol._replace(size=end - symbol.address)
    return symbols


def _between(ordered: list[int], low: int, high: int) -> list[int]:
    return ordered[bisect.bisect_right(ordered, low) : bisect.bisect_left(ordered, high)]


def _covering(ordered: list[T], address: int) -> T | None:
    index = bisect.bisect_left(ordered, (address + 1,)) - 1
    found = ordered[index] if index >= 0 else None
    return found if found and address < found.address + found.size else None


def reached(roots: Iterable[Piece], avoiding: Set[Piece] = frozenset()) -> set[Piece]:
    return closure(set(roots) - avoiding, lambda piece: piece.refers_to - avoiding)


def users_of(
    pieces: Iterable[Piece], roots: Mapping[Name, Collection[Piece]]
) -> dict[Piece, frozenset[Name]]:
    """For each piece that would go if all of `roots` did, the names of those that reach it.

    Whatever they do not reach is taken to stay, and so is all that it refers to. A reference that
    was missed, or bytes that only look like one, therefore err towards a smaller saving.
    """
    wanted = reached(piece for group in roots.values() for piece in group)
    staying = reached(piece for piece in pieces if piece not in wanted)
    # Pieces that have the same users share one set of them.
    found: dict[Piece, frozenset[Name]] = {}
    for name, group in roots.items():
        widened: dict[frozenset[Name], frozenset[Name]] = {}
        for piece in reached(group, staying):
            before = found.get(piece, _NOBODY)
            found[piece] = widened.get(before) or widened.setdefault(before, before | {name})
    return found
