"""What a runtime would hold with all of the kernel libraries that `--kernels` gives."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count

from selbuild.diagnostics import listed
from selbuild.executorch.held.holdings import Holdings, Slot, Wanted
from selbuild.executorch.kernels.prim_ops import is_prim
from selbuild.executorch.kernels.stock import LIBRARIES, library_of
from selbuild.model.finding import Answer, Finding, Unjudged
from selbuild.model.selection import Source
from selbuild.runtime import Context

# Each search goes through the whole of the libraries.
_MOST_NEAR_NAME_SEARCHES = 20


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
            yield Unjudged("the kernel, in a library known by name only, of", name)

    def without_backend(self, source: Source, name: str) -> Answer:
        return Unjudged("whether the app links", name)

    def flaws(self, wanted: Wanted) -> Iterator[Answer]:
        for name in wanted.names:
            kernels = self.catalog.kernels(name)
            for library in sorted({kernel.library for kernel in kernels}):
                number = len({k.registered_key for k in kernels if k.library == library})
                if number > 1:
                    yield Finding(
                        "several-kernels",
                        name,
                        f"{name} has {number:,} kernels in {library}; "
                        "ExecuTorch's generator takes one",
                        "keep one kernel for the operator, with 'arg_meta: null', "
                        "and choose inside it",
                        wanted.source,
                        wanted.entry.name,
                    )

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
