"""Whether a build runs a set of models, judged by what its files allow."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial

from selbuild.analyse.findings import Findings, Problem
from selbuild.analyse.needs import REASONS, Needs
from selbuild.catalog.prim_ops import PRIM_OPERATORS
from selbuild.catalog.schema import qualified
from selbuild.diagnostics import counted, listed
from selbuild.model.build import Build
from selbuild.model.dtype import EXECUTORCH_DTYPES, DType
from selbuild.model.kernel_key import DEFAULT_KEY
from selbuild.model.operator import Operator, namespace_of
from selbuild.model.selection import Source
from selbuild.runtimes.executorch.dtypes import Reason
from selbuild.runtimes.executorch.kernel_labels import LABELS
from selbuild.runtimes.executorch.prim_header import prim_macro
from selbuild.runtimes.pytorch.plan import needs_every_dtype

REBUILD = "emit again with these models among the inputs, and ship that runtime before them"


def has_operator(build: Build, name: str, *, root: bool = True) -> bool:
    """Whether a model can call `name`; or, if not `root`, whether another operator can."""
    selector = build.selector
    if build.target == "executorch":
        if name in PRIM_OPERATORS or namespace_of(name) == "executorch_prim":
            return build.prim_macros is None or prim_macro(name) in build.prim_macros
        keys = selector.et_kernel_metadata.get(name, selector.include_all_operators)
        return selector.is_root_operator(name) and bool(keys)
    is_listed = build.operators is None or name in build.operators
    # torchgen registers ATen's operators; every other library goes by the header's list alone.
    if namespace_of(name) != "aten":
        return is_listed
    if root:
        return is_listed and selector.is_root_operator(name)
    return selector.is_operator_selected(name)


def keeps_dtype(build: Build, operator: str, labels: frozenset[str], dtype: DType) -> bool:
    """Whether the ExecuTorch kernel of `operator`, known to use `labels`, may ask for `dtype`."""
    table = build.dtypes
    # A header that was fitted to a checkout knows that checkout's labels better than selbuild.
    labels = table.labels_of(operator) or labels
    # ExecuTorch's own header refuses all other labels, but most of its kernels never ask it.
    return all(table.allows(label, dtype) for label in labels if label in table.labels)


class Coverage:
    """Adds to `findings` all that `build` lacks; given `baseline`, only if that had it."""

    def __init__(
        self,
        build: Build,
        needs: Needs,
        findings: Findings,
        baseline: Build | None = None,
        fix: str = REBUILD,
    ) -> None:
        self.build, self.needs, self.findings = build, needs, findings
        self.baseline, self.fix = baseline, fix
        # Models share most of their operators, so each question is answered once.
        self._operator_problem = cache(self._operator_problem_of)
        self._lacks_dtype = cache(self._lacks_dtype_of)

    def check(self, sources: Iterable[Source]) -> None:
        for source in sources:
            if source.selector.include_all_operators and self._lacks(_keeps_every_operator):
                message = "include_all_operators asks for every operator, and the build drops some"
                fix = "list the operators that this model calls"
                problem = Problem("error", "unrestricted", "include_all_operators", message, fix)
                self.findings.add(problem, source)
            absent = self._operators(source)
            if self.build.target == "pytorch":
                self._pytorch_rest(source)
            else:
                self._executorch_dtypes(source, absent)
                self._specialised_kernels(source, absent)
                self._backends(source)

    def _lacks(self, has: Callable[[Build], bool]) -> bool:
        return not has(self.build) and (self.baseline is None or has(self.baseline))

    def _error(self, code: str, subject: str, message: str) -> Problem:
        return Problem("error", code, subject, message, self.fix)

    def _operators(self, source: Source) -> set[str]:
        """Returns the entries that the build lacks altogether, whose dtypes are then no news."""
        absent = set()
        for entry, names in self.needs.operators(source):
            if problem := self._operator_problem(entry, names):
                self.findings.add(problem, source)
                absent.add(entry.name)
        return absent

    def _operator_problem_of(self, entry: Operator, names: tuple[str, ...]) -> Problem | None:
        if self.needs.is_instruction(entry.name):
            return None
        tests: list[tuple[str, str, Callable[[str, Build], bool]]] = [
            ("operator-missing", "is not in the build", lambda n, b: has_operator(b, n, root=False))
        ]
        if self.build.target == "pytorch" and entry.is_root_operator:
            predicate = "is in the build only for other operators to call"
            tests.append(("not-root", predicate, lambda n, b: has_operator(b, n)))
        if self.build.target == "pytorch" and entry.is_used_for_training:
            predicate = "is in the build only for inference"
            tests.append(("not-for-training", predicate, _trains))
        for code, predicate, has in tests:
            if lacking := [name for name in names if self._lacks(partial(has, name))]:
                return self._error(code, entry.name, _lacking(entry, names, lacking, predicate))
        return None

    def _pytorch_rest(self, source: Source) -> None:
        selector = source.selector
        keeps_all = selector.include_all_operators or selector.include_all_non_op_selectives
        kinds: tuple[tuple[str, bool, Callable[[Build], bool]], ...] = (
            ("dtypes", needs_every_dtype(selector), lambda b: b.dtypes.keeps_everything),
            ("custom classes", keeps_all, lambda b: b.custom_classes is None),
            ("build features", keeps_all, lambda b: b.build_features is None),
        )
        if dropped := ", ".join(kind for kind, wanted, has in kinds if wanted and self._lacks(has)):
            message = f"the build keeps only some {dropped}, and these inputs may need any"
            fix = f"pass each model's traced selector instead; or {self.fix}"
            subject = "include_all_non_op_selectives"
            self.findings.add(Problem("error", "unrestricted", subject, message, fix), source)
        for tag, dtypes in selector.kernel_metadata.items():
            for dtype in dtypes:
                self._label(source, tag, DType[dtype])
        for code, names, has_name in (
            ("class-missing", selector.custom_classes, Build.has_class),
            ("feature-missing", selector.build_features, Build.has_feature),
        ):
            for name in names:
                if self._lacks(partial(has_name, name=name)):
                    self.findings.add(
                        self._error(code, name, f"{name} is not in the build"), source
                    )

    def _label(self, source: Source, label: str, dtype: DType) -> None:
        if self._lacks_dtype(label, None, dtype):
            self.findings.add(
                self._error("dtype-missing", label, f"{label} needs {dtype.name}"), source
            )

    def _lacks_dtype_of(self, name: str, labels: frozenset[str] | None, dtype: DType) -> bool:
        """`name` is an operator that asks under `labels`, or else itself a label."""
        if labels is None:
            return self._lacks(lambda build: build.dtypes.allows(name, dtype))
        return self._lacks(lambda build: keeps_dtype(build, name, labels, dtype))

    def _executorch_dtypes(self, source: Source, absent: set[str]) -> None:
        if self.build.dtypes.keeps_everything:
            return
        for written, name, need in self.needs.dtypes(source):
            refused = [
                dtype for dtype in need.dtypes if self._lacks_dtype(name, need.labels, dtype)
            ]
            if written in absent or not refused:
                continue
            if Reason.UNRESTRICTED in need.dtypes.values():
                message = f"{written} may need any dtype, and the build keeps only some"
                fix = f"pass each model's .pte file instead; or {self.fix}"
                self.findings.add(Problem("error", "unrestricted", written, message, fix), source)
                continue
            for dtype in refused:
                message = f"{name} needs {dtype.name}{REASONS[need.dtypes[dtype]]}"
                self.findings.add(self._error("dtype-missing", name, message), source, written)
        for tag, dtypes in source.selector.kernel_metadata.items():
            # As in emit, an operator's name here stands for its labels.
            operator, labels = qualified(tag), [tag]
            if tag not in self.build.dtypes.labels and operator in self.build.selector.operators:
                labels = sorted(
                    self.build.dtypes.labels_of(operator) or LABELS.get(operator) or labels
                )
            for label in labels:
                for dtype in (d for d in EXECUTORCH_DTYPES if d.name in dtypes):
                    self._label(source, label, dtype)

    def _specialised_kernels(self, source: Source, absent: set[str]) -> None:
        """The generator registers a specialised kernel only for a key that the build lists."""
        for name, keys in source.selector.et_kernel_metadata.items():
            offered = {kernel.registered_key for kernel in self.needs.catalog.kernels(name)}
            if name in absent or DEFAULT_KEY in offered:
                continue
            for key in sorted(offered.intersection(keys)):
                if self._lacks(partial(_lists_key, name, key)):
                    message = f"{name} needs its specialised kernel for {key}"
                    self.findings.add(self._error("kernel-missing", name, message), source)

    def _backends(self, source: Source) -> None:
        for name in source.selector.delegates:
            if self._lacks(partial(_records_backend, name)):
                message = f"{name} is a backend that none of the build's models used"
                fix = "make sure that the app links it; a selection cannot show that"
                self.findings.add(Problem("warning", "new-backend", name, message, fix), source)


def _lacking(entry: Operator, names: tuple[str, ...], lacking: list[str], predicate: str) -> str:
    if lacking == [entry.name] or len(lacking) == len(names) > 1:
        return f"{entry.name} {predicate}"
    if len(names) == 1:
        return f"{entry.name} runs as {names[0]}, which {predicate}"
    overloads = counted(len(names), "overload")
    state = predicate.removeprefix("is ")
    return f"{entry.name} stands for {overloads}; {state}: {listed(lacking)}"


def _trains(name: str, build: Build) -> bool:
    return build.selector.is_operator_selected_for_training(name)


def _keeps_every_operator(build: Build) -> bool:
    return (
        build.selector.include_all_operators
        and build.operators is None
        and (build.target == "pytorch" or build.dtypes.keeps_everything)
    )


def _lists_key(name: str, key: str, build: Build) -> bool:
    keys = build.selector.et_kernel_metadata.get(name, [DEFAULT_KEY])
    return key in keys or DEFAULT_KEY in keys


def _records_backend(name: str, build: Build) -> bool:
    return name in build.selector.delegates
