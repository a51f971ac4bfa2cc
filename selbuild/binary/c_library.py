"""What a static image pays for the C library's heavy parts, and which calls bring them in."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import translate
from functools import cached_property

from selbuild.binary import reach
from selbuild.binary.footprint import TOOLCHAIN, UNATTRIBUTED, Call, Facility
from selbuild.binary.names import readable
from selbuild.binary.pieces import Piece, Pieces
from selbuild.diagnostics import listed

SOFT_DOUBLES = "soft doubles"
# By the functions that code calls, in newlib, picolibc, libgcc and compiler-rt.
_FACILITIES = {
    "printf": r"_{0,2}(?:wrap_)?s?v?(?:f|s|sn|as|d)?i?printf(?:_r|_chk)?",
    "malloc": r"_{0,2}(?:wrap_)?(?:(?:m|c|re)alloc|free|memalign)(?:_r)?",
    "exit handlers": r"(?:__cxa_|__aeabi_)?atexit|__register_exitproc|__call_exitprocs",
    "C++ exceptions": r"__cxa_throw|__gxx_personality_v0|_Unwind_Resume|__aeabi_unwind_cpp_pr\d",
    # Not conversions: a program stores each scalar as a double, whatever it computes in.
    SOFT_DOUBLES: r"__(?:wrap___)?(?:aeabi_d(?:add|r?sub|mul|div)|(?:add|sub|mul|div)df3)",
}


class CallGraph:
    def __init__(self, pieces: Pieces, parts: Mapping[Piece, str]) -> None:
        self.pieces, self.parts = pieces, parts

    def facilities(self) -> Iterator[Facility]:
        image = self.pieces.image
        for name, pattern in _FACILITIES.items() if image.role == "executable" else ():
            fits = re.compile(pattern).fullmatch
            if (found := self._use(name, {s.name for s in image.symbols if fits(s.name)})).calls:
                yield found

    def symbols(self, glob: str) -> Facility | None:
        """Those that fit, whether they are defined or imported."""
        fits, image = re.compile(translate(glob)).match, self.pieces.image
        names = {n for n in (*image.addresses, *image.variables) if fits(n) or fits(readable(n))}
        shown = sorted(set(map(readable, names)), key=lambda name: (len(name), name))
        return self._use(listed(shown, 3), names) if names else None

    @cached_property
    def _outside(self) -> set[Piece]:
        """All but the library. Unknown code that nothing calls came with one of its sections."""
        pieces, image = self.pieces, self.pieces.image
        used = set[Piece]().union(*(piece.refers_to for piece in pieces.all))
        used.update(filter(None, map(pieces.at, [*image.initializers, image.entry or 0])))
        return {
            piece
            for piece, part in self.parts.items()
            if part != TOOLCHAIN and (part != UNATTRIBUTED or piece in used or not piece.is_code)
        }

    def _use(self, name: str, symbols: set[str]) -> Facility:
        pieces, image = self.pieces, self.pieces.image
        entries = {p for s in image.symbols if s.name in symbols and (p := pieces.at(s.address))}
        if not entries:
            return Facility(name)
        start = pieces.at(image.entry or 0)
        callers = self._outside.union([start] if start else ()) - entries
        lost = reach.reached(callers) - reach.reached(callers, entries)
        # The library's functions that lead there, and then the calls of those from outside it.
        leading = set(entries)
        others = {piece for piece in pieces.all if piece.is_code} - callers
        while more := {piece for piece in others - leading if not leading.isdisjoint(piece.calls)}:
            leading |= more
        pairs = ((caller, callee) for caller in callers for callee in caller.calls & leading)
        calls = sorted({(to not in entries, _name(by), _name(to)) for by, to in pairs})
        size = sum(piece.size for piece in lost)
        return Facility(name, size, tuple(Call(by, to) for _, by, to in calls))


def _name(piece: Piece) -> str:
    return readable(piece.symbol.name) if piece.symbol else hex(piece.start)
