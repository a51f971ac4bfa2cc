"""What a static image pays for the C library's heavy parts, and which calls bring them in."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import translate

from selbuild.binary import reach
from selbuild.binary.footprint import TOOLCHAIN, Facility
from selbuild.binary.names import readable
from selbuild.binary.pieces import Piece, Pieces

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
        self.pieces = pieces
        self.library = {piece for piece, part in parts.items() if part == TOOLCHAIN}
        image = pieces.image
        starts = map(pieces.at, [*image.initializers, image.entry or 0])
        self.own = {p for p in pieces.all if p not in self.library} | set(filter(None, starts))

    def facilities(self) -> Iterator[Facility]:
        for name, pattern in _FACILITIES.items() if self.pieces.image.role == "executable" else ():
            if (found := self.use(name, re.compile(pattern))) and found.calls:
                yield found

    def symbols(self, glob: str) -> Iterator[Facility]:
        """Each that fits, whether it is defined or imported."""
        fits, image = re.compile(translate(glob)).match, self.pieces.image
        for name in sorted(
            n for n in {*image.addresses, *image.variables} if fits(n) or fits(readable(n))
        ):
            yield self.use(readable(name), re.compile(re.escape(name))) or Facility(readable(name))

    def use(self, name: str, pattern: re.Pattern[str]) -> Facility | None:
        symbols = (s for s in self.pieces.image.symbols if pattern.fullmatch(s.name))
        entries = {piece for s in symbols if (piece := self.pieces.at(s.address))}
        if not entries:
            return None
        roots = self.own - entries
        lost = reach.reached(roots) - reach.reached(roots, entries)
        # The library's functions that lead there, and then the calls of those from outside it.
        leading = set(entries)
        while more := {p for p in self.library - leading if not leading.isdisjoint(p.calls)}:
            leading |= more
        calls = {
            (callee not in entries, f"{_name(caller)} calls {_name(callee)}")
            for caller in roots - self.library
            for callee in caller.calls & leading
        }
        return Facility(name, sum(p.size for p in lost), tuple(text for _, text in sorted(calls)))


def _name(piece: Piece) -> str:
    return readable(piece.symbol.name) if piece.symbol else hex(piece.start)
