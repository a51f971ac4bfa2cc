"""The size report, with its parts as a treemap."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath

import squarify

from selbuild.analyse.size import Cost, Ram, Sizes
from selbuild.analyse.size_report import Change, Growth, SizeReport
from selbuild.binary.footprint import UNATTRIBUTED
from selbuild.diagnostics import counted, listed
from selbuild.formats.packaged import template
from selbuild.report.document import Cell, Document, Section, fields_of, names_cell
from selbuild.report.render.html import html_text

_NAMES, _LONGEST_NAME = 3, 40

_WIDTH, _HEIGHT = 1100, 560
# Boxes of fewer square pixels than this are drawn as one.
_SMALLEST = 260
_HUES = (195, 28, 140, 275, 350, 52, 225, 95, 315, 170)

_Place = Mapping[str, float]
_Box = tuple[str, int, _Place]


def size_document(report: SizeReport, most_rows: int | None, picture: str = "") -> Document:
    sizes, growth = report.sizes, report.growth
    most_names = _NAMES if most_rows else None
    sections = [
        _budgets(report),
        *(_growth(growth) if growth else ()),
        _parts(sizes),
        _models(sizes, most_names),
        _advice(sizes),
        _c_library(sizes, most_names),
        *_ram(sizes.ram),
        _costs("Backend", sizes.backends, sizes, most_names),
        _costs("Operator", sizes.operators, sizes, most_names),
    ]
    data = {
        "binary": sizes.binary.name,
        "total": sizes.total,
        **fields_of(sizes.binary, "installed compressed"),
        "ram": sizes.ram,
        "c_library": sizes.footprint.c_library,
        **fields_of(sizes, "parts operators backends models"),
        "lower_bound": sizes.footprint.shortfall,
        "advice": sizes.advice,
        **fields_of(report, "growth budgets unjudged"),
    }
    return Document(
        "size",
        Cell(_headline(sizes, growth)),
        data,
        [(label, Cell(text)) for label, text in _figures(report)],
        [replace(s, header=[*map(str.lower, s.header)]).cut(most_rows) for s in sections],
        picture=picture,
    )


def percent(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else ""


def _headline(sizes: Sizes, growth: Growth | None) -> str:
    name, total = sizes.binary.name, counted(sizes.total, "byte")
    name = name if len(name) <= _LONGEST_NAME else PurePath(name).name
    if growth is None:
        return f"{name} takes {total} of flash"
    change = growth.total.growth
    if not change:
        return f"{name} stays at {total}"
    share = percent(abs(change), growth.total.old or 0)
    verb = "grew" if change > 0 else "shrank"
    return f"{name} {verb} by {counted(abs(change), 'byte')} ({share}) to {sizes.total:,}"


def _figures(report: SizeReport) -> Iterator[tuple[str, str]]:
    sizes, binary, footprint = report.sizes, report.sizes.binary, report.sizes.footprint
    if growth := report.growth:
        yield "Baseline", f"{growth.baseline}, {counted(growth.total.old or 0, 'byte')}"
    yield "File", f"{binary.installed:,} bytes; the total compresses to {binary.compressed:,}"
    yield "Reserves", f"{counted(sizes.ram.total, 'byte')} of RAM"
    backends = f"; {', '.join(sorted(sizes.backends))}" if sizes.backends else ""
    yield "Registers", counted(len(sizes.operators), "operator") + backends
    attributed = percent(sizes.total - sizes.parts.get(UNATTRIBUTED, 0), sizes.total)
    yield "Attributed", f"{attributed or 'nothing'}, by {footprint.method}"
    if footprint.shortfall:
        yield "Lower bounds", f"the bytes of operators and models, since {footprint.shortfall}"
    if report.unjudged:
        yield "Not judged", "; ".join(report.unjudged)


def _number(value: int | None, largest: int | None = None) -> Cell:
    share = None if largest is None else (value or 0) / (largest or 1)
    return Cell("" if value is None else f"{value:,}", "number", share)


def _names(names: Sequence[str], otherwise: str, most: int | None) -> Cell:
    return names_cell(names, most) if names else Cell(otherwise, "faint")


def _budgets(report: SizeReport) -> Section:
    rows = []
    for budget in report.budgets:
        left = budget.limit - (budget.used or 0)
        state = Cell(f"{-left:,} over") if left < 0 else Cell(f"{left:,} left", "faint")
        rows.append([Cell(budget.name, "name"), _number(budget.used), _number(budget.limit), state])
    header = ["Budget", "Used", "Limit", "State"]
    return Section("Budgets", "", header, rows, "alert" if report.findings else "table")


def _growth(growth: Growth) -> Iterator[Section]:
    def row(change: Change, kind: str) -> list[Cell]:
        name = Cell(change.name, "text" if kind == "Part" else "name")
        remark = "new" if change.old is None else "gone" if change.new is None else ""
        amounts = [Cell(f"{change.growth:+,}", "number"), _number(change.old), _number(change.new)]
        return [name, *amounts, Cell(remark, "faint")]

    kinds = {"Part": growth.parts, "Model": growth.models, "Operator": growth.operators}
    for kind, changes in kinds.items():
        remark = "" if kind == "Part" else "own bytes"
        rows = [row(change, kind) for change in changes]
        yield Section(f"Change by {kind.lower()}", remark, [kind, "Change", "Old", "New", ""], rows)


def _parts(sizes: Sizes) -> Section:
    largest = max(sizes.parts.values(), default=0)
    rows = [
        [Cell(part), _number(size, largest), Cell(percent(size, sizes.total), "number")]
        for part, size in sizes.parts.items()
    ]
    return Section("Parts", "every byte, once", ["Part", "Bytes", "Share"], rows)


def _models(sizes: Sizes, most_names: int | None) -> Section:
    largest = max((cost.own for cost in sizes.models.values()), default=0)
    bounded = {name: cost.lower_bound for name, cost in sizes.models.items() if cost.lower_bound}
    rows = []
    for name, cost in sizes.models.items():
        own = _number(cost.own, largest)
        own = replace(own, text=own.text + ("+" if name in bounded else " " * bool(bounded)))
        alone = ["its file"] * bool(cost.embedded) + ["some nodes"] * bool(cost.nodes)
        alone += [n.removeprefix("aten::") for n in cost.alone]
        rows.append(
            [Cell(name, "name"), own, _number(cost.reached), _names(alone, "nothing", most_names)]
        )
    footnote = "+ marks a lower bound." if bounded else ""
    if bounded and not sizes.footprint.shortfall:
        needs = [f"{name} ({needed})" for name, needed in bounded.items()]
        cases = listed(needs, 8 if most_names else len(needs))
        footnote += f" These alone need cases inside shared code: {cases}."
    header = ["Model", "Own", "Reaches", "Only it uses"]
    remark = "own: what the binary would lose without it"
    return Section("Models", remark, header, rows, footnote=footnote)


def _advice(sizes: Sizes) -> Section:
    rows = [
        [Cell(a.bound, "faint"), _number(a.size), Cell(f"{a.finding}: {a.action}")]
        for a in sizes.advice
    ]
    return Section(
        "What to do next", "savings may overlap", ["Saves", "Bytes", "Step"], rows, "alert"
    )


def _c_library(sizes: Sizes, most_calls: int | None) -> Section:
    rows = [
        [Cell(f.name), _number(f.size), Cell(listed(f.reasons, most_calls or len(f.calls)))]
        for f in sizes.footprint.c_library
    ]
    header = ["Part", "Bytes", "Brought in by"]
    return Section("C library", "what would go with each; one may bring another", header, rows)


def _ram(ram: Ram) -> Iterator[Section]:
    rows = [[Cell(name, "name"), _number(size, ram.total)] for name, size in ram.sections.items()]
    yield Section("RAM", "what the link reserves", ["Section", "Bytes"], rows)
    rows = [[Cell(name, "name"), _number(size, ram.total)] for name, size in ram.variables.items()]
    yield Section("Largest variables", "", ["Variable", "Bytes"], rows)
    rows = [
        [Cell(name, "name"), *map(_number, (m.planned, m.method, m.temporary, m.total))]
        for name, m in ram.models.items()
    ]
    header = ["Model", "Planned", "Method", "Temporary", "Together"]
    others = sorted({name for model in ram.models.values() for name in model.uncounted})
    footnote = f"Not counted: what {listed(others)} allocate." if others else ""
    remark = "method and temporary are upper bounds"
    yield Section("Pools that the models need", remark, header, rows, footnote=footnote)


def _costs(kind: str, costs: Mapping[str, Cost], sizes: Sizes, most_names: int | None) -> Section:
    largest = max((cost.own for cost in costs.values()), default=0)
    rows, every = [], len(sizes.models)
    for name, cost in costs.items():
        users = _names(cost.models, "no input", most_names)
        if most_names and len(cost.models) > 2:
            users = Cell(f"{len(cost.models):,} of {every:,} models")
        numbers = [_number(cost.own, largest), _number(cost.shared)]
        rows.append([Cell(name, "name"), *numbers, *[users] * bool(every)])
    header = [kind, "Own", "Shared"] + ["Used by"] * bool(sizes.models)
    return Section(f"{kind}s", "shared: what goes only when others do too", header, rows)


def treemap(sizes: Sizes) -> str:
    def titled(name: str, size: int) -> str:
        return f"{name}: {size:,} bytes, {percent(size, sizes.total)}"

    parts = []
    for index, (part, size, box) in enumerate(_boxes(sizes.parts, _WIDTH, _HEIGHT)):
        tint = "0 0%" if part == UNATTRIBUTED else f"{_HUES[index % len(_HUES)]} 55%"
        inside = "".join(
            f'<div class="box" {_attributes(titled(f"{part}: {name}", share), inner, box)}>'
            f"<p>{html_text(name.removeprefix('aten::'))}</p><p>{share:,}</p></div>"
            for name, share, inner in _boxes(sizes.details.get(part, {}), box["dx"], box["dy"])
        )
        title = f"<b>{html_text(part)} · {size:,}</b>" if box["dy"] > 24 and box["dx"] > 50 else ""
        place = _attributes(titled(part, size), box, {"dx": _WIDTH, "dy": _HEIGHT}, tint)
        parts.append(f'<div class="part" {place}>{title}<div class="inside">{inside}</div></div>\n')
    return (
        f"<style>\n{template(__file__, 'treemap.css')}</style>\n"
        '<div class="map" role="img" aria-label="The parts by size">\n'
        f'{"".join(parts)}</div>\n<p class="faint">Area is bytes. Inside a part are the operators '
        "that alone use them, or else the files. Point at a box for its figures.</p>\n"
    )


def _boxes(sizes: Mapping[str, int], width: float, height: float) -> Iterator[_Box]:
    """`sizes` has the largest first."""
    total = sum(sizes.values())
    if not total:
        return
    large = {
        name: size for name, size in sizes.items() if size * width * height / total >= _SMALLEST
    }
    small = [name for name in sizes if name not in large]
    if rest := total - sum(large.values()):
        large[small[0] if len(small) == 1 else f"{len(small):,} smaller"] = rest
    ordered = sorted(large.items(), key=lambda item: -item[1])
    areas = squarify.normalize_sizes([size for _, size in ordered], width, height)
    boxes = squarify.squarify(areas, 0, 0, width, height)
    yield from ((name, size, box) for (name, size), box in zip(ordered, boxes, strict=True))


def _attributes(title: str, box: _Place, outer: _Place, tint: str = "") -> str:
    sides = {"left": "x", "top": "y", "width": "dx", "height": "dy"}
    style = "; ".join(f"{side}: {box[k] / outer['d' + k[-1]]:.3%}" for side, k in sides.items())
    style += tint and f"; --tint: {tint}"
    return f'style="{style}" title="{html_text(title)}"'
