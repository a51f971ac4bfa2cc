"""What a runtime holds, as its selection, its release or its kernel libraries show it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import count
from types import MappingProxyType
from typing import ClassVar, NamedTuple, Protocol

from selbuild.diagnostics import failure, listed, quoted
from selbuild.executorch.backends import selectable
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.kernels.libraries import kernels_of
from selbuild.executorch.refusals import Releases, recorded
from selbuild.executorch.release.facts import PRIMS, known_releases, parse_release
from selbuild.executorch.release.stock import (
    BACKENDS,
    LIBRARIES,
    OPTIMIZED,
    PORTABLE,
    is_prim,
    library_of,
)
from selbuild.model.build import Inventory, Kind, Target
from selbuild.model.call import DEFAULT_KEY
from selbuild.model.finding import REBUILD, Answer, Finding, Unjudged, lacking_names
from selbuild.model.operator import Operator
from selbuild.model.selection import Source
from selbuild.model.selector import in_no_dtype
from selbuild.runtime import Context

_IN_WHEELS = frozenset(name for name, stock in BACKENDS.items() if stock.option == "XNNPACK")
# A wheel has its list of operators, and none of its kernels.
_FIRMWARE = "cortex_m"
_BY_NAME_ONLY = "the kernel, in a library known by name only, of"
# Each search goes through the whole of the libraries.
_MOST_NEAR_NAME_SEARCHES = 20


class Slot(NamedTuple):
    """One kernel in the registry."""

    # What registers it, for a message.
    by: str
    # What it takes, as the runtime compares it.
    key: str = DEFAULT_KEY


class Wanted(NamedTuple):
    """One operator of an input."""

    source: Source
    entry: Operator
    # The names that the runtime will look up for it.
    names: tuple[str, ...]


class Holdings(Protocol):
    """It says what is there, what it cannot show, and how a gap is mended. It gives no verdict."""

    # Whether operators were left out of it. If not, it has every kernel that there is.
    is_selective: bool = True
    # The selection that its kernels were compiled with, where that is known.
    build: ExecuTorchBuild | None = None
    backends: Collection[str] = ()
    # What is left out of each backend that is not whole.
    dropped: Mapping[str, frozenset[str]] = MappingProxyType({})
    # The operators that it registers whether or not a model calls them.
    always_registered: Collection[str] = ()
    # Whether the optimized kernels replace the portable ones, where that is known.
    is_optimized: bool | None = None
    # Whether its Cortex-M core has vector instructions, likewise.
    has_mve: bool | None = None

    def slots(self, name: str) -> Sequence[Slot]:
        """The kernels that it registers for an operator."""

    def without_operator(self, wanted: Wanted, lacking: Sequence[str]) -> Iterable[Answer]:
        """Why it has no slot for `lacking`, or why it may have one all the same."""

    def without_backend(self, source: Source, name: str) -> Answer:
        """Likewise for a backend."""

    def releases(self) -> Releases | None:
        """Those that it may be; none for one that is not known. None leaves it to the options."""
        return recorded(self.build) if self.build else None

    def flaws(self, wanted: Wanted) -> Iterable[Answer]:
        """What only this kind of evidence can show of an operator that has its slots."""
        return ()

    def blind_spots(self, source: Source) -> Iterable[Unjudged]:
        return ()


class Selected(Holdings):
    build: ExecuTorchBuild

    def __init__(self, build: ExecuTorchBuild, context: Context) -> None:
        self.build, self.context, self.dropped = build, context, build.dropped
        self.has_mve = build.has_mve
        self.backends = build.backends | context.links
        self.is_selective = not (
            build.selector.include_all_operators and build.dtypes.keeps_everything
        )
        self.is_optimized = OPTIMIZED in build.libraries | context.links or None

    def slots(self, name: str) -> Sequence[Slot]:
        if not self.build.has_operator(name):
            return ()
        offered = {kernel.registered_key for kernel in self.context.catalog.kernels(name)}
        if not offered or DEFAULT_KEY in offered:
            return [Slot("the selection")]
        # The generator registers a specialised kernel only for a key that the build lists.
        listed = self.build.selector.et_kernel_metadata.get(name, [DEFAULT_KEY])
        return [Slot("the selection", key) for key in listed]

    def blind_spots(self, source: Source) -> Iterator[Unjudged]:
        build = self.build
        if build.read_from == "selector":
            yield Unjudged("dtypes and prim operators, since the build has no headers")
        if build.read_from == "inputs" and build.release is None:
            for backend in selectable(source.selector.delegates & build.backends):
                yield Unjudged("what a build for a known release would drop from", backend.title)

    def without_operator(self, wanted: Wanted, lacking: Sequence[str]) -> Iterator[Answer]:
        yield lacking_names("operator-missing", *wanted, lacking)
        # Beside a missing operator, only a library that is easily forgotten is worth naming.
        for found in self._unlinked_libraries(wanted):
            if found.subject in LIBRARIES and found.subject != PORTABLE:
                yield found

    def without_backend(self, source: Source, name: str) -> Answer:
        return _unlinked("backend-missing", "a backend", name, source, name)

    def flaws(self, wanted: Wanted) -> Iterator[Answer]:
        yield from self._unlinked_libraries(wanted)
        source, entry, names = wanted
        # Which of its overloads a typed name will need is not known, so one kernel will do.
        found = set(map(self._has_kernel, names))
        if True in found:
            return
        is_called = bool(source.selector.calls(entry.name))
        meaning = self.context.runtime.naming.stands_for(entry, is_called, self.context.catalog)
        if None in found and not meaning.is_void:
            yield Unjudged("whether there is a kernel for", entry.name)
            return
        message = f"{entry.name} is selected, but ExecuTorch has no kernel for it"
        fix = "export the model without it, or pass the library that has it with --kernels"
        yield Finding("no-kernel", entry.name, message, fix, source)

    def _has_kernel(self, name: str) -> bool | None:
        build, context = self.build, self.context
        if context.catalog.kernels(name):
            return True
        if name in build.without_kernel:
            return False
        is_recorded = name in build.selector.operators and name not in build.unconfirmed
        if is_recorded and build.has_own_rules and (build.is_fitted or not context.checkout):
            return True
        return kernels_of(context).exists(name)

    def _unlinked_libraries(self, wanted: Wanted) -> Iterator[Finding]:
        # A build's own operators brought their libraries, and one that is given is linked.
        build, context = self.build, self.context
        others = (n for n in wanted.names if not (n in build.kernels or context.catalog.kernels(n)))
        for name in sorted(set(filter(None, map(library_of, others))) - build.libraries):
            if name not in context.links:
                what, mention = "a kernel library", wanted.entry.name
                yield _unlinked("library-missing", what, name, wanted.source, mention)


def _unlinked(code: str, what: str, name: str, source: Source, mention: str) -> Finding:
    message = f"{name} is {what} that the build is not known to link"
    fix = f"if the app does link it, say so with --links {name}; otherwise link it, and {REBUILD}"
    return Finding(code, name, message, fix, source, mention)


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
        nodes = {name: dict.fromkeys(release.section(name), ()) for name in _IN_WHEELS}
        self.selector = in_no_dtype(self.kernels, delegate_nodes=nodes)
        libraries = frozenset(filter(release.section, LIBRARIES)) - {_FIRMWARE}
        self.links: Mapping[Kind, frozenset[str]] = {"library": libraries, "backend": _IN_WHEELS}

    def has_operator(self, name: str) -> bool:
        return name in self.kernels

    def inventory(self) -> Inventory:
        from selbuild.executorch.release.proof.terms import traits

        things: Inventory = {
            ("operator", name): traits(fact) for name, fact in self.kernels.items()
        }
        things |= {("backend", name): () for name in _IN_WHEELS}
        nodes = self.selector.delegate_nodes.values()
        return things | {("node", kind): () for kinds in nodes for kind in kinds}


class Published(Holdings):
    is_selective = False
    is_optimized = True

    def __init__(self, published: PublishedRelease, context: Context) -> None:
        self.published, self.context = published, context
        self.backends = _IN_WHEELS | context.links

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
