"""Versioned JSON. docs/formats.md describes the fields."""

import json
from dataclasses import asdict

from selbuild.report.document import Document

# A report whose fields were removed, or changed their meaning, has a higher one in its data.
JSON_VERSION = 1


def render(document: Document) -> str:
    fields = {"report": document.command, "version": JSON_VERSION, **document.data}
    return json.dumps(fields, indent=2, default=asdict) + "\n"
