"""The reports of check and diff as JSON. docs/formats.md describes the fields."""

from __future__ import annotations

from dataclasses import asdict

from selbuild.analyse.check import CheckReport
from selbuild.analyse.diff import DiffReport
from selbuild.report.findings import finding_json
from selbuild.report.formats import json_report


def check_json(report: CheckReport) -> str:
    body = {
        "passed": report.passed,
        "target": report.target,
        "models": report.models,
        "against": report.against,
        "builds": {
            build.name: {model: model not in build.failed for model in report.models}
            for build in report.builds
        },
        "unjudged": report.unjudged,
        "libraries": report.libraries,
        "policy": report.policy,
        "budgets": [asdict(budget) for budget in report.budgets],
        "findings": [finding_json(finding) for finding in report.findings],
    }
    return json_report("check", body)


def diff_json(report: DiffReport) -> str:
    body = {
        "breaking": report.is_breaking,
        "target": report.target,
        "old": report.old,
        "new": report.new,
        "unjudged": report.unjudged,
        "changes": [asdict(change) for change in report.changes],
        "findings": [finding_json(finding) for finding in report.findings],
    }
    return json_report("diff", body)
