"""The inspect report as one page that needs no other file and runs no script."""

from __future__ import annotations

import html

from selbuild.analyse.summary import Summary
from selbuild.diagnostics import printable
from selbuild.report.summary_layout import IMPLIED, Cell, Section, layout

_NAMES = 8
_OPEN_ROWS = 60
_STYLE = """
:root { color-scheme: light dark; --accent: #0b7285; --line: #8883; --faint: #6b7480;
  --good: #2b8a3e; --warn: #c25e00; }
@media (prefers-color-scheme: dark) {
  :root { --accent: #66d9e8; --faint: #9aa4b0; --good: #69db7c; --warn: #ffc078; } }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2.5rem auto;
  padding: 0 1.25rem; }
h1 { margin: 0 0 1.25rem; font-size: 1.9rem; }
h2 { display: inline; font-size: 1.1rem; color: var(--accent); margin-right: .6rem; }
.brand { color: var(--accent); font-weight: 600; margin: 0; }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(11rem, 1fr)); gap: .75rem; }
dl div { border: 1px solid var(--line); border-radius: .5rem; padding: .6rem .9rem; }
dt, th, .faint { color: var(--faint); }
dt, th { font-size: .85rem; font-weight: 500; }
dd { margin: 0; overflow-wrap: anywhere; }
details { margin-top: 1.75rem; }
summary { cursor: pointer; margin-bottom: .4rem; }
table { border-collapse: collapse; width: 100%; }
.grid table { width: auto; }
th { text-align: left; position: sticky; top: 0; background: Canvas; }
th, td { padding: .25rem .9rem .25rem 0; border-bottom: 1px solid var(--line);
  vertical-align: top; }
tbody tr:hover { background: #8881; }
.name, .mark { font-family: ui-monospace, monospace; font-size: .9rem; }
.name, .mark, .number { white-space: nowrap; }
.mark { color: var(--good); }
.grid .mark, .grid th + th { text-align: center; }
.implied, .alert h2 { color: var(--warn); }
.number b { display: inline-block; min-width: 2.2rem; font-weight: 400; }
.number i { display: inline-block; height: .5rem; border-radius: .25rem;
  background: var(--accent); }
"""


def summary_html(summary: Summary, everything: bool = False) -> str:
    report = layout(summary, None, 10**9 if everything else _NAMES)
    figures = "".join(
        f"<div><dt>{label}</dt><dd>{_escaped(value)}</dd></div>\n"
        for label, value in report.figures
    )
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>selbuild: {report.headline}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n"
        f'<p class="brand">selbuild</p>\n<h1>{report.headline}</h1>\n<dl>\n{figures}</dl>\n'
        f"{''.join(map(_section, report.sections))}</body>\n</html>\n"
    )


def _section(section: Section) -> str:
    state = " open" if len(section.rows) <= _OPEN_ROWS or section.kind == "alert" else ""
    header = "".join(f"<th>{_escaped(title)}</th>" for title in section.header)
    rows = "".join(f"<tr>{''.join(map(_cell, row))}</tr>\n" for row in section.rows)
    return (
        f'<details class="{section.kind}"{state}>\n<summary><h2>{_escaped(section.title)}</h2>'
        f'<span class="faint">{_escaped(section.remark)}</span></summary>\n'
        f"<table>\n<thead><tr>{header}</tr></thead>\n<tbody>\n{rows}</tbody>\n</table>\n</details>\n"
    )


def _cell(cell: Cell) -> str:
    text = _escaped(cell.text)
    if cell.share is not None:
        text = f'<b>{text}</b><i style="width: {cell.share * 6:.1f}rem"></i>'
    implied = " implied" if cell.kind == "mark" and cell.text == IMPLIED else ""
    return f'<td class="{cell.kind}{implied}">{text}</td>'


def _escaped(text: str) -> str:
    return html.escape(printable(text))
