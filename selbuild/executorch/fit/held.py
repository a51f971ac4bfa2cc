"""What a CMake build will hold, and what to turn on where a model needs more."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from selbuild.collect import grouped
from selbuild.diagnostics import Diagnostic, Location, SelbuildError, failure, listed
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.cmake.contents import Contents
from selbuild.executorch.dtypes.rules import EVERY_DTYPE
from selbuild.executorch.held import Holdings, Selected, Slot, Wanted
from selbuild.executorch.judge import judge
from selbuild.executorch.kernels.libraries import kernels_of
from selbuild.executorch.release.stock import BACKENDS, LIBRARIES, is_prim, library_of
from selbuild.model.finding import Answer, Finding
from selbuild.model.selection import Selection, Source
from selbuild.runtime import Context

_KERNEL_CALL = re.compile(r"\b(?:opt_)?_*(\w+_out)f?\s*\(")
_DECLARE = (
    "link the library that has it; if the app does so already, "
    "say so with -DSELBUILD_OPTIONS=--links="
)


def build_problems(contents: Contents, selection: Selection, context: Context) -> list[Diagnostic]:
    """The warnings. Raises SelbuildError if a model would not run."""
    return _problems(_Configured(contents, context), selection, context)


def first_stage_problems(
    contents: Contents, build: ExecuTorchBuild, selection: Selection, context: Context
) -> list[Diagnostic]:
    """Likewise, for libraries that were built before."""
    where = "in the libraries' own build, "
    texts = contents.shipped_code.values()
    called = {name.lower() for text in texts for name in _KERNEL_CALL.findall(text)}
    for name, need in build.kernels.items():
        function = name.partition("::")[2].lower().replace(".", "_").strip("_")
        if function in called and build.allowed(EVERY_DTYPE, need.labels) != EVERY_DTYPE:
            message = f"the app calls {function}, which was compiled for the models' dtypes only"
            raise failure("dtype-missing", message, help=f"{where}--keep {name}")
    context = replace(context, release=build.release)
    return _problems(Selected(build, context), selection, context, where)


def _problems(
    held: Holdings, selection: Selection, context: Context, where: str = ""
) -> list[Diagnostic]:
    """One diagnostic for each input and remedy."""
    gaps = (a for a in judge(held, selection.sources, context) if isinstance(a, Finding))
    alike = grouped(((gap.source.path, gap.code, gap.fix), gap) for gap in gaps if gap.source)
    said = []
    for (path, _, fix), (first, *others) in alike.items():
        more = f"; likewise {listed(other.subject for other in others)}" if others else ""
        joined = replace(first, message=first.message + more, fix=where + fix)
        said.append(joined.at(Location(path)))
    if any(problem.severity == "error" for problem in said):
        raise SelbuildError(*said)
    return said


class _Configured(Holdings):
    is_selective = False

    def __init__(self, contents: Contents, context: Context) -> None:
        self.contents, self.context = contents, context
        self.backends = contents.backends | context.links
        description = contents.description
        self.has_mve = description.has_mve
        self._by_app = [description.linked([app]) for app in description.apps]

    def slots(self, name: str) -> Sequence[Slot]:
        contents, library = self.contents, library_of(name)
        if is_prim(name):
            return [Slot("the runtime")] * (kernels_of(self.context).exists(name) is not False)
        if holders := [n for n in contents.shipped_libraries if name in contents.offered[n]]:
            # Only libraries that one app links together register twice.
            together = ([n for n in holders if n in linked] for linked in self._by_app)
            return [Slot(holder) for holder in max([holders[:1], *together], key=len)]
        stock = LIBRARIES.get(library or "")
        is_unlisted = stock and not stock.place and stock.target in contents.description.shipped
        is_there = is_unlisted or library in self.context.links or name in contents.self_registered
        return [Slot("the app")] if is_there else ()

    def without_operator(self, wanted: Wanted, lacking: Sequence[str]) -> Iterator[Answer]:
        contents, name = self.contents, wanted.entry.name
        # What an unread library holds is not known, so it may hold anything.
        is_unsure = set(contents.unread) & set(contents.shipped_libraries)
        message, fix = f"no kernel library of this build has {name}", self._remedy(lacking)
        found = Finding("library-missing", name, message, fix, wanted.source)
        yield replace(found, severity="warning") if is_unsure else found

    def without_backend(self, source: Source, name: str) -> Answer:
        stock = BACKENDS.get(name)
        fix = self._turn_on(stock.target, stock.option) if stock else _DECLARE + name
        message = f"this build does not link the backend {name}"
        return Finding("backend-missing", name, message, fix, source)

    def _remedy(self, names: Sequence[str]) -> str:
        for target, kernels in self.contents.offered.items():
            if not kernels.keys().isdisjoint(names):
                return self._turn_on(target, "")
        library = next(filter(None, map(library_of, names)), None)
        if library is None or all(kernels_of(self.context).exists(n) is False for n in names):
            return "this release has no such kernel: export the model without it, or write one"
        stock = LIBRARIES.get(library)
        if stock and stock.target not in self.contents.description.shipped:
            return self._turn_on(stock.target, stock.option)
        return _DECLARE + library

    def _turn_on(self, target: str, option: str) -> str:
        description = self.contents.description
        link = f"link {target} into {listed(description.apps) or 'the app'}"
        if target in description.targets:
            return link
        turn_on = f"configure with -DEXECUTORCH_BUILD_{option}=ON"
        homes = (description.targets[app].directory for app in description.apps)
        return turn_on if all(map(description.is_in_checkout, homes)) else f"{turn_on}, and {link}"
