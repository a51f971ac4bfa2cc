"""The parts of a binary as nested boxes, each with an area in proportion to its bytes."""

from collections.abc import Iterator, Mapping

import squarify

from selbuild.analyse.size import Sizes
from selbuild.binary.footprint import UNATTRIBUTED
from selbuild.report.render.html import html_text
from selbuild.report.size_layout import percent

_WIDTH, _HEIGHT = 1100, 560
# Boxes of fewer square pixels than this are drawn as one.
_SMALLEST = 260
_HUES = (195, 28, 140, 275, 350, 52, 225, 95, 315, 170)
_STYLE = """
.map { position: relative; height: 560px; margin: 1rem 0 .4rem; font-size: .78rem; color: #14202a; }
.map div { position: absolute; box-sizing: border-box; overflow: hidden; line-height: 1.3; }
.map .part { border: 2px solid Canvas; border-radius: 6px; background: hsl(var(--tint) 68%); }
.map .part > b { display: block; padding: 2px 6px; white-space: nowrap; font-size: .85rem;
  overflow: hidden; text-overflow: ellipsis; }
.map .inside { inset: 0; }
.map b + .inside { top: 22px; }
.map .box { border: 1px solid hsl(var(--tint) 68%); background: hsl(var(--tint) 86%);
  container-type: size; }
.map .box:hover { background: hsl(var(--tint) 95%); }
.map .box p { margin: 2px 4px; white-space: nowrap; overflow: hidden; text-overflow: ellipsis; }
@container (max-width: 44px) or (max-height: 19px) { .map .box p { display: none; } }
@container (max-height: 37px) { .map .box p + p { display: none; } }
"""

_Box = tuple[str, int, Mapping[str, float]]


def treemap(sizes: Sizes) -> str:
    parts = []
    for index, (part, size, box) in enumerate(_boxes(sizes.parts, _WIDTH, _HEIGHT)):
        tint = "0 0%" if part == UNATTRIBUTED else f"{_HUES[index % len(_HUES)]} 55%"
        inside = "".join(
            f'<div class="box" {_attributes(f"{part}: {name}", share, sizes.total, inner, box)}>'
            f"<p>{html_text(name.removeprefix('aten::'))}</p><p>{share:,}</p></div>"
            for name, share, inner in _boxes(sizes.details.get(part, {}), box["dx"], box["dy"])
        )
        title = f"<b>{html_text(part)} · {size:,}</b>" if box["dy"] > 24 and box["dx"] > 50 else ""
        place = _attributes(part, size, sizes.total, box, {"dx": _WIDTH, "dy": _HEIGHT}, tint)
        parts.append(f'<div class="part" {place}>{title}<div class="inside">{inside}</div></div>\n')
    return (
        f'<style>{_STYLE}</style>\n<div class="map" role="img" aria-label="The parts by size">\n'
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
    for (name, size), box in zip(
        ordered, squarify.squarify(areas, 0, 0, width, height), strict=True
    ):
        yield name, size, box


def _attributes(
    name: str,
    size: int,
    total: int,
    box: Mapping[str, float],
    outer: Mapping[str, float],
    tint: str = "",
) -> str:
    width, height = outer["dx"], outer["dy"]
    place = (
        f"left: {box['x'] / width:.3%}; top: {box['y'] / height:.3%}; "
        f"width: {box['dx'] / width:.3%}; height: {box['dy'] / height:.3%}"
    )
    style = f"{place}; --tint: {tint}" if tint else place
    return f'style="{style}" title="{html_text(name)}: {size:,} bytes, {percent(size, total)}"'
