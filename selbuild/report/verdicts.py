"""The reports that give a verdict on builds: check, diff and diagnose."""

from collections import Counter
from collections.abc import Sequence

from selbuild.analyse.check import CheckReport
from selbuild.analyse.diagnose import Diagnosis
from selbuild.analyse.diff import Change, DiffReport
from selbuild.diagnostics import counted, listed
from selbuild.model.finding import Finding
from selbuild.report.document import (
    Cell,
    Document,
    Section,
    fields_of,
    finding_json,
    names_cell,
    table,
    verdict,
)
from selbuild.runtime import runtime_named

_RUNS, _FAILS, _NOT_ASKED = Cell("runs", "good"), Cell("FAILS", "bad"), Cell("not asked", "faint")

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
_SIGNS = {"added": "+", "removed": "-", "changed": "~"}

_SAVE_LINES = "# Save these lines as one more input, such as extra.yaml:\n"
_ASK_FOR_LINES = "With --format yaml -o extra.yaml, it writes the lines that mend the selection."
_NO_MESSAGES = (
    "ExecuTorch names what is missing only if it is built with EXECUTORCH_ENABLE_LOGGING. "
    "With the model at hand, 'selbuild check MODEL --against BUILD' needs no log."
)
# A whole model's selector would push the findings off the screen.
_MOST_LINES = 60
_PLACES = {
    "link": "link",
    "kernel": "kernel",
    "backend-failed": "backend",
    "bad-model": "model",
    "release-skew": "releases",
    "missing-weights": "weights",
    "out-of-memory": "memory pools",
}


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
    data = {"version": 2, **fields_of(report, "passed target models"), "builds": runs}
    data |= fields_of(report, "unjudged libraries policies budgets")
    data["findings"] = list(map(finding_json, report.findings))
    rows = [[Cell(m, "name"), *(cells[name][m] for name in builds)] for m in report.models]
    names = [*report.models, *builds, *report.libraries, *report.policies]
    return Document(
        "check",
        verdict(_check_verdict(report), report.passed, names),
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


def _check_verdict(report: CheckReport) -> str:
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


def diff_document(report: DiffReport) -> Document:
    data = {"breaking": report.is_breaking, **fields_of(report, "target old new unjudged changes")}
    data["findings"] = list(map(finding_json, report.findings))
    names = [report.old, report.new, *blamed(report.findings)]
    sections = [
        _section(title, [change for change in report.changes if change.kind == kind])
        for kind, title in _KINDS.items()
    ]
    headline = verdict(_diff_verdict(report), not report.is_breaking, names)
    return Document("diff", headline, data, sections=sections, findings=report.findings)


def _diff_verdict(report: DiffReport) -> str:
    if report.is_breaking:
        models = blamed(report.findings)
        if models == [report.old]:
            return f"Breaking: {report.new} does not run all that {report.old} does"
        count = counted(len(models), "model")
        return f"Breaking: {count} that {report.old} serves would fail: {listed(models, 6)}"
    rest = reservation(report.unjudged)
    if not report.changes:
        return f"No change: {report.new} selects what {report.old} does{rest}"
    return f"Safe: {report.new} runs every model that {report.old} serves{rest}"


def _section(title: str, changes: list[Change]) -> Section:
    changes.sort(key=lambda change: list(_SIGNS).index(change.status))
    counts = Counter(change.status for change in changes)
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    return table(title, tally, map(_row, changes))


def _row(change: Change) -> dict[str, Cell]:
    name = Cell(f"{_SIGNS[change.status]} {change.name}", "name")
    details, models = change.gained or change.lost, change.models
    if change.status == "changed":
        details = (*(f"+{t}" for t in change.gained), *(f"-{t}" for t in change.lost))
        models = ()  # Not all the users of an operator have a part in its change.
    return {"name": name, "details": Cell(", ".join(details)), "models": names_cell(models, 2)}


def _diagnosis_verdict(diagnosis: Diagnosis) -> str:
    findings = diagnosis.findings
    faults = Counter(f.fault for f in findings)
    if not findings:
        return f"No failure of either runtime's selection or link is in {diagnosis.log}"
    if count := faults["selection"]:
        share = "" if count == len(findings) else f" for {count:,} of {len(findings):,}"
        builds = (name for f in findings if f.fault == "selection" for name in f.builds)
        names = list(dict.fromkeys(builds)) or diagnosis.builds or ["the build"]
        lack = "lack" if names[1:] else "lacks"
        return f"The selection is at fault{share}: {', '.join(names)} {lack} what a model needs"
    places = [_PLACES.get(found.code) or _PLACES.get(found.fault) for found in findings]
    look = " and ".join(f"the {place}" for place in dict.fromkeys(places) if place)
    if all(places) and not diagnosis.builds:
        return f"Look at {look}"
    if all(places):
        return f"The selection is not at fault: look at {look}"
    if look:
        return f"Look at {look}; the log does not say what caused the rest"
    if all(found.code == "other-runtime" for found in findings):
        return f"Cannot tell: {', '.join(diagnosis.builds) or 'the model'} is for the other runtime"
    if all(found.severity == "warning" for found in findings):
        return f"Cannot tell: {diagnosis.log} has errors, but none that speaks of a model"
    return f"A failure is in {diagnosis.log}, but it does not say whether the selection is at fault"


def diagnosis_document(diagnosis: Diagnosis) -> Document:
    findings, lines = diagnosis.findings, diagnosis.lines
    data = {"version": 2, **fields_of(diagnosis, "selection_is_at_fault target log builds")}
    data |= {"findings": [finding_json(f) | {"fault": f.fault} for f in findings], "lines": lines}
    is_silent = not (findings or diagnosis.is_logging)
    is_long = lines.count("\n") > _MOST_LINES
    return Document(
        "diagnose",
        verdict(_diagnosis_verdict(diagnosis), not findings, [diagnosis.log, *diagnosis.builds]),
        data,
        findings=findings,
        closing=[Cell(_ASK_FOR_LINES)] if is_long else [Cell(_NO_MESSAGES)] * is_silent,
        listing=_SAVE_LINES + lines if lines and not is_long else "",
        names_builds=len({name for finding in findings for name in finding.builds}) > 1,
    )
