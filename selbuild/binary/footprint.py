"""Whose each byte of a binary is, and what the heavy parts of its C library cost."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import translate
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Literal, NamedTuple

from selbuild.binary.image import readable
from selbuild.binary.pieces import Piece, Pieces, reached
from selbuild.collect import closure, grouped
from selbuild.diagnostics import listed
from selbuild.model.selection import Source

APP, TOOLCHAIN, MODELS = "app", "C and C++ libraries", "embedded models"
SYMBOLS, TABLES, UNWIND = "symbol tables", "link tables", "unwind tables"
UNATTRIBUTED = "unattributed"
SYMBOL_SECTIONS = (".dynsym", ".dynstr", ".hash", ".gnu.hash", ".gnu.version")

Bound = Literal["about", "at least", "part of"]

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


class User(NamedTuple):
    """Something that a build could do without."""

    kind: Literal["operator", "backend", "model"]
    name: str


class Share(NamedTuple):
    """Bytes that are alike in every respect that a report asks about."""

    part: str
    # The object or source file, if it is known.
    file: str
    # The bytes go when all of these do. With none, they stay.
    users: frozenset[User]


@dataclass(frozen=True)
class Advice:
    finding: str
    action: str
    size: int
    # How `size` relates to what the action would save.
    bound: Bound = "about"


@dataclass(frozen=True)
class Call:
    caller: str
    callee: str


@dataclass(frozen=True)
class Facility:
    """Some functions of the C library, or the symbols that fit a glob."""

    name: str
    # What would go with it.
    size: int = 0
    # Those that bring it in, with the direct ones first.
    calls: tuple[Call, ...] = ()

    @property
    def reasons(self) -> list[str]:
        return [f"{call.caller} calls {call.callee}" for call in self.calls]


@dataclass(frozen=True)
class Footprint:
    shares: dict[Share, int]
    # Also those that have no byte to themselves.
    users: frozenset[User]
    # What the bytes were told apart by.
    method: str
    has_symbols: bool
    # The operators that are part of the runtime, and so are no news when no model calls them.
    built_in: frozenset[str]
    advice: tuple[Advice, ...]
    # Why more could go with an operator than is counted, if that is so.
    shortfall: str | None
    c_library: tuple[Facility, ...]
    # The calls that compute in Double, in software, for a model or the app.
    doubles: Facility
    # The symbols that fit a glob.
    symbols: Callable[[str], list[Facility]]
    # By model and backend: what its nodes alone keep of one that it shares.
    nodes: Mapping[tuple[str, str], int]
    # The models that are compiled in, and are not among the inputs.
    other_models: tuple[Source, ...]


def inherit(pieces: Sequence[Piece], parts: dict[Piece, str]) -> None:
    """Gives pieces without a part that of what refers to them.

    A constant goes to the first that uses it. A function does only if all its callers agree.
    """
    nameless = {piece for piece in pieces if piece not in parts}
    callers = Counter(chain.from_iterable(piece.refers_to & nameless for piece in pieces))
    votes: Counter[tuple[Piece, str]] = Counter()
    waiting = [piece for piece in pieces if piece in parts]
    for piece in waiting:
        part = parts[piece]
        for target in sorted(piece.refers_to & nameless, key=attrgetter("start")):
            # The libraries call back, and their own C++ names are known.
            if part == TOOLCHAIN and target.symbol and target.symbol.name.startswith("_Z"):
                continue
            if target.is_code:
                votes[target, part] += 1
            if not target.is_code or votes[target, part] == callers[target]:
                parts[target] = part
                nameless.remove(target)
                waiting.append(target)


def enclose(pieces: Sequence[Piece], parts: dict[Piece, str], anywhere: Collection[str]) -> None:
    """Gives functions without a part that of the two around them, if those agree.

    A linker keeps each library's code together. `anywhere` are the parts that have inline
    functions, whose copies lie among the code of all others.
    """
    before, between = None, []
    for piece in (piece for piece in pieces if piece.is_code):
        if (part := parts.get(piece)) is None:
            between.append(piece)
        elif part not in anywhere:
            parts.update(dict.fromkeys(between if part == before else (), part))
            before, between = part, []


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
