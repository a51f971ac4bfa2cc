"""Whether an ExecuTorch build runs a model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from selbuild.executorch.backends.xnnpack import BACKEND as XNNPACK
from selbuild.executorch.backends.xnnpack.coverage import gaps as xnnpack_gaps
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.dtypes.operator_needs import OperatorNeeds
from selbuild.executorch.dtypes.plan import widened_labels
from selbuild.executorch.dtypes.source_needs import RESTRICT, TRACE, operator_needs
from selbuild.executorch.kernels.libraries import PORTABLE, STOCK_LIBRARIES, kernels_of, library_of
from selbuild.executorch.kernels.prim_header import needed_prims
from selbuild.model.dtype import DType, in_code_order
from selbuild.model.gaps import every_operator_gap, lacking_gap, missing
from selbuild.model.judgement import REBUILD, Gap, Problem, Reason, Unjudged
from selbuild.model.kernel_key import DEFAULT_KEY
from selbuild.model.operator import Operator
from selbuild.model.selection import Source
from selbuild.runtime import Context


class Coverage:
    def __init__(self, build: ExecuTorchBuild, context: Context) -> None:
        self.build, self.context = build, context
        self.linked = build.libraries | build.backends | context.links

    def judge(self, sources: Iterable[Source]) -> Iterator[Gap | Unjudged]:
        build = self.build
        if build.read_from == "selector":
            yield Unjudged("dtypes and prim operators, since the build has no headers")
        for source in sources:
            is_whole = build.selector.include_all_operators and build.dtypes.keeps_everything
            if source.selector.include_all_operators and not is_whole:
                yield every_operator_gap(source)
            # The dtypes of an operator that is not there at all are no news.
            absent = set()
            for entry, names in self.context.operators(source):
                if self.context.catalog.is_instruction(entry.name):
                    continue
                if lacking := [name for name in names if not build.has_operator(name)]:
                    absent.add(entry.name)
                    yield lacking_gap("operator-missing", source, entry, names, lacking)
                else:
                    yield from self._kernel(source, entry, names)
                    yield from self._specialised_kernels(source, entry.name)
                yield from self._libraries(source, entry, names, is_selected=not lacking)
            if not build.dtypes.keeps_everything:
                yield from self._dtypes(source, absent)
            yield from self._prims(source)
            for name in sorted(source.selector.delegates - self.linked):
                yield _unlinked("backend-missing", f"{name} is a backend", name, source, name)
            if build.xnnpack_dropped and XNNPACK in source.selector.delegates:
                yield from xnnpack_gaps(source, build.xnnpack_dropped, self.context.checkout)

    def _kernel(
        self, source: Source, entry: Operator, names: tuple[str, ...]
    ) -> Iterator[Gap | Unjudged]:
        """Which of its overloads a typed name will need is not known, so one kernel will do."""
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
        yield Gap(Problem("error", "no-kernel", entry.name, message, fix), source)

    def _has_kernel(self, name: str) -> bool | None:
        build, context = self.build, self.context
        if context.catalog.kernels(name):
            return True
        if name in build.without_kernel:
            return False
        is_recorded = name in build.selector.operators and name not in build.unconfirmed
        if is_recorded and not build.read_from and (build.is_fitted or not context.checkout):
            return True
        return kernels_of(context).exists(name)

    def _libraries(
        self, source: Source, entry: Operator, names: tuple[str, ...], *, is_selected: bool
    ) -> Iterator[Gap]:
        # A build's own operators brought their libraries, and one that is given is linked.
        others = [
            n for n in names if n not in self.build.kernels and not self.context.catalog.kernels(n)
        ]
        for library in sorted(set(filter(None, map(library_of, others))) - self.linked):
            # Beside a missing operator, only a library that is easily forgotten is worth naming.
            if is_selected or (library in STOCK_LIBRARIES and library != PORTABLE):
                what = f"{library} is a kernel library"
                yield _unlinked("library-missing", what, library, source, entry.name)

    def _dtypes(self, source: Source, absent: set[str]) -> Iterator[Gap | Unjudged]:
        build, needs = self.build, {}
        for written, name, need in operator_needs(build, source, self.context):
            needs[name] = need
            if written not in absent:
                yield from self._operator_dtypes(source, written, name, need)
        # As in emit, an operator's name in kernel_metadata stands for its labels.
        widened = widened_labels(source.selector, build.dtypes.labels.keys(), needs | build.kernels)
        for label, dtypes in sorted(widened.items()):
            for dtype in in_code_order(d for d in dtypes if not build.allows(label, d)):
                yield missing("dtype-missing", label, f"{label} needs {dtype.name}", source)

    def _operator_dtypes(
        self, source: Source, written: str, name: str, need: OperatorNeeds
    ) -> Iterator[Gap | Unjudged]:
        build, traced = self.build, self.build.selector.traced_labels
        asked = need.by_label(traced)
        if not need.has_rule and traced:
            # Any traced label that no other kernel accounts for may be this one's.
            others = (other.labels for other in build.kernels.values() if other.has_rule)
            asked |= dict.fromkeys(traced.difference(*others), need.dtypes)
            yield Unjudged("dtypes that the trace did not show for", name)
        if not build.dtypes.keeps_others:
            asked = {label: asked[label] for label in need.labels}
            if not need.labels <= build.dtypes.labels.keys():
                yield Unjudged("labels that ExecuTorch's own header lacks, for", name)
        refused: dict[DType, Reason] = {
            dtype: reason
            for label, dtypes in asked.items()
            for dtype, reason in dtypes.items()
            if not build.allows(label, dtype)
        }
        if Reason.UNRESTRICTED in refused.values():
            message = f"{written} may need any dtype, and the build keeps only some"
            fix = f"{RESTRICT if need.is_unrestricted else TRACE}; or {REBUILD}"
            problem = Problem("error", "unrestricted", written, message, fix)
            yield Gap(problem, source, parts=frozenset(dtype.name for dtype in refused))
            return
        for dtype in in_code_order(refused):
            message = f"{name} needs {dtype.name}{refused[dtype].remark}"
            yield missing("dtype-missing", name, message, source, written)

    def _prims(self, source: Source) -> Iterator[Gap | Unjudged]:
        build, selector = self.build, source.selector
        if build.prim_operators is None or selector.include_all_operators:
            return
        if needed_prims(selector) is not None:
            return
        if needed_prims(build.selector) is None:  # An older tool made it from names alone.
            yield Unjudged("the prim operators that export adds to", source.name)
            return
        message = "names alone may need any prim operator, and the build keeps only some"
        fix = f"{RESTRICT}; or {REBUILD}"
        yield Gap(Problem("error", "unrestricted", "prim operators", message, fix), source)

    def _specialised_kernels(self, source: Source, name: str) -> Iterator[Gap]:
        """The generator registers a specialised kernel only for a key that the build lists."""
        offered = {kernel.registered_key for kernel in self.context.catalog.kernels(name)}
        listed = self.build.selector.et_kernel_metadata.get(name, [DEFAULT_KEY])
        if DEFAULT_KEY in offered or DEFAULT_KEY in listed:
            return
        keys = offered.intersection(source.selector.et_kernel_metadata.get(name, ()))
        for key in sorted(keys.difference(listed)):
            yield missing(
                "kernel-missing", name, f"{name} needs its specialised kernel for {key}", source
            )


def _unlinked(code: str, what: str, name: str, source: Source, mention: str) -> Gap:
    message = f"{what} that the build is not known to link"
    fix = f"if the app does link it, say so with --links {name}; otherwise link it, and {REBUILD}"
    return Gap(Problem("error", code, name, message, fix), source, mention)
