"""The sentences that every format of check and diff shares."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from selbuild.analyse.check import CheckReport
from selbuild.analyse.diff import Change, DiffReport
from selbuild.diagnostics import counted, listed
from selbuild.model.finding import Finding
from selbuild.runtime import runtime_named

_KINDS = {
    "unrestricted": "Kept whole",
    "operator": "Operators",
    "kernel": "Kernels",
    "class": "Custom classes",
    "feature": "Build features",
    "library": "Kernel libraries",
    "backend": "Backends",
    "node": "Delegated nodes",
}


def _blamed(findings: Sequence[Finding]) -> list[str]:
    """The models with errors, those with most first."""
    counts = Counter(m for found in findings if found.severity == "error" for m in found.models)
    return sorted(counts, key=lambda model: (-counts[model], model))


def check_verdict(report: CheckReport) -> str:
    severities = Counter(finding.severity for finding in report.findings)
    models = counted(len(report.models), "model")
    warnings = counted(severities["warning"], "warning")
    if report.passed:
        builds = f" on {len(report.builds):,} builds" if report.builds[1:] else ""
        remark = f", with {warnings}" if severities["warning"] else ""
        return f"Passed: {models}{builds}{remark}{_reservation(report.unjudged)}"
    errors = counted(severities["error"], "error")
    blamed = _blamed(report.findings)
    problems = f"{errors} and {warnings}" if severities["warning"] else errors
    # A merged file does not record which of its models needs a kernel tag, and is named instead.
    among = f"{len(blamed):,} of {models}: " if set(blamed) <= set(report.models) else ""
    culprits = f", in {among if report.models[1:] else ''}{listed(blamed, 6)}" if blamed else ""
    failing = [build.name for build in report.builds if build.failed]
    builds = f", on {listed(failing, 6)}" if failing and report.builds[1:] else ""
    return f"Failed: {problems}{culprits}{builds}{_reservation(report.unjudged)}"


def _reservation(unjudged: Sequence[str]) -> str:
    return f"; not judged: {'; '.join(unjudged)}" if unjudged else ""


def check_table(report: CheckReport) -> list[list[str]]:
    """A header, then whether each model runs on each build. One build needs no table."""
    failed = [set(build.failed) for build in report.builds]
    good = "no gap found" if report.unjudged else "runs"
    rows = [[model, *("FAILS" if model in f else good for f in failed)] for model in report.models]
    return [["model", *(build.name for build in report.builds)], *rows] if failed[1:] else []


def check_scope(report: CheckReport) -> list[tuple[str, str]]:
    """What the models were held to."""
    rows = []
    if report.against is not None:
        label = "builds" if report.builds[1:] else "build"
        rows.append((label, f"{report.against} ({runtime_named(report.target).title})"))
    if linking := [build for build in report.builds if build.links]:
        each = (f"{b.name}: " * bool(report.builds[1:]) + ", ".join(b.links) for b in linking)
        rows.append(("links", "; ".join(each)))
    if report.libraries:
        rows.append(("kernels", ", ".join(report.libraries)))
    if report.policy is not None:
        budgets = ", ".join(
            f"{'unbounded' if budget.used is None else format(budget.used, ',')} "
            f"of {budget.limit:,} {budget.name.replace('_', ' ')}"
            for budget in report.budgets
        )
        rows.append(("policy", report.policy + (f" ({budgets})" if budgets else "")))
    return rows or [("checked", "operator names only")]


def diff_verdict(report: DiffReport) -> str:
    if report.is_breaking:
        blamed = _blamed(report.findings)
        models = counted(len(blamed), "model")
        return f"Breaking: {models} that {report.old} serves would fail: {listed(blamed, 6)}"
    rest = _reservation(report.unjudged)
    if not report.changes:
        return f"No change: {report.new} selects what {report.old} does{rest}"
    return f"Safe: {report.new} runs every model that {report.old} serves{rest}"


def change_groups(report: DiffReport) -> list[tuple[str, str, list[Change]]]:
    """For each kind: a title, how many were added, removed and changed, and the changes."""
    groups = []
    for kind, title in _KINDS.items():
        if changes := [change for change in report.changes if change.kind == kind]:
            counts = Counter(change.status for change in changes)
            tally = ", ".join(f"{counts[status]:,} {status}" for status in sorted(counts))
            groups.append((title, tally, changes))
    return groups


def change_details(change: Change) -> str:
    if change.status != "changed":
        return ", ".join(change.gained or change.lost)
    return ", ".join([*(f"+{t}" for t in change.gained), *(f"-{t}" for t in change.lost)])
