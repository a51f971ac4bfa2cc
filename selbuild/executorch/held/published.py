"""What a release holds as its wheel has it: every kernel library, and XNNPACK."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from selbuild.diagnostics import SelbuildError, error, quoted
from selbuild.executorch.backends import BACKENDS
from selbuild.executorch.held.holdings import Holdings, Slot, Wanted
from selbuild.executorch.kernels.stock import LIBRARIES, OPTIMIZED, library_of
from selbuild.executorch.release.facts import PRIMS, known_releases
from selbuild.executorch.release.possible import Releases
from selbuild.executorch.release.version import parse_release
from selbuild.model.build import Inventory, Kind, Target
from selbuild.model.finding import Answer, Finding, Unjudged
from selbuild.model.operator import shared_operator
from selbuild.model.selection import Source
from selbuild.model.selector import Selector
from selbuild.runtime import Context

_IN_EVERY_WHEEL = frozenset(name for name, stock in BACKENDS.items() if stock.option == "XNNPACK")
# A wheel has its list of operators, and none of its kernels.
_FIRMWARE = "cortex_m"


class PublishedRelease:
    # Like a binary, it was made for no models.
    is_binary: ClassVar[bool] = True
    target: Target = "executorch"

    def __init__(self, spelling: str) -> None:
        known, number = known_releases(), parse_release(spelling) or ""
        if number not in known:
            message = f"selbuild does not know the release {quoted(spelling)}"
            hint = f"it knows {', '.join(known)}; for another, pass its binary, or upgrade selbuild"
            raise SelbuildError(error("unknown-release", message, help=hint))
        self.release = release = known[number]
        # Where both have an operator, the optimized kernel is the one that is registered.
        sections = (PRIMS, *(name for name in LIBRARIES if name != OPTIMIZED), OPTIMIZED)
        self.kernels = {n: fact for name in sections for n, fact in release.section(name).items()}
        self.selector = Selector(
            operators={n: shared_operator(n, True, False, False) for n in sorted(self.kernels)},
            et_kernel_metadata={name: ["v1"] for name in sorted(self.kernels)},
            delegate_nodes={
                name: dict.fromkeys(release.section(name), ()) for name in _IN_EVERY_WHEEL
            },
        )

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
            yield Unjudged("the kernel, in a library known by name only, of", name)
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
