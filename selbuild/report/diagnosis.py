"""The diagnose report."""

from collections import Counter

from selbuild.analyse.diagnose import Diagnosis
from selbuild.report.document import Cell, Document, finding_json, verdict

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


def _verdict(diagnosis: Diagnosis) -> str:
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
    data = {
        "version": 2,
        "selection_is_at_fault": diagnosis.selection_is_at_fault,
        "target": diagnosis.target,
        "log": diagnosis.log,
        "builds": diagnosis.builds,
        "findings": [finding_json(f) | {"fault": f.fault} for f in findings],
        "lines": lines,
    }
    is_silent = not (findings or diagnosis.is_logging)
    is_long = lines.count("\n") > _MOST_LINES
    return Document(
        "diagnose",
        verdict(_verdict(diagnosis), not findings, [diagnosis.log, *diagnosis.builds]),
        data,
        findings=findings,
        closing=[Cell(_ASK_FOR_LINES)] if is_long else [Cell(_NO_MESSAGES)] * is_silent,
        listing=_SAVE_LINES + lines if lines and not is_long else "",
        names_builds=len({name for finding in findings for name in finding.builds}) > 1,
    )
