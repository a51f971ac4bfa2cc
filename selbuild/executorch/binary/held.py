"""What a runtime holds by the evidence of its binary, and of the lock that it was built from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from selbuild.diagnostics import listed
from selbuild.executorch.binary.contents import ExecuTorchBinary
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.held import Holdings, Slot, Wanted
from selbuild.executorch.possible_releases import Releases, inferred
from selbuild.executorch.release.facts import in_any_release
from selbuild.executorch.release.stock import OPTIMIZED, PORTABLE, is_prim, library_of
from selbuild.model.build import Held
from selbuild.model.finding import LINK_WHOLE, REBUILD, Answer, Finding, Unjudged, lacking_names
from selbuild.model.selection import Source
from selbuild.runtime import Context


class Linked(Holdings):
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
        if not only_optimized.isdisjoint(binary.keys):
            self.is_optimized = True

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
