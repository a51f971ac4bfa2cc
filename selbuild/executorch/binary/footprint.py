"""Accounts for the bytes of an ExecuTorch binary."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from selbuild.binary import reach
from selbuild.binary.code import Code
from selbuild.binary.footprint import (
    APP,
    MODELS,
    TABLES,
    TOOLCHAIN,
    UNATTRIBUTED,
    Footprint,
    Share,
    User,
    inherit,
)
from selbuild.binary.image import Image
from selbuild.binary.link_map import LinkMap
from selbuild.binary.packages import Binary
from selbuild.binary.pieces import Piece, Pieces
from selbuild.executorch.binary import parts as known
from selbuild.executorch.binary.advice import advice
from selbuild.executorch.binary.registrations import Registry
from selbuild.executorch.kernels.prim_ops import PRIM_OPERATORS
from selbuild.formats.text import open_buffer

_LOG_TEXT = re.compile(rb".* |.*\.(?:cpp|h)\0", re.DOTALL)
_MADE_BY_LTO = re.compile(r"\.ltrans\d*\.o$|\blto\.(?:tmp|o$)|thinlto")
_NOT_THE_RUNTIME = (APP, TOOLCHAIN, TABLES, MODELS, UNATTRIBUTED)
# An image that registers nothing is decoded only for the sake of its strings.
_DECODED_IN_ANY_CASE = 32 * 2**20
# Fewer unreferenced bytes than this share of an image are what the decoding missed.
_LEAST_UNCOLLECTED = 0.02


def measure(
    binary: Binary,
    link_map: LinkMap | None,
    models: Mapping[str, Path],
    library_of: Callable[[str], str | None],
    droppable: Mapping[str, Collection[str]],
) -> Footprint:
    """`library_of` names an operator's kernel library. `droppable` is by backend."""
    mapped = link_map and link_map.image_among(binary.images)
    shares: Counter[Share] = Counter()
    dropped: Counter[str] = Counter()
    uncollected = 0
    shortfall = None
    for image in binary.images:
        ledger = _Ledger(image, link_map if image is mapped else None, models, library_of)
        shares.update(ledger.shares())
        uncollected += ledger.uncollected()
        dropped.update({name: ledger.saved_without(parts) for name, parts in droppable.items()})
        shortfall = shortfall or ledger.shortfall
    steps = tuple(advice(binary, shares, uncollected, dropped))
    has_symbols = any(not s.exported for image in binary.images for s in image.symbols)
    sources = ["its link map"] * bool(link_map) + ["its symbols"] * has_symbols
    method = " and ".join(sources) or "what stripping left"
    shortfall = shortfall or ("unused sections were not collected" if uncollected else None)
    return Footprint(binary.name, dict(shares), method, PRIM_OPERATORS, steps, shortfall)


