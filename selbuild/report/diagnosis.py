"""The diagnose report in each format."""

from __future__ import annotations

import re
from collections import Counter

from rich.console import Group, RenderableType
from rich.text import Text

from selbuild.analyse.diagnose import Diagnosis
from selbuild.report.findings import finding_json, findings_markdown, github_annotations
from selbuild.report.formats import json_report, markdown_text
from selbuild.report.gate_markdown import opening
from selbuild.report.gate_text import findings_text, verdict_text
from selbuild.report.paragraph import Paragraph, unbroken
from selbuild.report.terminal import plain

_SAVE_LINES = "Save these lines as one more input, such as extra.yaml"
_ASK_FOR_LINES = "With --format yaml -o extra.yaml, it writes the lines that mend the selection."
_NO_MESSAGES = (
    "ExecuTorch names what is missing only if it is built with EXECUTORCH_ENABLE_LOGGING. "
    "With the model at hand, 'selbuild check MODEL --against BUILD' needs no log."
)
# A whole model's selector would push the findings off the screen.
_MOST_LINES = 60
_PLACES = {"link": "link", "kernel": "kernel", "backend-failed": "backend", "bad-model": "model"}


def _verdict(diagnosis: Diagnosis) -> str:
    findings = diagnosis.findings
    faults = Counter(f.fault for f in findings)
    if not findings:
        return f"No failure of either runtime's selection or link is in {diagnosis.log}"
    if count := faults["selection"]:
        share = "" if count == len(findings) else f" for {count:,} of {len(findings):,}"
        builds = (name for f in findings if f.fault == "selection" for name in f.builds)
        names = list(dict.fromkeys(builds)) or [diagnosis.against]
        lack = "lack" if names[1:] else "lacks"
        return f"The selection is at fault{share}: {', '.join(names)} {lack} what a model needs"
    places = [_PLACES.get(found.code) or _PLACES.get(found.fault) for found in findings]
    look = " and ".join(f"the {place}" for place in dict.fromkeys(places) if place)
    if all(places):
        return f"The selection is not at fault: look at {look}"
    if look:
        return f"Look at {look}; the log does not say what caused the rest"
    if all(found.code == "other-runtime" for found in findings):
        return f"Cannot tell: {diagnosis.against} is for the other runtime"
    if all(found.severity == "warning" for found in findings):
        return f"Cannot tell: {diagnosis.log} has errors, but none that speaks of a model"
    return f"A failure is in {diagnosis.log}, but it does not say whether the selection is at fault"


def _has_several_builds(diagnosis: Diagnosis) -> bool:
    return len({name for finding in diagnosis.findings for name in finding.builds}) > 1


def diagnosis_text(diagnosis: Diagnosis) -> RenderableType:
    parts = [*findings_text(diagnosis.findings, with_builds=_has_several_builds(diagnosis))]
    names = [diagnosis.log, *diagnosis.against.split(", ")]
    parts.append(verdict_text(_verdict(diagnosis), not diagnosis.findings, names))
    lines = diagnosis.lines.splitlines()
    if not diagnosis.findings:
        parts.append(Paragraph("  ", Text(_NO_MESSAGES)))
    elif len(lines) > _MOST_LINES:
        parts.append(Paragraph("  ", Text(_ASK_FOR_LINES)))
    elif lines:
        parts += [Text(), unbroken(Text(f"# {_SAVE_LINES}:", "dim"))]
        parts += (unbroken(plain(line)) for line in lines)
    return Group(*parts)


def diagnosis_markdown(diagnosis: Diagnosis) -> str:
    text = opening("diagnose", _verdict(diagnosis))
    text += findings_markdown(diagnosis.findings, with_builds=_has_several_builds(diagnosis))
    if not diagnosis.findings:
        return f"{text}\n{markdown_text(_NO_MESSAGES)}\n"
    if diagnosis.lines.count("\n") > _MOST_LINES:
        return f"{text}\n{markdown_text(_ASK_FOR_LINES)}\n"
    if diagnosis.lines:
        fence = "`" * (1 + max([2, *map(len, re.findall("`+", diagnosis.lines))]))
        text += f"\n{_SAVE_LINES}:\n\n{fence}yaml\n{diagnosis.lines}{fence}\n"
    return text


def diagnosis_github(diagnosis: Diagnosis) -> str:
    return github_annotations(diagnosis.findings, _verdict(diagnosis))


def diagnosis_json(diagnosis: Diagnosis) -> str:
    body = {
        "selection_is_at_fault": diagnosis.selection_is_at_fault,
        "target": diagnosis.target,
        "log": diagnosis.log,
        "against": diagnosis.against,
        "findings": [finding_json(f) | {"fault": f.fault} for f in diagnosis.findings],
        "lines": diagnosis.lines,
    }
    return json_report("diagnose", body)
