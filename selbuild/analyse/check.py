"""The gate: every reason why some models would fail on a device, or break a team's rules."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from selbuild.analyse.builds import BuildLike, all_problems, read_build
from selbuild.analyse.coverage import Coverage
from selbuild.analyse.findings import Finding, Findings, Problem
from selbuild.analyse.libraries import check_libraries
from selbuild.analyse.needs import Needs, evident_target, model_names
from selbuild.analyse.policy import Budget, check_policy
from selbuild.catalog.operators import Catalog, load_catalog
from selbuild.diagnostics import Diagnostic, Location, Severity, warning
from selbuild.inputs.selection import as_selection
from selbuild.model.build import RUNTIME_NAMES, Build, Target
from selbuild.model.operator import NAME_PATTERN
from selbuild.model.policy import Budgets, Policy
from selbuild.model.selection import Selection
from selbuild.model.selector import Selector
from selbuild.read.document import read_document
from selbuild.read.policy import read_policy
from selbuild.read.text import StrPath, as_paths, display_path
from selbuild.runtimes.overloads import expand_overloads, unknown_operators


@dataclass(frozen=True)
class CheckReport:
    models: tuple[str, ...]
    target: Target
    # What the models were held to, as the user named it.
    against: str | None
    libraries: tuple[str, ...]
    policy: str | None
    budgets: tuple[Budget, ...]
    findings: tuple[Finding, ...]
    # Remarks on the check itself, such as what it could not know.
    diagnostics: tuple[Diagnostic, ...]

    @property
    def passed(self) -> bool:
        return not any(finding.severity == "error" for finding in self.findings)


def check(
    selection: Selection | Selector,
    *,
    against: BuildLike | None = None,
    kernels: Iterable[StrPath] = (),
    policy: StrPath | None = None,
    target: Target | None = None,
    aten: StrPath | None = None,
) -> CheckReport:
    """The report behind `selbuild check`; the keywords are its options.

    Raises SelbuildError if one of the files cannot be read.
    """
    selection, kernels = as_selection(selection), as_paths(kernels)
    with all_problems() as step:
        with step():
            catalog = load_catalog(aten, kernels)
        with step():
            shipped = None if against is None else read_build(against, target)
        with step():
            rules = None if policy is None else _read_policy(policy)
    libraries = sorted({os.fspath(p) for p in kernels if not os.fspath(p).lower().endswith(".py")})
    evident = evident_target(selection.sources)
    if shipped and shipped.emitted:
        target = shipped.emitted.target
    elif target is None:
        target = evident_target(
            [*selection.sources, *(shipped.selection.sources if shipped else ())]
        )
        target = target or ("executorch" if libraries else "pytorch")
    if target == "pytorch":
        libraries = []  # For PyTorch they only add names to the catalog.

    needs, findings, budgets = Needs(catalog, target), Findings(), tuple[Budget, ...]()
    names_only = not (shipped or libraries or rules)
    diagnostics = list(_check_names(selection, catalog, findings, names_only))
    if not names_only:
        diagnostics += expand_overloads(selection.selector, catalog, target)[1]
    if shipped:
        build, warnings = shipped.build(target, aten, kernels)
        diagnostics += [*warnings, *_doubts(build, evident)]
        Coverage(build, needs, findings).check(selection.sources)
    if libraries:
        check_libraries(selection.sources, needs, findings)
    if rules:
        budgets = check_policy(*rules, selection.sources, needs, findings)
    return CheckReport(
        models=model_names(selection.sources),
        target=target,
        against=shipped.name if shipped else None,
        libraries=tuple(libraries),
        policy=None if policy is None else display_path(policy),
        budgets=budgets,
        findings=findings.result(),
        diagnostics=tuple(dict.fromkeys(diagnostics)),
    )


def _read_policy(path: StrPath) -> tuple[Policy, dict[str, Location]]:
    document = read_document(path)
    policy = read_policy(document)
    return policy, {n: document.locate(("budgets", n), key=True) for n in Budgets.model_fields}


def _check_names(
    selection: Selection, catalog: Catalog, findings: Findings, names_only: bool
) -> Iterator[Diagnostic]:
    # Beside a build or a library, which do know, the catalog may simply be of another release.
    severity: Severity = "error" if names_only else "warning"
    by_path = {source.path: source for source in selection.sources}
    for found in unknown_operators(selection, catalog):
        source = found.location and by_path.get(found.location.path)
        name = re.search(NAME_PATTERN, found.message)
        if source and name:
            message = f"{name[0]} is not in the catalog"
            findings.add(Problem(severity, found.code, name[0], message, found.help or ""), source)
        else:
            yield found
    typed = any(source.may_be_typed for source in selection.sources)
    if names_only and typed and not catalog.has_aten:
        message = "there is no catalog of ATen, so names in aten:: were not checked"
        yield warning("no-catalog", message, help="pass native_functions.yaml with --aten")


def _doubts(build: Build, evident: Target | None) -> Iterator[Diagnostic]:
    place = Location(build.path)
    if evident not in (None, build.target):
        message = f"this build is for {RUNTIME_NAMES[build.target]}, unlike some of the inputs"
        yield warning("other-runtime", message, place, "check --against and --target")
    if build.target == "executorch" and not build.dtypes.keeps_others:
        yield warning(
            "foreign-header",
            "ExecuTorch's own dtype header also refuses every label that it does not list, "
            "which matters only to some kernels and was not checked",
            place,
            "generate the header with 'selbuild emit'",
        )
