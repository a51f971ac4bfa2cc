"""Whose each byte of a binary is."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Literal, NamedTuple

from selbuild.binary.pieces import Piece
from selbuild.model.selection import Source

APP, TOOLCHAIN, MODELS = "app", "C and C++ libraries", "embedded models"
SYMBOLS, TABLES, UNWIND = "symbol tables", "link tables", "unwind tables"
UNATTRIBUTED = "unattributed"
SYMBOL_SECTIONS = (".dynsym", ".dynstr", ".hash", ".gnu.hash", ".gnu.version")

Bound = Literal["about", "at least", "part of"]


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
