"""From a device's log to its cause: the selection, with the lines that mend it, or the link."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from selbuild.analyse.findings import Finding
from selbuild.analyse.remedy import Remedy
from selbuild.catalog.operators import Catalog
from selbuild.diagnostics import Location, all_problems, listed
from selbuild.inputs.builds import BuildInput, BuildLike, built_for, read_build, sources_of
from selbuild.inputs.context import Options, make_context
from selbuild.model.build import Build, Target
from selbuild.model.dtype import DType, dtype_names
from selbuild.model.operator import base_name
from selbuild.read.device_log import Failure, read_log
from selbuild.read.text import StrPath, display_path
from selbuild.runtimes import runtime_named
from selbuild.runtimes.executorch.build import ExecuTorchBuild
from selbuild.runtimes.executorch.prim_ops import PRIM_OPERATORS
from selbuild.runtimes.pytorch.build import PyTorchBuild

if TYPE_CHECKING:
    from typing_extensions import Unpack

Fault = Literal["selection", "link", "kernel", "unknown"]
# A code, a message and a fix.
_Verdict = tuple[str, str, str]

FAULTS: Mapping[str, Fault] = {
    "operator-missing": "selection",
    "not-root": "selection",
    "dtype-missing": "selection",
    "class-missing": "selection",
    "feature-missing": "selection",
    "registry-too-small": "selection",
    "not-linked": "link",
    "stale-binary": "link",
    "duplicate-kernel": "link",
    "registry-full": "link",
    "no-kernel": "kernel",
    "no-fitting-kernel": "kernel",
    "other-runtime": "unknown",
}

_ADD = "add the model to the inputs, or else the lines below; then emit and build again"
_LINK = (
    "link the library that registers it whole (--whole-archive, -force_load or /WHOLEARCHIVE), "
    "and check that it was built from this selection"
)
_REBUILD = "build again from clean, with this selection's header first on the include path"


@dataclass(frozen=True)
class Diagnosis:
    log: str
    against: str
    target: Target
    # One for each distinct failure, placed in the log. `FAULTS[code]` says what is at fault.
    findings: tuple[Finding, ...]
    # A selector that mends the selection when it is added to the inputs; empty if none is needed.
    lines: str

    @property
    def selection_is_at_fault(self) -> bool:
        return any(FAULTS[finding.code] == "selection" for finding in self.findings)


def diagnose(log: StrPath, against: BuildLike, **options: Unpack[Options]) -> Diagnosis:
    """The report behind `selbuild diagnose`. `log` is a path, or `-` for standard input.

    Raises SelbuildError if one of the files cannot be read.
    """
    failures: dict[Failure, Location] = {}
    builds: list[BuildInput] = []
    with all_problems() as step:
        with step():
            failures = read_log(log)
        with step():
            builds.append(read_build(against, options.get("target")))
        # An app may hold both runtimes, so the log decides only if it speaks of one.
        logged = {failure.runtime for failure in failures}
        known = built_for(builds) or (logged if len(logged) == 1 else ())
        with step():
            context = make_context(sources_of(builds), known, **options)
    (shipped,) = builds
    build, _ = shipped.build(context)
    judge = _Judge(build, context.catalog)
    findings: dict[_Verdict, Finding] = {}
    for failure, place in failures.items():
        code, message, fix = verdict = judge.verdict(failure)
        entry = build.selector.operators.get(failure.subject)
        models = (entry and entry.debug_info) or ()
        found = Finding("error", code, failure.subject, message, fix, models, (place,))
        findings.setdefault(verdict, found)
    ordered = sorted(findings.values(), key=lambda found: list(FAULTS).index(found.code))
    return Diagnosis(
        display_path(log), shipped.name, build.target, tuple(ordered), judge.remedy.lines()
    )


class _Judge:
    def __init__(self, build: Build, catalog: Catalog) -> None:
        self.build, self.catalog, self.remedy = build, catalog, Remedy(build)

    def verdict(self, failure: Failure) -> _Verdict:
        name, kind = failure.subject, failure.kind
        if failure.runtime != self.build.target:
            runtime = runtime_named(failure.runtime).title
            message = f"{name or 'the registry'} failed in {runtime}, which this build is not for"
            return "other-runtime", message, f"diagnose the log against your {runtime} build"
        if failure.dtype is not None:
            return self._dtype(name, failure.dtype, kind == "unhandled-dtype")
        if kind == "class" and isinstance(self.build, PyTorchBuild):
            if self.build.has_class(name):
                return "not-linked", f"{name} is selected, yet not registered", _LINK
            self.remedy.custom_classes.add(name.rpartition(".")[2])
            return "class-missing", f"{name} is not selected", _ADD
        if kind == "feature" and isinstance(self.build, PyTorchBuild):
            if self.build.has_feature(name):
                return "stale-binary", f"{name} is selected, yet the binary refused it", _REBUILD
            self.remedy.build_features.add(name)
            return "feature-missing", f"{name} is not selected", _ADD
        if kind == "backend":
            return "not-linked", f"{name} is a backend, which is linked and not selected", _LINK
        if kind == "duplicate":
            return self._duplicate(name)
        if kind == "registry-full":
            return self._registry(*map(int, re.findall("[0-9]+", failure.detail)))
        return self._operator(failure)

    @cached_property
    def _families(self) -> set[str]:
        """The base names of which a model can call some overload."""
        names = (*self.build.selector.operators, *(getattr(self.build, "operators", None) or ()))
        return {base_name(name) for name in names if self.build.has_operator(name)}

    def _operator(self, failure: Failure) -> _Verdict:
        name, catalog = failure.subject, self.catalog
        is_root = failure.kind in ("operator", "family")
        is_selected = self.build.has_operator(name, root=is_root) or (
            failure.kind == "family" and name in self._families
        )
        if not is_selected:
            self.remedy.add_operator(name, root=is_root, all_overloads=failure.kind == "family")
            if self.build.has_operator(name, root=False):
                return "not-root", f"{name} is selected only for other operators to call", _ADD
            return "operator-missing", f"{name} is not selected", _ADD
        if failure.kind == "kernel":
            message = f"{name} is selected, yet has no kernel for the {failure.detail} backend"
            return "not-linked", message, f"if it has one at all, {_LINK}"
        if failure.runtime == "executorch" and name in PRIM_OPERATORS:
            message = f"{name} is selected, yet the runtime did not register it"
            return "stale-binary", message, f"{_REBUILD}; the runtime may be older than the model"
        if failure.runtime == "executorch" and catalog.implemented:
            kernels = catalog.kernels(name)
            if not kernels:
                fix = "add the library that has its kernel to the build, or write a kernel"
                return "no-kernel", f"{name} is selected, but in no kernel library", fix
            if all(kernel.key is not None for kernel in kernels):
                message = f"{name} is selected, but has only specialised kernels"
                return "no-fitting-kernel", message, "run 'selbuild check MODEL --kernels ...'"
        return "not-linked", f"{name} is selected, yet not registered", _LINK

    def _dtype(self, label: str, dtype: DType, is_unhandled: bool) -> _Verdict:
        if is_unhandled:
            message = f"{label} has no code for {dtype.name}, whatever is selected"
            return "no-fitting-kernel", message, "export in another dtype, or link another kernel"
        if self.build.dtypes.allows(label, dtype):
            message = f"{label} is selected for {dtype.name}, yet the binary refused it"
            return "stale-binary", message, _REBUILD
        self.remedy.add_dtype(label, dtype)
        kept = listed(dtype_names(self.build.dtypes.labels.get(label, ())), 6) or "no dtype"
        return "dtype-missing", f"{label} needs {dtype.name}, and is selected for {kept}", _ADD

    def _duplicate(self, name: str) -> _Verdict:
        libraries = sorted({kernel.library for kernel in self.catalog.kernels(name)})
        both = f", by {' and by '.join(libraries)}" if len(libraries) > 1 else ""
        fix = "link one registration library only, made for all the models, and link it once"
        return "duplicate-kernel", f"{name} is registered twice{both}", fix

    def _registry(self, limit: int, registered: int, arriving: int) -> _Verdict:
        wanted, size = (
            registered + arriving,
            self.build.registry_size if isinstance(self.build, ExecuTorchBuild) else None,
        )
        message = f"the registry has {limit:,} slots, and at least {wanted:,} kernels are linked"
        if size == limit:
            fix = (
                f"raise emit's --extra-kernels by at least {wanted - limit}, "
                "or stop linking a library that was not built from this selection"
            )
            return "registry-too-small", message, fix
        if size is not None:
            return "stale-binary", f"{message}; this selection gives it {size:,}", _REBUILD
        fix = f"link fewer libraries, or build ExecuTorch with -DMAX_KERNEL_NUM={wanted} or more"
        return "registry-full", message, fix
