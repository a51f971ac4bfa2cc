"""The report behind `selbuild size`. Import it only where there is a binary."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from typing_extensions import Unpack

from selbuild.analyse.findings import Findings, Result
from selbuild.analyse.policy import PolicyFile, read_policy
from selbuild.analyse.size import Sizes, sizes
from selbuild.analyse.size_report import SizeReport, check_binary, growth, read_baseline
from selbuild.api.context import Options, make_context
from selbuild.binary.detect import is_binary, split_abi
from selbuild.binary.link_map import LinkMap, read_link_map
from selbuild.binary.packages import Binary, read_binaries
from selbuild.diagnostics import Location, listed, note, warning
from selbuild.executorch.binary.footprint import measure
from selbuild.formats.text import StrPath
from selbuild.inputs.build_folders import survey
from selbuild.inputs.paths import Exclude, as_exclusions
from selbuild.model.selection import Selection
from selbuild.model.union import merge_sources
from selbuild.runtime import OF_BINARIES, Context


def measured(
    binary: Binary, selection: Selection, context: Context, link_map: LinkMap | None = None
) -> Sizes:
    found = measure(binary, link_map, selection.sources, context)
    sources = (*selection.sources, *found.other_models)
    return sizes(binary, found, Selection(merge_sources(sources), sources), context)


def policy_check(
    paths: Iterable[str], exclude: Exclude, selection: Selection, context: Context
) -> Callable[[PolicyFile], Iterator[Result]]:
    """The binaries are measured once, and only if a policy is given to it."""
    binaries = (binary for path in dict.fromkeys(paths) for binary in binaries_at(path, exclude))
    every = cache(lambda: [measured(binary, selection, context) for binary in binaries])
    return lambda rules: (found for sizes in every() for found in check_binary(rules, sizes))


def binaries_at(value: StrPath, exclude: Exclude = ()) -> list[Binary]:
    """Of a file, or of a folder as `--against` would see it."""
    path = split_abi(value := os.fspath(value))[0]
    files = survey(path, as_exclusions(exclude)).binaries if os.path.isdir(path) else ()
    return read_binaries(value, (), files)


def size_report(
    path: str,
    selection: Selection,
    map_path: Path | None = None,
    baseline: str | None = None,
    policies: Sequence[Path] = (),
    **options: Unpack[Options],
) -> SizeReport:
    """Raises SelbuildError if one of the files cannot be read."""
    binary, *others = binaries_at(path)
    findings = Findings()
    if others:
        message = f"this is {binary.name}; there is also {listed(other.name for other in others)}"
        hint = f"name another, as in {others[0].path}#{others[0].abi}"
        findings.extend([note("several-binaries", message, Location(path), hint)])
    rules = [read_policy(policy) for policy in policies]
    context = make_context(selection.sources, [OF_BINARIES], **options)
    link_map = read_link_map(map_path) if map_path else None
    result = measured(binary, selection, context, link_map)
    for model, cost in result.models.items():
        if cost.missing:
            message = f"{model} needs {listed(cost.missing)}, which the binary lacks"
            hint = "its bytes leave that out; run 'selbuild check' against the binary"
            findings.extend([warning("model-not-covered", message, Location(path), hint)])
    grown, old_path = None, split_abi(baseline or "")[0]
    if baseline and (os.path.isdir(old_path) or is_binary(old_path)):
        candidates = binaries_at(baseline)
        old = next((other for other in candidates if other.abi == binary.abi), candidates[0])
        # The old one has no map, and bytes would seem to move if only one were told apart by it.
        alike = measured(binary, selection, context) if link_map else result
        grown = growth(old.name, measured(old, selection, context), alike)
    elif baseline is not None:
        grown = growth(baseline, read_baseline(baseline), result)
    for rule in rules:
        findings.extend(check_binary(rule, result))
    budgets, remarks = tuple(findings.budgets.values()), tuple(findings.diagnostics)
    return SizeReport(result, grown, budgets, findings.result(), findings.unjudged(), remarks)
