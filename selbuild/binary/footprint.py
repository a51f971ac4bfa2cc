"""Whose each byte of a binary is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Literal, NamedTuple

from selbuild.binary.pieces import Piece

APP, TOOLCHAIN, TABLES = "app", "C and C++ libraries", "link and unwind tables"
MODELS, UNATTRIBUTED = "embedded models", "unattributed"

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
class Footprint:
    name: str
    shares: dict[Share, int]
    # What the bytes were told apart by.
    method: str
    # The operators that are part of the runtime, and so are no news when no model calls them.
    built_in: frozenset[str] = frozenset()
    advice: tuple[Advice, ...] = ()
    # Why more could go with an operator than is counted, if that is so.
    shortfall: str | None = None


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
            if target.is_code:
                votes[target, part] += 1
            if not target.is_code or votes[target, part] == callers[target]:
                parts[target] = part
                nameless.remove(target)
                waiting.append(target)
