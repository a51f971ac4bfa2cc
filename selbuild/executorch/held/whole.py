"""Runtimes that leave nothing out: a release as its wheel has it, or the given libraries."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import count
from typing import ClassVar

from selbuild.diagnostics import failure, listed, quoted
from selbuild.executorch.backends import BACKENDS
from selbuild.executorch.held.holdings import Holdings, Slot, Wanted
from selbuild.executorch.kernels.prim_ops import is_prim
from selbuild.executorch.kernels.stock import LIBRARIES, OPTIMIZED, library_of
from selbuild.executorch.release.facts import PRIMS, known_releases
from selbuild.executorch.release.possible import Releases
from selbuild.executorch.release.version import parse_release
from selbuild.model.build import Inventory, Kind, Target
from selbuild.model.finding import Answer, Finding, Unjudged
from selbuild.model.selection import Source
from selbuild.model.selector import in_no_dtype
from selbuild.runtime import Context

_IN_EVERY_WHEEL = frozenset(name for name, stock in BACKENDS.items() if stock.option == "XNNPACK")
# A wheel has its list of operators, and none of its kernels.
_FIRMWARE = "cortex_m"
_BY_NAME_ONLY = "the kernel, in a library known by name only, of"
# Each search goes through the whole of the libraries.
_MOST_NEAR_NAME_SEARCHES = 20


class PublishedRelease:
    """It has every kernel library, and XNNPACK."""

    # Like a binary, it was made for no models.
    is_binary: ClassVar[bool] = True
    target: Target = "executorch"

    def __init__(self, spelling: str) -> None:
        known, number = known_releases(), parse_release(spelling) or ""
        if number not in known:
            message = f"selbuild does not know the release {quoted(spelling)}"
            hint = f"it knows {', '.join(known)}; for another, pass its binary, or upgrade selbuild"
            raise failure("unknown-release", message, help=hint)
        self.release = release = known[number]
        # Where both have an operator, the optimized kernel is the one that is registered.
        sections = (PRIMS, *(name for name in LIBRARIES if name != OPTIMIZED), OPTIMIZED)
        self.kernels = {n: fact for name in sections for n, fact in release.section(name).items()}
        nodes = {name: dict.fromkeys(release.section(name), ()) for name in _IN_EVERY_WHEEL}
        self.selector = in_no_dtype(self.kernels, delegate_nodes=nodes)

    def has_operator(self, name: str) -> bool:
        return name in self.kernels

    @property
    def links(self) -> Mapping[Kind, frozenset[str]]:
        libraries = frozenset(filter(self.release.section, LIBRARIES)) - {_FIRMWARE}
        return {"library": libraries, "backend": _IN_EVERY_WHEEL}

    def inventory(self) -> Inventory:
        from selbuild.executorch.release.traits import traits

        things: Inventory = {
            ("operator", name): traits(fact) for name, fact in self.kernels.items()
        }
        things |= {("backend", name): () for name in _IN_EVERY_WHEEL}
        nodes = self.selector.delegate_nodes.values()
        return things | {("node", kind): () for kinds in nodes for kind in kinds}


class Published(Holdings):
    is_selective = False
    is_optimized = True

    def __init__(self, published: PublishedRelease, context: Context) -> None:
        self.published, self.context = published, context
        self.backends = _IN_EVERY_WHEEL | context.links

    def releases(self) -> Releases:
        return (self.published.release,)

    def slots(self, name: str) -> Sequence[Slot]:
        is_there = self.published.has_operator(name) or self.context.catalog.kernels(name)
        return [Slot("the release")] if is_there else ()

    def without_operator(self, wanted: Wanted, lacking: Sequence[str]) -> Iterator[Answer]:
        name, library = wanted.entry.name, library_of(lacking[0])
        if library in self.context.links:
            yield Unjudged(_BY_NAME_ONLY, name)
            return
        message = f"{name} has no kernel in ExecuTorch {self.published.release.name}"
        fix = "export the model without it, or pass a library that has it with --kernels"
        yield Finding("no-kernel", name, message, fix, wanted.source)

    def flaws(self, wanted: Wanted) -> Iterator[Answer]:
        if _FIRMWARE in map(library_of, wanted.names) and _FIRMWARE not in self.context.links:
            yield _not_in_package("library-missing", _FIRMWARE, wanted.source, wanted.entry.name)

    def without_backend(self, source: Source, name: str) -> Answer:
        return _not_in_package("backend-missing", name, source, name)


def _not_in_package(code: str, name: str, source: Source, mention: str) -> Finding:
    message = f"{name} is not in every package of the release"
    fix = f"if yours has it, say so with --links {name}; otherwise export without it"
    return Finding(code, name, message, fix, source, mention)


class GivenLibraries(Holdings):
    is_selective = False

    def __init__(self, sources: Sequence[Source], context: Context) -> None:
        self.context, self.catalog, self.backends = context, context.catalog, context.links
        if any(source.selector.include_all_operators for source in sources):
            self.always_registered = context.catalog.implemented
        self._searches = count()
        self._why_not = cache(self._unimplemented)

    def slots(self, name: str) -> Sequence[Slot]:
        kernels = self.catalog.kernels(name)
        slots = [Slot(f"{k.library}:{k.location.line}", k.registered_key) for k in kernels]
        return slots + [Slot("the runtime itself")] * is_prim(name)

    def without_operator(self, wanted: Wanted, lacking: Sequence[str]) -> Iterator[Answer]:
        name = wanted.entry.name
        if self.context.links.isdisjoint(filter(None, map(library_of, lacking))):
            yield Finding("no-kernel", name, *self._why_not(name), wanted.source)
        else:
            yield Unjudged(_BY_NAME_ONLY, name)

    def without_backend(self, source: Source, name: str) -> Answer:
        return Unjudged("whether the app links", name)

    def flaws(self, wanted: Wanted) -> Iterator[Answer]:
        source, entry, names = wanted
        fix = "keep one kernel for the operator, with 'arg_meta: null', and choose inside it"
        for name in names:
            keys = {(one.library, one.registered_key) for one in self.catalog.kernels(name)}
            for library, number in sorted(Counter(library for library, _ in keys).items()):
                if number > 1:
                    several = f"{name} has {number:,} kernels in {library}"
                    message = f"{several}; ExecuTorch's generator takes one"
                    yield Finding("several-kernels", name, message, fix, source, entry.name)

    def _unimplemented(self, name: str) -> tuple[str, str]:
        catalog = self.catalog
        others = [other for other in catalog.overloads(name) if catalog.kernels(other)]
        message = f"{name} is in no kernel library"
        fix = "pass its library with --kernels too, write a kernel, or export the model without it"
        if (library := library_of(name)) and library in LIBRARIES:
            option = "--kernels" if LIBRARIES[library].place else "--links"
            message += f" that was given; ExecuTorch has it in its {library} library"
            fix = f"link the {library} library, and pass it with {option} too"
        elif others:
            message += f"; its other overloads are: {listed(others, 6)}"
        elif next(self._searches) < _MOST_NEAR_NAME_SEARCHES and (
            near := catalog.near_names(name, catalog.implemented)
        ):
            message += f"; near names are: {listed(near)}"
        return message, fix
