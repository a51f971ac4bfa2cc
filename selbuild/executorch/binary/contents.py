"""What a binary holds: its registrations, and the programs that are compiled into it."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, NamedTuple

from selbuild.binary.image import Image, Section, readable
from selbuild.binary.packages import Binary, read_binaries, read_images
from selbuild.diagnostics import SelbuildError, counted, listed
from selbuild.executorch.backends import selectable
from selbuild.executorch.binary.registrations import WORDS, Registry, bearing
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.cortex_m import models as cortex_m
from selbuild.executorch.held import Holdings, Slot, Wanted
from selbuild.executorch.program import SCHEMA, read_pte
from selbuild.executorch.refusals import Releases, inferred
from selbuild.executorch.release.facts import in_any_release
from selbuild.executorch.release.stock import OPTIMIZED, PORTABLE, is_prim, library_of
from selbuild.formats.file_kinds import LOCK_MARKS
from selbuild.formats.flatbuffer import DAMAGE, Flatbuffer, parse_schema
from selbuild.formats.text import Buffer
from selbuild.model.build import Held, Inventory, Kind, Target
from selbuild.model.call import DEFAULT_KEY
from selbuild.model.finding import LINK_WHOLE, REBUILD, Answer, Finding, Unjudged, lacking_names
from selbuild.model.selection import Source
from selbuild.model.selector import Selector, in_no_dtype
from selbuild.runtime import Context

# The runtime holds the identifier too, but not after the offset of a root table.
_START = re.compile(rb"ET12(?<=\0\0ET12)")
_PLACES = SCHEMA | parse_schema("ExecutionPlan: 0 name bytes;")

_MAY_REGISTER = re.compile("executorch|kernels|_ops|backend")


class Embedded(NamedTuple):
    # Its variable's, or else its address.
    variable: str
    span: tuple[int, int]
    # Named after its image and its variable; or why it cannot be read.
    model: Source | SelbuildError


def embedded_programs(image: Image, path: str) -> Iterator[Embedded]:
    for section in (s for s in image.sections if s.kind in ("data", "code")):
        end = 0
        for start in (match.start() - 4 for match in _START.finditer(section.data)):
            if start >= end and (end := _end(section, start)):
                address, data = section.address + start, section.data[start:end]
                names = (readable(s.name) for s in image.symbols if s.address == address)
                variable = min(names, default=hex(address))
                model: Source | SelbuildError
                try:
                    model = Source(f"{image.name}/{variable}", path, "pte", read_pte(data, path))
                except SelbuildError as problem:
                    model = problem
                yield Embedded(variable, (address, address + len(data)), model)


def _end(section: Section, start: int) -> int:
    """0 if no program starts there."""
    data = section.data
    try:
        root = Flatbuffer(data, section.name, start).root(_PLACES, "Program")
        # Writers put the name of the first method last.
        if not (plans := root["execution_plan"]) or not (name := plans[0]["name"]):
            return 0
        if data[start + 8 : start + 10] != b"eh":
            return int(name.stop + 4 - (name.stop - start) % 4)
        size, base = struct.unpack_from("<QQ", data, start + 16)
        size = max([size, *(base + s["offset"] + s["size"] for s in root["segments"] if s["size"])])
    except DAMAGE:
        return 0
    return min(start + int(size), len(data))


class ExecuTorchBinary:
    is_binary: ClassVar[bool] = True
    target: Target = "executorch"

    def __init__(self, binary: Binary) -> None:
        self.images = images = binary.images
        everything = [Registry(image) for image in images]
        registries = bearing(everything)
        self.name, self.path = binary.name, binary.path
        # Each kernel with what registers it, and twice only where both go into one registry.
        self.registrars = _registrars(registries)
        self.keys = {name: {key for _, key in by} for name, by in sorted(self.registrars.items())}
        self.backends = frozenset(backend.name for r in registries for backend in r.backends)
        # Names that it holds, where it could not be read whether it registers them.
        self.undecided = frozenset(name for r in registries for name in r.undecided)
        self.dropped: dict[str, frozenset[str]] = {}
        for backend in selectable():
            stubs = frozenset(name for r in everything for name in r.stubs(backend.stub_text))
            if parts := backend.dropped_in(images, stubs):
                self.dropped[backend.name] = parts
        data = (section.data for image in images for section in image.sections)
        if parts := cortex_m.dropped_in(data):
            self.dropped[cortex_m.NAME] = parts
        # Of the locks that its code was compiled for.
        sections = (s for image in images for s in image.sections if s.kind in ("data", "code"))
        self.digests = {mark.decode() for s in sections for mark in LOCK_MARKS.findall(s.data)}
        holders = {registry.holds_runtime for registry in registries}
        self.holds_runtime = True in holders or False not in holders
        # Whether any of its images has a part of ExecuTorch at all.
        self.has_runtime = bool(self.keys or self.backends or holders - {None})
        cores = {image.has_mve for image in images} - {None}
        self.has_mve = any(cores) if cores else None
        self.is_linked = all(image.role != "object" for image in images)
        # Libraries that it loads, that may register more, and that were not given.
        given = {image.name.partition(".")[0] for image in images}
        needed = {name for image in images for name in image.needed if _MAY_REGISTER.search(name)}
        self.absent_libraries = sorted(n for n in needed if n.partition(".")[0] not in given)
        self.selector = in_no_dtype(self.keys, delegates=self.backends)
        libraries = frozenset(filter(None, map(library_of, self.keys)))
        self.links: Mapping[Kind, frozenset[str]] = {"library": libraries, "backend": self.backends}

    def holds(self, text: bytes) -> bool:
        return any(image.holds(text) for image in self.images)

    def models(self) -> tuple[list[Source], list[str]]:
        """Those that are compiled into it, and the names of those that cannot be read."""
        found = [one for image in self.images for one in embedded_programs(image, self.path)]
        unread = [f"{self.name}/{p.variable}" for p in found if not isinstance(p.model, Source)]
        return [p.model for p in found if isinstance(p.model, Source)], unread

    def has_operator(self, name: str) -> bool:
        return name in self.keys

    def inventory(self) -> Inventory:
        things: Inventory = {("operator", name): () for name in self.keys}
        things |= {("backend", name): () for name in self.backends}
        for backend in selectable(self.dropped):
            count = len(self.dropped[backend.name])
            things["backend", backend.name] = (f"{counted(count, 'part')} dropped",)
        return things


def binary_builds(value: str, files: Sequence[Path]) -> list[tuple[str, Held]]:
    builds = [(b, ExecuTorchBinary(b)) for b in read_binaries(value, WORDS, files)]
    # An extension or a tool that holds no runtime runs no model.
    return [(b.name, b) for binary, b in builds if b.keys or b.backends or not binary.is_helper]


def embedded_models(data: Buffer, path: str) -> list[tuple[str, Selector]]:
    found = []
    for image in read_images(data, path, WORDS):
        for variable, _, model in embedded_programs(image, path):
            if isinstance(model, SelbuildError):
                raise model
            # A universal binary holds each once for each machine.
            if (variable, model.selector) not in found:
                found.append((variable, model.selector))
    return found


def _registrars(registries: list[Registry]) -> dict[str, list[tuple[str, str]]]:
    linked = [registry for registry in registries if registry.image.role != "object"]
    owners = [registry for registry in linked if registry.exports_registry]
    # These fill one registry. With two runtimes, which an image fills is up to the loader.
    sharing = [r for r in linked if r.holds_runtime is False or r in owners] * (len(owners) < 2)
    found: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for registry in sorted(registries, key=lambda registry: registry not in sharing):
        image = registry.image.name
        for name, key in sorted({(k.name, k.key or DEFAULT_KEY) for k in registry.kernels}):
            if registry in sharing or all(key != other for _, other in found[name]):
                found[name].append((image, key))
        for name, again in registry.repeated() if registry in linked else ():
            found[name].append((f"a second table of {image}", again or DEFAULT_KEY))
    return dict(found)


class Linked(Holdings):
    """What a runtime holds by its binary, and by the lock that it was built from."""

    def __init__(self, binary: Held, beside: Sequence[ExecuTorchBuild], context: Context) -> None:
        assert isinstance(binary, ExecuTorchBinary)
        self.binary, self.context = binary, context
        self.backends, self.dropped = binary.backends, binary.dropped
        self.always_registered, self.has_mve = binary.keys, binary.has_mve
        self.build = next((b for b in beside if binary.digests == {b.digest}), None)
        if self.build:  # Its own texts prove only some of what it lacks.
            self.dropped = binary.dropped | self.build.dropped
        self._is_beside_others = bool(beside) and self.build is None
        only_optimized = in_any_release(OPTIMIZED).keys() - in_any_release(PORTABLE).keys()
        self.is_optimized = not only_optimized.isdisjoint(binary.keys) or None

    def releases(self) -> Releases | None:
        known = super().releases()
        if known is not None or self.context.release or self.context.checkout:
            return known
        return inferred(self.binary.keys, self.binary.holds)

    def slots(self, name: str) -> Sequence[Slot]:
        return [Slot(*kernel) for kernel in self.binary.registrars.get(name, ())]

    def blind_spots(self, source: Source) -> Iterator[Unjudged]:
        name = self.binary.name
        if self._is_beside_others:
            what = "dtypes, since it carries the digest of no lock that was given, in"
            yield Unjudged(what, name)
        elif self.build is None:
            yield Unjudged("dtypes, which a binary does not show, in", name)
        if not self.binary.is_linked:
            yield Unjudged("what the app's link keeps of the static libraries in", name)

    def without_operator(self, wanted: Wanted, lacking: Sequence[str]) -> Iterator[Answer]:
        binary, name = self.binary, wanted.entry.name
        if binary.undecided.issuperset(lacking):
            yield Unjudged("whether the binary registers", name)
        elif not binary.holds_runtime and all(map(is_prim, lacking)):
            yield Unjudged("prim operators, since the runtime's own library is not in", binary.name)
        elif binary.absent_libraries and self.context.links.issuperset(map(library_of, lacking)):
            yield Unjudged("what the libraries that were not given hold of", name)
        elif self.build and all(map(self.build.has_operator, lacking)):
            yield self._lost(wanted.source, name)
        elif self.build:
            message = f"{name} is not selected, so the binary lacks it"
            yield replace(lacking_names("operator-missing", *wanted, lacking), message=message)
        else:
            fix = self._remedy(lacking[0])
            yield replace(lacking_names("operator-missing", *wanted, lacking), fix=fix)

    def without_backend(self, source: Source, name: str) -> Answer:
        binary = self.binary
        if name in binary.undecided or (name in self.context.links and binary.absent_libraries):
            return Unjudged("whether the binary registers", name)
        if self.build and name in self.build.backends:
            return self._lost(source, name)
        message = f"{name} is a backend that the binary does not register"
        return Finding("backend-missing", name, message, self._fix(LINK_WHOLE), source)

    def _lost(self, source: Source, name: str) -> Finding:
        message = f"{name} is selected, but lost at the link"
        return Finding("lost-at-link", name, message, self._fix(LINK_WHOLE), source)

    def _remedy(self, operator: str) -> str:
        library = library_of(operator)
        if library and library not in self.binary.links["library"]:
            which = "no kernel" if library == PORTABLE else f"no kernel of the {library} library"
            return self._fix(f"the binary registers {which}; {LINK_WHOLE}")
        return self._fix(f"{REBUILD}; if it is selected already, {LINK_WHOLE}")

    def _fix(self, fix: str) -> str:
        binary = self.binary
        if absent := listed(binary.absent_libraries):
            return f"if it is in {absent}, pass a folder that holds both; or {fix}"
        if binary.has_runtime:
            return fix
        return f"{binary.name} has no ExecuTorch runtime: build one for it, or leave it out"
