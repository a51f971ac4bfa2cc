"""Whether what a build keeps of XNNPACK is enough, and why a build keeps all of it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path

from selbuild.diagnostics import listed
from selbuild.executorch.backends.xnnpack import BACKEND, WHOLE
from selbuild.executorch.backends.xnnpack.releases import COVERED, release_files, uncovered
from selbuild.executorch.backends.xnnpack.selection import functions_by_node
from selbuild.model.judgement import REBUILD, Gap, Opening, Problem, Unjudged
from selbuild.model.selection import Source
from selbuild.model.selector import UNLISTED_NODES, Selector


def openings(selector: Selector, checkout: Path | None) -> Iterator[Opening]:
    """Each reason not to drop anything for `selector`."""
    if BACKEND not in selector.delegates:
        return
    if selector.include_all_operators:
        yield Opening(WHOLE, "include_all_operators is set", "list the operators instead")
    unknown = [n for n, names in functions_by_node(selector.nodes(BACKEND)).items() if not names]
    if UNLISTED_NODES in unknown:
        unknown.remove(UNLISTED_NODES)
        why = "an input names the backend and none of its nodes"
        yield Opening(WHOLE, why, "pass its .pte files, or merge them again")
    if unknown:
        yield Opening(WHOLE, f"there is no rule for {listed(unknown, 3)}", "upgrade selbuild")
    for what in filter(None, map(uncovered, release_files(checkout))):
        why = f"the rules are for ExecuTorch {COVERED}, and not for {what}"
        yield Opening(WHOLE, why, "build one of those releases, or upgrade selbuild")


def gaps(
    source: Source, dropped: Collection[str], checkout: Path | None
) -> Iterator[Gap | Unjudged]:
    """The nodes of `source` that may call one of the `dropped` functions."""
    for what in filter(None, map(uncovered, release_files(checkout))):
        yield Unjudged("what XNNPACK needs in", what)
    for node, functions in functions_by_node(source.selector.nodes(BACKEND)).items():
        if functions is None:
            is_unlisted = node == UNLISTED_NODES
            what = "an input with no list of nodes" if is_unlisted else node
            message = f"{what} may need any part of XNNPACK, and the build keeps only some"
            fix = f"pass each model's .pte file instead; or {REBUILD}" if is_unlisted else REBUILD
            yield Gap(Problem("error", "unrestricted", node, message, fix), source)
        elif lacking := functions.intersection(dropped):
            # The operator's own name says most, and a config's next most.
            name = min(lacking, key=lambda n: ("_create_" not in n, "_config" not in n, len(n), n))
            others = f" and {len(lacking) - 1} more" * (len(lacking) > 1)
            message = f"{node} needs {name}{others}, which the build drops"
            yield Gap(
                Problem("error", "node-missing", node, message, REBUILD), source, parts=lacking
            )
