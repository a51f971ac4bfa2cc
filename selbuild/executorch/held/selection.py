"""What a runtime holds by the word of its selection: a lock, its headers, or its inputs."""

from collections.abc import Iterator, Sequence

from selbuild.executorch.backends import selectable
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.held.holdings import Holdings, Slot, Wanted
from selbuild.executorch.kernels.libraries import kernels_of
from selbuild.executorch.kernels.stock import LIBRARIES, OPTIMIZED, PORTABLE, library_of
from selbuild.model.finding import REBUILD, Answer, Finding, Unjudged, lacking_names
from selbuild.model.kernel_key import DEFAULT_KEY
from selbuild.model.selection import Source
from selbuild.runtime import Context

_SELECTED = (Slot("the selection"),)


class Selected(Holdings):
    build: ExecuTorchBuild

    def __init__(self, build: ExecuTorchBuild, context: Context) -> None:
        self.build, self.context, self.dropped = build, context, build.dropped
        self.has_mve = build.has_mve
        self.backends = build.backends | context.links
        self.is_selective = not (
            build.selector.include_all_operators and build.dtypes.keeps_everything
        )
        if OPTIMIZED in build.libraries | context.links:
            self.is_optimized = True

    def slots(self, name: str) -> Sequence[Slot]:
        if not self.build.has_operator(name):
            return ()
        offered = {kernel.registered_key for kernel in self.context.catalog.kernels(name)}
        if not offered or DEFAULT_KEY in offered:
            return _SELECTED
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
