"""What changes from one build to another, and whether a model that ran would stop running."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from selbuild.analyse.builds import BuildLike, all_problems, read_build
from selbuild.analyse.coverage import Coverage, has_operator, keeps_dtype
from selbuild.analyse.findings import Finding, Findings, dtype_names
from selbuild.analyse.needs import Needs, evident_target
from selbuild.catalog.operators import load_catalog
from selbuild.diagnostics import Diagnostic, SelbuildError, error
from selbuild.model.build import RUNTIME_NAMES, Build, Target
from selbuild.model.dtype import DType
from selbuild.read.text import StrPath, as_paths
from selbuild.runtimes.executorch.dtype_header_reader import EVERY_DTYPE
from selbuild.runtimes.executorch.dtypes import resolve_dtypes

# In the order of a report. `unrestricted` is for a whole kind of thing that a build keeps.
Kind = Literal["unrestricted", "operator", "kernel", "class", "feature", "backend"]
ANY_DTYPE = "any dtype"

# Each thing in a build, with its traits: dtypes, or words such as `root`.
_Inventory = dict[tuple[Kind, str], tuple[str, ...]]
_WHOLE_KINDS: dict[Kind, str] = {
    "operator": "every operator",
    "kernel": "every dtype",
    "class": "every custom class",
    "feature": "every build feature",
}
_FIX = "keep these models among the inputs for as long as a device may load them"


@dataclass(frozen=True)
class Change:
    kind: Kind
    name: str
    status: Literal["added", "removed", "changed"]
    # Dtypes, or words such as `root` and `training`.
    gained: tuple[str, ...]
    lost: tuple[str, ...]
    # For an operator, the models that use it.
    models: tuple[str, ...]


@dataclass(frozen=True)
class DiffReport:
    old: str
    new: str
    target: Target
    changes: tuple[Change, ...]
    # What the old build's models need, and had, and the new build lacks.
    findings: tuple[Finding, ...]
    diagnostics: tuple[Diagnostic, ...]

    @property
    def is_breaking(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)


def diff(
    old: BuildLike,
    new: BuildLike,
    *,
    target: Target | None = None,
    aten: StrPath | None = None,
    kernels: Iterable[StrPath] = (),
) -> DiffReport:
    """The report behind `selbuild diff`. Each side is an emitted directory or any input.

    Raises SelbuildError if one of the files cannot be read.
    """
    kernels = as_paths(kernels)
    with all_problems() as step:
        with step():
            catalog = load_catalog(aten, kernels)
        with step():
            before = read_build(old, target)
        with step():
            after = read_build(new, target)
    emitted_for = {side.emitted.target for side in (before, after) if side.emitted}
    if len(emitted_for) > 1:
        runtimes = " and ".join(RUNTIME_NAMES.values())
        raise SelbuildError(error("other-runtime", f"cannot compare builds for {runtimes}"))
    sources = (*before.selection.sources, *after.selection.sources)
    target = min(emitted_for, default=target) or evident_target(sources) or "pytorch"
    old_build, _ = before.build(target, aten, kernels)
    new_build, warnings = after.build(target, aten, kernels)

    findings = Findings()
    coverage = Coverage(new_build, Needs(catalog, target), findings, old_build, _FIX)
    coverage.check(before.selection.sources)
    return DiffReport(
        old=before.name,
        new=after.name,
        target=target,
        changes=tuple(_changes(old_build, new_build)),
        findings=tuple(finding for finding in findings.result() if finding.severity == "error"),
        diagnostics=tuple(warnings),
    )


def _changes(old: Build, new: Build) -> Iterator[Change]:
    before, after = _inventory(old), _inventory(new)
    # Where one build keeps a whole kind, that one change says it all.
    whole = {name for kind, name in (*before, *after) if kind == "unrestricted"}
    for key in sorted({*before, *after}, key=lambda k: (get_args(Kind).index(k[0]), k[1])):
        (kind, name), had, has = key, before.get(key), after.get(key)
        if had == has or (_WHOLE_KINDS.get(kind) in whole and None in (had, has)):
            continue
        entry = (old if has is None else new).selector.operators.get(name)
        yield Change(
            kind,
            name,
            "added" if had is None else "removed" if has is None else "changed",
            gained=tuple(trait for trait in has or () if trait not in (had or ())),
            lost=tuple(trait for trait in had or () if trait not in (has or ())),
            models=(entry and entry.debug_info) or (),
        )


def _inventory(build: Build) -> _Inventory:
    kept_whole: dict[Kind, bool] = {
        "operator": build.selector.include_all_operators,
        "kernel": build.dtypes.keeps_everything,
        "class": build.target == "pytorch" and build.custom_classes is None,
        "feature": build.target == "pytorch" and build.build_features is None,
    }
    whole: _Inventory = {("unrestricted", _WHOLE_KINDS[k]): () for k, v in kept_whole.items() if v}
    return whole | dict(
        _for_pytorch(build) if build.target == "pytorch" else _for_executorch(build)
    )


def _for_pytorch(build: Build) -> Iterator[tuple[tuple[Kind, str], tuple[str, ...]]]:
    for name, entry in build.selector.operators.items():
        if has_operator(build, name, root=False):
            traits = {
                "root": has_operator(build, name),
                "training": entry.is_used_for_training,
                "all overloads": entry.is_family,
            }
            yield ("operator", name), tuple(trait for trait, holds in traits.items() if holds)
    for tag, dtypes in build.dtypes.labels.items():
        yield ("kernel", tag), dtype_names(dtypes)
    yield from ((("class", name), ()) for name in build.custom_classes or ())
    yield from ((("feature", name), ()) for name in build.build_features or ())


def _for_executorch(build: Build) -> Iterator[tuple[tuple[Kind, str], tuple[str, ...]]]:
    selector = build.selector
    for name, need in resolve_dtypes(selector).needs.items():
        if has_operator(build, name):
            kept = {d for d in need.dtypes if keeps_dtype(build, name, need.labels, d)}
            yield ("operator", name), (ANY_DTYPE,) if kept == EVERY_DTYPE else dtype_names(kept)
    for label, names in selector.kernel_metadata.items():
        dtypes = (DType[name] for name in names)
        yield ("kernel", label), dtype_names(d for d in dtypes if build.dtypes.allows(label, d))
    yield from ((("backend", name), ()) for name in selector.delegates)
