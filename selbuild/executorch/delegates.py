"""What to drop from a backend, why it must stay whole, and whether what is left is enough."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from selbuild.diagnostics import Diagnostic, listed, note
from selbuild.executorch.backends import Backend
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.model.finding import REBUILD, Answer, Finding, Unjudged
from selbuild.model.operator import base_name
from selbuild.model.selection import Source, Unrestricted, as_source
from selbuild.model.selector import UNLISTED_NODES
from selbuild.runtime import Context


def planned(
    backend: Backend, merged: Source, context: Context
) -> tuple[frozenset[str], list[Diagnostic]]:
    """The parts to drop, and the notes that say why there are none."""
    reasons = list(openings(backend, merged, context))
    dropped = frozenset[str]() if reasons else unreached(backend, merged, context)
    if dropped and context.release is None:
        saving = f"{len(dropped):,} of its {len(backend.parts(context)):,} parts"
        fix = f"pass --release or --runtime-src, to drop {saving}"
        reasons.append(Unrestricted(backend.whole, "the release of ExecuTorch is not known", fix))
    notes = [
        note(backend.whole_code, f"kept {reason.what}, because {reason.why}", help=reason.fix)
        for reason in reasons
    ]
    return frozenset() if reasons else dropped, notes


def unreached(backend: Backend, source: Source, context: Context) -> frozenset[str]:
    """Empty unless there are nodes and a rule covers each."""
    reach = backend.reached(source.selector.nodes(backend.name), context).values()
    known = [parts for parts in reach if parts is not None]
    is_covered = 0 < len(known) == len(reach)
    return backend.parts(context).difference(*known) if is_covered else frozenset()


def openings(backend: Backend, source: Source, context: Context) -> Iterator[Unrestricted]:
    """Each reason not to drop anything, in a build that has the backend and serves `source`."""
    selector, whole = source.selector, backend.whole
    if selector.include_all_operators:
        yield Unrestricted(whole, "include_all_operators is set", "list the operators instead")
    elif source.may_hide_delegates:
        why = "an input stands for a model, and cannot say what that delegates"
        yield Unrestricted(whole, why, "pass the model's .pte file instead")
    if why_not := backend.uncovered(context):
        yield Unrestricted(whole, why_not, "build a release that they cover, or upgrade selbuild")
        return
    reach = backend.reached(selector.nodes(backend.name), context)
    if UNLISTED_NODES in reach:
        why = "an input names the backend and none of its nodes"
        yield Unrestricted(whole, why, "pass its .pte files, or merge them again")
    if unknown := [n for n, parts in reach.items() if parts is None and n != UNLISTED_NODES]:
        yield Unrestricted(whole, f"there is no rule for {listed(unknown, 3)}", "upgrade selbuild")


def gaps(
    backend: Backend,
    source: Source,
    dropped: frozenset[str],
    context: Context,
    build: ExecuTorchBuild | None = None,
) -> Iterator[Answer]:
    """The nodes of `source` that may reach the `dropped` parts of `build`, or of a binary."""
    nodes = set(source.selector.nodes(backend.name))
    if build and build.release and not context.checkout:
        context = replace(context, release=build.release)
    if build and not build.has_own_rules:  # `dropped_file` does not list the kinds that go too.
        kinds = map(backend.kind, nodes)
        dropped |= unreached(backend, as_source(build.selector), context).intersection(kinds)
    for node in sorted(node for node in nodes if backend.kind(node) in dropped):
        nodes.remove(node)
        kind = backend.kind(node) or node
        message = f"{node} is an operator that this build of {backend.title} lacks"
        fix = REBUILD if build else f"if its release has {kind}, {REBUILD}"
        yield Finding("node-missing", node, message, fix, source, parts=frozenset([kind]))
    if why_not := backend.uncovered(context):
        is_served = build and nodes <= build.selector.nodes(backend.name).keys()
        if build and build.release and is_served and not context.checkout:
            return  # It was cut for these, by rules that were read from its sources.
        yield Unjudged(f"what {backend.title} needs, since {why_not}")
    releases = None if build and build.release else backend.possible_releases(dropped)
    if releases is None:
        yield from _findings(backend, source, nodes, dropped, context).values()
        return
    # Only what fails in every release that it may be of is certain.
    possible = [replace(context, release=r) for r in releases if context.release in (None, r)]
    found = [_findings(backend, source, nodes, dropped, each) for each in possible]
    certain = (node for node in sorted(nodes) if found and all(node in each for each in found))
    yield from (found[-1][node] for node in certain)
    if releases or None in backend.reached(nodes, context).values():
        what = f"without a lock, whether {backend.title} has all that is needed by"
        yield Unjudged(what, source.name)


def _findings(
    backend: Backend, source: Source, nodes: set[str], dropped: frozenset[str], context: Context
) -> dict[str, Finding]:
    found = {}
    for node, parts in backend.reached(nodes, context).items():
        if parts is None:
            is_unlisted = node == UNLISTED_NODES
            what = "an input with no list of nodes" if is_unlisted else node
            message = f"{what} may need any part of {backend.title}, and the build keeps only some"
            fix = f"pass each model's .pte file instead; or {REBUILD}" if is_unlisted else REBUILD
            found[node] = Finding("unrestricted", node, message, fix, source, parts=dropped)
        elif lacking := parts & dropped:
            others = f" and {len(lacking) - 1} more" * (len(lacking) > 1)
            message = f"{node} needs {backend.most_telling(lacking)}{others}, which the build drops"
            found[node] = Finding("node-missing", node, message, REBUILD, source, parts=lacking)
    return found


def nodes_named(
    backend: Backend, name: str, nodes: Collection[str], context: Context
) -> Iterator[str]:
    """Those that `name` stands for: an operator, a kind of node, a dtype or a part."""
    for node, parts in backend.reached(nodes, context).items():
        names = {backend.name, node, *(parts or ()), *backend.aliases(node)}
        if not {name.lower(), base_name(name)}.isdisjoint(map(str.lower, names)):
            yield node
