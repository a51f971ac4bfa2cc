"""The C and C++ libraries: how they are known, what their heavy parts cost, and who calls those."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import translate
from functools import cached_property

from selbuild.binary.footprint import TOOLCHAIN, UNATTRIBUTED, Call, Facility
from selbuild.binary.image import readable
from selbuild.binary.pieces import Piece, Pieces, reached
from selbuild.collect import closure, grouped
from selbuild.diagnostics import listed

TOOLCHAIN_FILE = re.compile(
    r"(?:lib(?:[cgm]|gcc|stdc\+\+|supc\+\+|c\+\+|c\+\+abi|unwind|atomic|nosys|rdimon|semihost|dl"
    r"|pthread|rt|mvec|gomp|omp|picolibc|clang_rt\.\w+)(?:[-_][\w.-]+)?\.(?:a|so|dylib|\d)"
    r"|(?:[Sr]|rdimon-|clang_rt\.)?crt\w*[\w-]*\.o$|linker stubs$)"
)
_MATH = (
    "a?(?:sin|cos|tan)h?|atan2|exp(?:2|10|m1)?|log(?:2|10|1p|b)?|pow|sqrt|cbrt|hypot|erfc?|[lt]gamma"
    "|fabs|floor|ceil|trunc|l{0,2}(?:round|rint)|nearbyint|fmod|remainder|fm(?:a|ax|in)|frexp|ldexp"
    "|modf|scalbl?n|copysign|nan|finite|sincos|nextafter"
)
TOOLCHAIN_SYMBOL = re.compile(
    # C++'s own namespaces and operators, and the names that C reserves for its implementation.
    r"_Z(?:T[VIS]|GV|Z)*N?K?(?:S[tabsiod]|9__gnu_cxx|10__cxxabiv1|L?\d+__)|_Z(?:n[wa]|d[la])|_ZT[IS]P?K?[a-z]$"
    r"|_(?!Z|GLOBAL__|_wrap_)"
    rf"|(?:(?:{_MATH})[fl]?|w?mem(?:cpy|move|set|cmp|r?chr|align)|str(?:n?(?:len|cmp|cpy|cat|dup)"
    r"|r?chr|str|c?spn|to\w{1,3}|error(?:_r)?)|v?(?:f|s|sn|as)?i?(?:printf|scanf)|(?:m|c|re)alloc|free"
    r"|f(?:open|close|read|write|flush|seeko?|tello?|(?:put|get)w?[sc]|stat)|put(?:s|char)|abort|exit"
    r"|atexit|raise|signal|qsort|pthread_\w+|frame_dummy|(?:de)?register_tm_clones)$"
)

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
        lost = reached(callers) - reached(callers, entries)
        # The library's functions that lead there, and then the calls of those from outside it.
        inner = (piece for piece in pieces.all if piece.is_code and piece not in callers)
        called_by = grouped((callee, piece) for piece in inner for callee in piece.calls)
        leading = closure(entries, lambda piece: called_by.get(piece, ()))
        pairs = ((caller, callee) for caller in callers for callee in caller.calls & leading)
        calls = sorted({(to not in entries, _name(by), _name(to)) for by, to in pairs})
        size = sum(piece.size for piece in lost)
        return Facility(name, size, tuple(Call(by, to) for _, by, to in calls))


def _name(piece: Piece) -> str:
    return readable(piece.symbol.name) if piece.symbol else hex(piece.start)
