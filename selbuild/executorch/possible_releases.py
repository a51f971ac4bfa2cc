"""Which releases a runtime may be: by the user's word, its checkout, its lock or its binary."""

from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from selbuild.catalog.operators import Catalog
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.release.facts import (
    KERNEL_LABELS,
    MARKS,
    Facts,
    Release,
    changed,
    changes,
    known_releases,
)
from selbuild.executorch.release.stock import LIBRARIES, PORTABLE, is_stock_operator
from selbuild.model.selection import Source
from selbuild.runtime import Context

Releases = tuple[Release, ...]


def _named(release: str | None, own: Facts | None = None) -> Releases:
    """Every known one for None. `own` is where a checkout differs from its release."""
    if own:
        return (Release(release or "", changed(_facts_of(release), own)),)
    return tuple(found for name, found in known_releases().items() if release in (None, name))


def _facts_of(release: str | None) -> Facts:
    return found.facts if (found := known_releases().get(release or "")) else {}


def recorded(build: ExecuTorchBuild) -> Releases | None:
    return _named(build.release, build.own_facts) if build.release or build.own_facts else None


def in_context(context: Context, sources: Iterable[Source]) -> Releases:
    operators = {name for source in sources for name in source.selector.operators}
    return _named(context.release, own_facts(context, operators))


def own_facts(context: Context, operators: Collection[str]) -> dict[str, Any]:
    """Where the checkout differs from the release of its number. Of `operators` it says all."""
    if context.checkout is None:
        return {}
    return _differences(context.catalog, context.checkout, context.release, frozenset(operators))


# The catalog stands for the run, since a checkout may change between two.
@lru_cache(maxsize=8)
def _differences(
    _: Catalog, checkout: Path, release: str | None, operators: frozenset[str]
) -> dict[str, Any]:
    from selbuild.executorch.release_sources import read_release

    known = _facts_of(release)
    facts = {**read_release(checkout, operators)}
    for library in LIBRARIES.keys() & facts.keys():
        # The kernels that were not read stay as the release has them.
        kernels = known.get(library, {})
        unread = (kernels.keys() & facts[library].keys()) - operators
        facts[library] = {**facts[library], **{name: kernels[name] for name in unread}}
    return changes(
        {s: names for s, names in known.items() if s not in (KERNEL_LABELS, MARKS)}, facts
    )


def inferred(operators: Collection[str], holds: Callable[[bytes], bool]) -> Releases:
    """Of a binary that registers `operators`. `holds` says whether it has some text."""
    releases = list(known_releases().values())
    stock = set(filter(is_stock_operator, operators))
    marks = [any(holds(text.encode()) for text in r.section(MARKS)) for r in releases]
    newest_mark = max((index for index, is_held in enumerate(marks) if is_held), default=0)
    fitting = [r for r in releases[newest_mark:] if all(map(r.libraries_with, stock))]
    # What is absent tells something only where it would have been linked: a text in a binary
    # that logs, and a kernel beside all the others.
    for index, release in enumerate(fitting[1:], 1):
        is_whole = stock.issuperset(fitting[index - 1].section(PORTABLE))
        if (marks[0] and release.section(MARKS)) or (
            is_whole and not stock.issuperset(release.section(PORTABLE))
        ):
            return tuple(fitting[:index])
    return tuple(fitting)