class _Ledger:
    def __init__(
        self,
        image: Image,
        link_map: LinkMap | None,
        models: Mapping[str, Path],
        library_of: Callable[[str], str | None],
    ) -> None:
        self.image, self.library_of = image, library_of
        self.registry = registry = Registry(image)
        embedded = list(_embedded(image, models))
        spans = [k.entry for k in registry.kernels if k.entry] + [span for _, span in embedded]
        registered = (*registry.kernels, *registry.backends)
        spans += ((r.name_address, r.name_address + len(r.name) + 1) for r in registered)
        follow = bool(registry.kernels or registry.backends) or image.size < _DECODED_IN_ANY_CASE
        self.code = code = Code(image, link_map.code) if link_map else registry.code
        # Where a function ends would be a guess, and so would all that follows from it.
        self.is_blind = not (code.lists_functions or link_map)
        self.pieces = pieces = Pieces(code, link_map, spans, follow=follow and not self.is_blind)
        self.parts = {piece: part for piece in pieces.all if (part := self._named_part(piece))}
        self.roots: dict[User, set[Piece]] = {}
        for name, span in embedded:
            self.roots.setdefault(User("model", name), set()).update(pieces.within(*span))
            self.parts.update(dict.fromkeys(pieces.within(*span), MODELS))
        for piece, following in pairwise(pieces.all):
            # These libraries come compiled, and the linker keeps each of their sections whole.
            if (
                piece.input
                and piece.input == following.input
                and self.parts.get(piece) == TOOLCHAIN
            ):
                piece.refers_to.add(following)
                following.refers_to.add(piece)
        self._add_roots()
        self.users = reach.users(pieces.all, self.roots)
        self._name_the_rest()

    @property
    def shortfall(self) -> str | None:
        if self.image.role == "object":
            return "a static archive is not linked yet"
        if self.roots and not self.code.is_readable:
            return f"calls in {self.image.machine} code are not followed"
        return "it is stripped, and has no map" if self.roots and self.is_blind else None

    def _origin(self, piece: Piece) -> tuple[str, str]:
        if piece.input:
            return known.split_origin(piece.input.origin)
        if self.image.role == "object":
            return known.split_origin(self.image.name)
        return "", piece.symbol.source if piece.symbol else ""

    def _has_home(self, piece: Piece) -> bool:
        """Whether its object file is known. Those that LTO makes hold a bit of everything."""
        if piece.input:
            return not _MADE_BY_LTO.search(piece.input.origin)
        return self.image.role == "object"

    def _named_part(self, piece: Piece) -> str | None:
        """What the names of its file and its symbol say."""
        if piece.section.kind in ("tables", "stubs", "slots"):
            return TABLES
        if piece.section.kind == "unwind" and not piece.input:
            return None
        library, file = self._origin(piece)
        # A linker lists the strings of many object files under the first.
        if piece.text and self.image.role != "object":
            return None
        by_symbol = piece.symbol and known.part_of_symbol(piece.symbol.name)
        if by_file := known.part_of_file(library, file):
            return by_file
        if whole := self._whole_part:
            return (
                by_symbol
                if by_symbol in (TOOLCHAIN, known.REGISTRATION)
                else piece.symbol and whole
            )
        # The app's own object files hold copies of the standard library's templates.
        return by_symbol

    @cached_property
    def _whole_part(self) -> str | None:
        """For a shared library that is one part. One named for the runtime may hold all of them."""
        part = known.part_of_file(self.image.name) if self.image.role == "library" else None
        return None if part == known.CORE else part

    def _add_roots(self) -> None:
        """Finds what each operator and backend brings in, and detaches it from start-up."""
        pieces, registry = self.pieces, self.registry
        detached = {piece for group in self.roots.values() for piece in group}
        for kernel in registry.kernels:
            places = [kernel.name_address] + [kernel.function or 0] * (not self.is_blind)
            named = {piece for place in places if (piece := pieces.at(place))}
            entry = pieces.within(*kernel.entry) if kernel.entry else []
            self.roots.setdefault(User("operator", kernel.name), set()).update(named, entry)
            detached.update(entry)
            self.parts.update((p, known.REGISTRATION) for p in (*entry, *named) if not p.is_code)
            if kernel.registrar is not None and (registrar := pieces.at(kernel.registrar)):
                registrar.refers_to -= named
                self.parts[registrar] = known.REGISTRATION
        started: set[Piece] = set()
        for backend in registry.backends:
            group = self.roots.setdefault(User("backend", backend.name), set())
            group.update(piece for piece, part in self.parts.items() if part == backend.name)
            places = [backend.name_address] + [backend.registrar or 0] * (not self.is_blind)
            group.update(piece for place in places if (piece := pieces.at(place)))
            started |= group
        for piece in pieces.all if self.roots else ():
            is_start_up = piece.section.kind == "initializers"
            if not detached.isdisjoint(piece.refers_to) or is_start_up:
                piece.refers_to -= detached | started if is_start_up else detached

    def _name_the_rest(self) -> None:
        pieces, parts, whole = self.pieces.all, self.parts, self._whole_part
        for piece in pieces:
            if piece in parts or not (
                piece.is_code or piece.symbol or (piece.input and not piece.text)
            ):
                continue
            has_home = self._has_home(piece)
            name = piece.symbol.name if piece.symbol else ""
            if piece in self.users and (has_home or not name or name.startswith("_Z") or whole):
                parts[piece] = whole or self._part_for(self.users[piece])
            elif has_home or name == "main" or name.startswith(("_Z", "_GLOBAL__", "Java_")):
                parts[piece] = APP
        inherit(pieces, parts)
        for piece in pieces:
            if piece not in parts:
                origin = self._origin(piece)
                if piece.section.kind in ("unwind", "initializers"):
                    parts[piece] = TABLES
                elif self._has_home(piece):
                    parts[piece] = known.part_of_file(*origin) or APP
                else:
                    users = self.users.get(piece)
                    parts[piece] = whole or (self._part_for(users) if users else UNATTRIBUTED)
            if parts[piece] not in _NOT_THE_RUNTIME and _LOG_TEXT.match(piece.text):
                parts[piece] = known.LOG_TEXT

    def _part_for(self, users: frozenset[User]) -> str:
        """Of code that has no telling name, by what it is there for."""
        found = set()
        for kind, name in users:
            library = "prim" if name in PRIM_OPERATORS else self.library_of(name) or "other"
            found.add(name if kind == "backend" else f"{library} kernels")
        return (
            found.pop()
            if len(found) == 1
            else UNATTRIBUTED
            if any(u.kind == "backend" for u in users)
            else "other kernels"
        )

    def shares(self) -> dict[Share, int]:
        found: defaultdict[tuple[str, str, frozenset[User] | None], int] = defaultdict(int)
        for piece, part in self.parts.items():
            file = "" if piece.text else self._origin(piece)[1]
            found[part, file, self.users.get(piece)] += piece.end - piece.start
        return {
            Share(part, file, users or frozenset()): n for (part, file, users), n in found.items()
        }

    def _in_use(self, avoiding: Set[Piece] = frozenset()) -> set[Piece]:
        """What the runtime's start-up, its exports and everything outside it lead to."""
        image, pieces = self.image, self.pieces
        starts = [*image.initializers, *(s.address for s in image.symbols if s.exported)]
        roots = {piece for address in starts if (piece := pieces.at(address))}
        roots.update(
            p for user, group in self.roots.items() if user.kind == "operator" for p in group
        )
        roots.update(
            p for p in pieces.all if self.parts[p] in (APP, UNATTRIBUTED) or p.start == image.entry
        )
        return reach.reached(roots, avoiding)

    def uncollected(self) -> int:
        """The bytes of the runtime's functions that nothing leads to."""
        if self.shortfall or not self.roots:
            return 0
        in_use = self._in_use()
        size = sum(
            piece.size
            for piece in self.pieces.all
            if piece.is_code
            and (piece.symbol or piece.input)
            and piece not in in_use
            and self.parts[piece] not in _NOT_THE_RUNTIME
        )
        return size if size > _LEAST_UNCOLLECTED * self.image.size else 0

    def saved_without(self, functions: Collection[str]) -> int:
        addresses = (self.image.addresses.get(name, -1) for name in functions)
        gone = {piece for address in addresses if (piece := self.pieces.at(address))}
        return sum(p.size for p in self._in_use() - self._in_use(gone)) if gone else 0


def _embedded(image: Image, models: Mapping[str, Path]) -> Iterator[tuple[str, tuple[int, int]]]:
    """Where a model's file is compiled in, as firmware keeps it."""
    sections = [s for s in image.sections if b"ET12" in s.data]
    for name, path in models.items() if sections else ():
        with open_buffer(path) as data:
            for section in sections:
                if (offset := section.data.find(data)) >= 0:
                    yield name, (section.address + offset, section.address + offset + len(data))
