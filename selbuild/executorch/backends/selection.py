"""What to drop from a backend, why it must stay whole, and whether what is left is enough."""

from collections.abc import Collection, Iterator

from selbuild.diagnostics import Diagnostic, counted, listed, note
from selbuild.executorch.backends.protocol import Backend
from selbuild.model.finding import REBUILD, Answer, Finding, Unjudged
from selbuild.model.need import Opening
from selbuild.model.operator import base_name
from selbuild.model.selection import Source
from selbuild.model.selector import UNLISTED_NODES
from selbuild.runtime import Context


def planned(
    backend: Backend, merged: Source, context: Context
) -> tuple[frozenset[str], list[Diagnostic]]:
    """The parts to drop, and the notes that say why there are none."""
    reasons = list(openings(backend, merged, context))
    dropped = frozenset[str]() if reasons else unreached(backend, merged, context)
    if dropped and context.release is None:
        saving = f"{len(dropped):,} of its {counted(len(backend.parts(context)), backend.part)}"
        fix = f"pass --release or --runtime-src, to drop {saving}"
        reasons.append(Opening(backend.whole, "the release of ExecuTorch is not known", fix))
    notes = [
        note(backend.whole_code, f"kept {reason.what}, because {reason.why}", help=reason.fix)
        for reason in reasons
    ]
    return frozenset() if reasons else dropped, notes


def unreached(backend: Backend, source: Source, context: Context) -> frozenset[str]:
    """Empty unless there are nodes and a rule covers each."""
    reach = backend.reached(source.selector.nodes(backend.name), context).values()
    known = [parts for parts in reach if parts is not None]
    return (
        backend.parts(context).difference(*known) if 0 < len(known) == len(reach) else frozenset()
    )


def openings(backend: Backend, source: Source, context: Context) -> Iterator[Opening]:
    """Each reason not to drop anything, in a build that has the backend and serves `source`."""
    selector, whole = source.selector, backend.whole
    if selector.include_all_operators:
        yield Opening(whole, "include_all_operators is set", "list the operators instead")
    elif source.may_hide_delegates:
        why = "an input stands for a model, and cannot say what that delegates"
        yield Opening(whole, why, "pass the model's .pte file instead")
    if why_not := backend.uncovered(context):
        yield Opening(whole, why_not, "build a release that they cover, or upgrade selbuild")
        return
    reach = backend.reached(selector.nodes(backend.name), context)
    if UNLISTED_NODES in reach:
        why = "an input names the backend and none of its nodes"
        yield Opening(whole, why, "pass its .pte files, or merge them again")
    if unknown := [n for n, parts in reach.items() if parts is None and n != UNLISTED_NODES]:
        yield Opening(whole, f"there is no rule for {listed(unknown, 3)}", "upgrade selbuild")


def gaps(
    backend: Backend, source: Source, dropped: frozenset[str], context: Context
) -> Iterator[Answer]:
    """The nodes of `source` that may reach one of the `dropped` parts."""
    if why_not := backend.uncovered(context):
        yield Unjudged(f"what {backend.title} needs, since {why_not}")
    for node, parts in backend.reached(source.selector.nodes(backend.name), context).items():
        if parts is None:
            is_unlisted = node == UNLISTED_NODES
            what = "an input with no list of nodes" if is_unlisted else node
            message = f"{what} may need any part of {backend.title}, and the build keeps only some"
            fix = f"pass each model's .pte file instead; or {REBUILD}" if is_unlisted else REBUILD
            yield Finding("unrestricted", node, message, fix, source, parts=dropped)
        elif lacking := parts & dropped:
            others = f" and {len(lacking) - 1} more" * (len(lacking) > 1)
            message = f"{node} needs {backend.most_telling(lacking)}{others}, which the build drops"
            yield Finding("node-missing", node, message, REBUILD, source, parts=lacking)


def nodes_named(
    backend: Backend, name: str, nodes: Collection[str], context: Context
) -> Iterator[str]:
    """Those that `name` stands for: an operator, a kind of node, a dtype or a part."""
    for node, parts in backend.reached(nodes, context).items():
        names = {backend.name, node, *(parts or ()), *backend.aliases(node)}
        if not {name.lower(), base_name(name)}.isdisjoint(map(str.lower, names)):
            yield node
