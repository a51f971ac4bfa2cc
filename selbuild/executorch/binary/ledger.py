"""The part and the users of each piece of one image."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from itertools import pairwise

from selbuild.binary.code import Code
from selbuild.binary.footprint import (
    APP,
    MODELS,
    SYMBOL_SECTIONS,
    SYMBOLS,
    TABLES,
    TOOLCHAIN,
    UNATTRIBUTED,
    UNWIND,
    Share,
    User,
    enclose,
    inherit,
)
from selbuild.binary.image import Image, readable
from selbuild.binary.link_map import LinkMap
from selbuild.binary.pieces import Piece, Pieces, reached, users_of
from selbuild.executorch.binary import parts as known
from selbuild.executorch.binary.registrations import Registry
from selbuild.executorch.release.stock import BACKENDS, PRIM_OPERATORS

Span = tuple[int, int]

_LOG_TEXT = re.compile(rb".* |.*\.(?:cpp|h)\0", re.DOTALL)
_MADE_BY_LTO = re.compile(r"\.ltrans\d*\.o$|\blto\.(?:tmp|o$)|thinlto")
# The parts that have inline functions, or are called from everywhere.
_ANYWHERE = (TOOLCHAIN, known.CORE, TABLES, UNWIND)
# An image that registers nothing is decoded only for the sake of its strings.
_DECODED_IN_ANY_CASE = 32 * 2**20
# Fewer unreferenced bytes than this share of an image are what the decoding missed.
_LEAST_UNCOLLECTED = 0.02


class Ledger:
    def __init__(
        self,
        image: Image,
        link_map: LinkMap | None,
        models: Mapping[Span, str],
        library_of: Callable[[str], str | None],
    ) -> None:
        """`models` are those that are compiled in. `library_of` names an operator's library."""
        self.image, self.library_of = image, library_of
        self.registry = registry = Registry(image)
        shaders = list(known.shaders(image))
        spans = [*(k.entry for k in registry.kernels if k.entry), *models, *shaders]
        registered = (*registry.kernels, *registry.backends)
        spans += ((r.name_address, r.name_address + len(r.name) + 1) for r in registered)
        follow = bool(registered) or image.size < _DECODED_IN_ANY_CASE
        self.code = code = Code(image, link_map.code) if link_map else registry.code
        # Where a function ends would be a guess, and so would all that follows from it.
        self.is_blind = not (code.lists_functions or link_map)
        self.pieces = pieces = Pieces(code, link_map, spans, follow=follow and not self.is_blind)
        self.parts = self._named_parts()
        self.roots: dict[User, set[Piece]] = {}
        for span, name in models.items():
            self.roots.setdefault(User("model", name), set()).update(pieces.within(*span))
            self.parts.update(dict.fromkeys(pieces.within(*span), MODELS))
        if any(backend.name == known.VULKAN for backend in registry.backends):
            self.parts.update((p, known.SHADERS) for span in shaders for p in pieces.within(*span))
        for one, other in pairwise(pieces.all):
            # These libraries come compiled, and the linker keeps each of their sections whole.
            if one.input and one.input == other.input and self.parts.get(one) == TOOLCHAIN:
                one.tie(other)
                other.tie(one)
        if not link_map:
            self._name_by_place()
        self._add_roots()
        self.users = users_of(pieces.all, self.roots)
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

    def _home(self, piece: Piece) -> str | None:
        """By its object file, if that is known. Those that LTO makes hold a bit of everything."""
        is_mapped = piece.input and not _MADE_BY_LTO.search(piece.input.origin)
        if not is_mapped and self.image.role != "object":
            return None
        library, file = self._origin(piece)
        part = known.part_of_file(library, file)
        if part and part != known.FOR_TOKENIZERS:
            return part
        return library if library.endswith(".a") else APP

    def _named_parts(self) -> dict[Piece, str]:
        parts = {piece: self._named_part(piece) for piece in self.pieces.all}
        has_tokenizers = known.TOKENIZERS in parts.values()
        return {
            piece: known.TOKENIZERS if part == known.FOR_TOKENIZERS else part
            for piece, part in parts.items()
            if part and (has_tokenizers or part != known.FOR_TOKENIZERS)
        }

    def _named_part(self, piece: Piece) -> str | None:
        """What the names of its section, its file and its symbol say."""
        is_got = piece.input and piece.input.section.startswith(".got")
        if is_got or piece.section.kind in ("tables", "stubs", "slots"):
            return SYMBOLS if piece.section.name.startswith(SYMBOL_SECTIONS) else TABLES
        if piece.section.kind == "unwind":
            return UNWIND
        # A linker lists the strings of many object files under the first.
        if piece.text and self.image.role != "object":
            return None
        if by_file := known.part_of_file(*self._origin(piece)):
            return by_file
        # The app's own object files hold copies of the standard library's templates.
        by_symbol = piece.symbol and known.part_of_symbol(piece.symbol.name)
        if self._whole_part and by_symbol in (None, known.CORE, known.PORTABLE):
            return piece.symbol and self._whole_part
        return by_symbol

    @cached_property
    def _whole_part(self) -> str | None:
        """For a shared library that is one part. One named for the runtime may hold all of them."""
        part = known.part_of_file(self.image.name) if self.image.role == "library" else None
        return None if part in (known.CORE, known.FOR_TOKENIZERS) else part

    def _name_by_place(self) -> None:
        pieces, parts = self.pieces, self.parts
        enclose(pieces.all, parts, _ANYWHERE)
        # Nothing calls an initializer, so only what it calls says whose it is.
        for piece in filter(None, map(pieces.at, self.image.initializers)):
            called = {parts.get(other) for other in piece.refers_to} - {None, *_ANYWHERE}
            if len(found := {_owner(part) for part in called if part}) == 1:
                parts.setdefault(piece, found.pop())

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
            group.update(p for p, part in self.parts.items() if _owner(part) == backend.name)
            places = [backend.name_address] + [backend.registrar or 0] * (not self.is_blind)
            group.update(piece for place in places if (piece := pieces.at(place)))
            started |= group
        # Only the array of initializers points at one, wherever a linker script puts that.
        detached |= started.intersection(map(pieces.at, self.image.initializers))
        for piece in pieces.all if detached else ():
            if not detached.isdisjoint(piece.refers_to):
                piece.refers_to -= detached

    def _name_the_rest(self) -> None:
        pieces, parts, whole = self.pieces.all, self.parts, self._whole_part
        for piece in pieces:
            is_thing = piece.is_code or piece.symbol or (piece.input and not piece.text)
            if piece in parts or not is_thing:
                continue
            name = piece.symbol.name if piece.symbol else ""
            users = self.users.get(piece)
            if part := (users and (whole or self._part_for(users))) or self._home(piece):
                parts[piece] = part
            elif name == "main" or name.startswith("Java_"):
                parts[piece] = APP
        inherit(pieces, parts)
        for piece in pieces:
            if piece.section.kind == "initializers":
                parts[piece] = TABLES
            elif piece not in parts:
                users = self.users.get(piece)
                by_users = users and self._part_for(users)
                parts[piece] = self._home(piece) or whole or by_users or UNATTRIBUTED
            if _is_runtime(parts[piece]) and _LOG_TEXT.match(piece.text):
                parts[piece] = known.LOG_TEXT

    def _part_for(self, users: frozenset[User]) -> str | None:
        """Of code that has no telling name, by what it is there for."""
        found = set()
        for kind, name in users:
            library = "prim" if name in PRIM_OPERATORS else self.library_of(name) or "other"
            found.add(name if kind == "backend" else f"{library} kernels")
        if len(found) == 1:
            return found.pop()
        return None if any(user.kind == "backend" for user in users) else "other kernels"

    def shares(self) -> dict[Share, int]:
        found: Counter[Share] = Counter()
        for piece, part in self.parts.items():
            file = "" if piece.text else self._origin(piece)[1]
            found[Share(part, file, self.users.get(piece, frozenset()))] += piece.size
        return found

    @cached_property
    def _entries(self) -> set[Piece]:
        """The runtime's start-up and its exports, and everything outside it."""
        image, pieces = self.image, self.pieces
        starts = [*image.initializers, *(s.address for s in image.symbols if s.exported)]
        roots = {piece for address in starts if (piece := pieces.at(address))}
        roots.update(*(group for user, group in self.roots.items() if user.kind == "operator"))
        outside = (p for p, part in self.parts.items() if part in (APP, UNATTRIBUTED))
        return roots.union(outside, filter(None, [pieces.at(image.entry or 0)]))

    def uncollected(self) -> int:
        """The bytes of the runtime's functions that nothing leads to."""
        if self.shortfall or not self.roots:
            return 0
        in_use = reached(self._entries)
        size = sum(
            piece.size
            for piece, part in self.parts.items()
            if piece.is_code and (piece.symbol or piece.input)
            if piece not in in_use and _is_runtime(part)
        )
        return size if size > _LEAST_UNCOLLECTED * self.image.size else 0

    @cached_property
    def by_name(self) -> dict[str, Piece | None]:
        # A shader is an array that has its name and an ending.
        symbols = self.image.symbols
        names = (readable(s.name).rpartition("::")[2].removesuffix("_bin") for s in symbols)
        return {name: self.pieces.at(s.address) for name, s in zip(names, symbols, strict=True)}

    def saved_without(self, names: Collection[str]) -> int:
        """`names` are parts of a backend, as its list of dropped ones has them."""
        gone = set(filter(None, map(self.by_name.get, names)))
        # A library that exports all of a backend's functions would keep each for that alone.
        exports = (self.pieces.at(s.address) for s in self.image.symbols if s.exported)
        roots = self._entries - {p for p in exports if p and self.parts[p] in BACKENDS}
        lost = reached(roots) - reached(roots, gone) if gone else ()
        return sum(piece.size for piece in lost)


def _owner(part: str) -> str:
    return known.VULKAN if part == known.SHADERS else part


def _is_runtime(part: str) -> bool:
    own = (known.CORE, known.REGISTRATION, known.THREADS, known.LLM_RUNNER, *BACKENDS)
    return part in own or part.endswith(" kernels")
