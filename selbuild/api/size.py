"""The report behind `selbuild size`. Import it only where there is a binary."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from selbuild.analyse.findings import Findings
from selbuild.analyse.policy import read_policy
from selbuild.analyse.size import Sizes, sizes
from selbuild.analyse.size_growth import Baseline, growth
from selbuild.analyse.size_policy import check_binary
from selbuild.analyse.size_report import SizeReport
from selbuild.binary.detect import is_binary, split_abi
from selbuild.binary.link_map import LinkMap, read_link_map
from selbuild.binary.packages import Binary
from selbuild.diagnostics import Location, listed, note, warning
from selbuild.executorch.binary.footprint import measure
from selbuild.inputs.binaries import TARGET, named_binaries
from selbuild.inputs.context import Options, make_context
from selbuild.model.selection import Selection
from selbuild.model.union import merge_sources
from selbuild.runtime import Context

if TYPE_CHECKING:
    from typing_extensions import Unpack


def measured(
    binary: Binary, selection: Selection, context: Context, link_map: LinkMap | None = None
) -> Sizes:
    found = measure(binary, link_map, selection.sources, context)
    sources = (*selection.sources, *found.other_models)
    return sizes(binary, found, Selection(merge_sources(sources), sources), context)


def measure_all(paths: Iterable[str], selection: Selection, context: Context) -> Iterator[Sizes]:
    for path in dict.fromkeys(paths):
        yield from (measured(binary, selection, context) for binary in named_binaries(path))


def size_report(
    path: str,
    selection: Selection,
    *,
    map_path: Path | None = None,
    baseline: str | None = None,
    policies: Sequence[Path] = (),
    **options: Unpack[Options],
) -> SizeReport:
    """Raises SelbuildError if one of the files cannot be read."""
    binary, *others = named_binaries(path)
    diagnostics = []
    if others:
        message = f"this is {binary.name}; there is also {listed(other.name for other in others)}"
        hint = f"name another, as in {others[0].path}#{others[0].abi}"
        diagnostics.append(note("several-binaries", message, Location(path), hint))
    rules = [read_policy(policy) for policy in policies]
    context = make_context(selection.sources, [TARGET], **options)
    link_map = read_link_map(map_path) if map_path else None
    result = measured(binary, selection, context, link_map)
    for model, cost in result.models.items():
        if cost.missing:
            message = f"{model} needs {listed(cost.missing)}, which the binary lacks"
            hint = "its bytes leave that out; run 'selbuild check' against the binary"
            diagnostics.append(warning("model-not-covered", message, Location(path), hint))
    grown = None
    if baseline is not None and is_binary(split_abi(baseline)[0]):
        candidates = named_binaries(baseline)
        old = next((other for other in candidates if other.abi == binary.abi), candidates[0])
        # The old one has no map, and bytes would seem to move if only one were told apart by it.
        alike = measured(binary, selection, context) if link_map else result
        grown = growth(old.name, Baseline.of(measured(old, selection, context)), Baseline.of(alike))
    elif baseline is not None:
        grown = growth(baseline, Baseline.read(Path(baseline)), Baseline.of(result))
    findings = Findings()
    budgets = [b for rule in rules for b in check_binary(rule, result, findings, diagnostics)]
    return SizeReport(
        result, grown, tuple(budgets), findings.result(), findings.unjudged(), tuple(diagnostics)
    )
