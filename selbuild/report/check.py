"""The check report."""

from collections import Counter
from collections.abc import Sequence

from selbuild.analyse.check import CheckReport
from selbuild.diagnostics import counted, listed
from selbuild.model.finding import Finding
from selbuild.report.document import Cell, Document, Section, finding_json, verdict
from selbuild.runtime import runtime_named

_RUNS, _FAILS, _NOT_ASKED = Cell("runs", "good"), Cell("FAILS", "bad"), Cell("not asked", "faint")


def check_document(report: CheckReport) -> Document:
    builds = [build.name for build in report.builds]
    cells = {
        build.name: dict.fromkeys(report.models, _RUNS)
        | dict.fromkeys(build.doubted, Cell("no gap found", "good"))
        | dict.fromkeys(build.failed, _FAILS)
        | dict.fromkeys(build.elsewhere, _NOT_ASKED)
        for build in report.builds
    }
    runs = {
        name: {model: row[model] != _FAILS for model in report.models if row[model] != _NOT_ASKED}
        for name, row in cells.items()
    }
    data = {
        "version": 2,
        "passed": report.passed,
        "target": report.target,
        "models": report.models,
        "builds": runs,
        "unjudged": report.unjudged,
        "libraries": report.libraries,
        "policies": report.policies,
        "budgets": report.budgets,
        "findings": [finding_json(finding) for finding in report.findings],
    }
    rows = [[Cell(m, "name"), *(cells[name][m] for name in builds)] for m in report.models]
    names = [*report.models, *builds, *report.libraries, *report.policies]
    return Document(
        "check",
        verdict(_verdict(report), report.passed, names),
        data,
        [(label, Cell(text, names=names)) for label, text in _scope(report)],
        [Section("", "", ["model", *builds], rows, "grid")] if builds[1:] else [],
        report.findings,
        names_builds=len(builds) > 1,
    )


def blamed(findings: Sequence[Finding]) -> list[str]:
    """The models with errors, those with most first."""
    counts = Counter(m for found in findings if found.severity == "error" for m in found.models)
    return sorted(counts, key=lambda model: (-counts[model], model))


def _verdict(report: CheckReport) -> str:
    severities = Counter(finding.severity for finding in report.findings)
    models = counted(len(report.models), "model")
    warnings = counted(severities["warning"], "warning")
    if report.passed:
        builds = f" on {len(report.builds):,} builds" if report.builds[1:] else ""
        remark = f", with {warnings}" if severities["warning"] else ""
        return f"Passed: {models}{builds}{remark}{reservation(report.unjudged)}"
    errors = counted(severities["error"], "error")
    failed = blamed(report.findings)
    problems = f"{errors} and {warnings}" if severities["warning"] else errors
    # A merged file does not record which of its models needs a kernel tag, and is named instead.
    among = f"{len(failed):,} of {models}: " if set(failed) <= set(report.models) else ""
    culprits = f", in {among if report.models[1:] else ''}{listed(failed, 6)}" if failed else ""
    failing = [build.name for build in report.builds if build.failed]
    builds = f", on {listed(failing, 6)}" if failing and report.builds[1:] else ""
    return f"Failed: {problems}{culprits}{builds}{reservation(report.unjudged)}"


def reservation(unjudged: Sequence[str]) -> str:
    return f"; not judged: {'; '.join(unjudged)}" if unjudged else ""


def _scope(report: CheckReport) -> list[tuple[str, str]]:
    """What the models were held to."""
    rows = []
    if report.builds:
        label = "builds" if report.builds[1:] else "build"
        names = ", ".join(build.name for build in report.builds)
        rows.append((label, f"{names} ({runtime_named(report.target).title})"))
    if linking := [build for build in report.builds if build.links]:
        each = (f"{b.name}: " * bool(report.builds[1:]) + ", ".join(b.links) for b in linking)
        rows.append(("links", "; ".join(each)))
    if report.libraries:
        rows.append(("kernels", ", ".join(report.libraries)))
    if report.policies:
        budgets = ", ".join(
            f"{'unbounded' if budget.used is None else format(budget.used, ',')} "
            f"of {budget.limit:,} {budget.name.replace('_', ' ')}"
            for budget in report.budgets
        )
        rows.append(("policy", ", ".join(report.policies) + (f" ({budgets})" if budgets else "")))
    return rows or [("checked", "operator names only")]
