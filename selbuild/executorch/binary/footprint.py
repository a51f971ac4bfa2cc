"""Accounts for the bytes of an ExecuTorch binary."""

from collections import Counter
from collections.abc import Iterator, Sequence

from selbuild.binary.c_library import SOFT_DOUBLES, CallGraph
from selbuild.binary.footprint import Facility, Footprint, Share
from selbuild.binary.image import Image
from selbuild.binary.link_map import LinkMap
from selbuild.binary.packages import Binary
from selbuild.collect import united
from selbuild.executorch.backends import BACKENDS, selectable
from selbuild.executorch.backends.protocol import Backend
from selbuild.executorch.backends.selection import unreached
from selbuild.executorch.binary.advice import advice
from selbuild.executorch.binary.embedded import embedded_programs
from selbuild.executorch.binary.ledger import Ledger, Span
from selbuild.executorch.kernels.libraries import kernels_of
from selbuild.executorch.kernels.prim_ops import PRIM_OPERATORS
from selbuild.executorch.kernels.stock import PORTABLE
from selbuild.model.selection import Source, as_source
from selbuild.model.union import merge_sources
from selbuild.runtime import Context

# It compares a scalar input with the one that was exported, and no app can do without it.
_CHECKS_SCALARS = "Method::set_input"


def measure(
    binary: Binary, link_map: LinkMap | None, sources: Sequence[Source], context: Context
) -> Footprint:
    def library_of(operator: str) -> str | None:
        # An operator does not say if its kernel is portable, optimized or the app's own.
        unsure = () if context.catalog.kernels(operator) else (PORTABLE,)
        return min(kernels_of(context).libraries([operator]).difference(unsure), default=None)

    mapped = link_map and link_map.image_among(binary.images)
    unmatched, others, ledgers = list(sources), list[Source](), []
    shares: Counter[Share] = Counter()
    for image in binary.images:
        models = _named_spans(image, binary.path, unmatched, others)
        ledgers.append(Ledger(image, link_map if image is mapped else None, models, library_of))
        shares.update(ledgers[-1].shares())
    merged = as_source(merge_sources([*sources, *others]))
    droppable, nodes = dict.fromkeys(() if sources or others else BACKENDS, 0), {}
    for backend in selectable(merged.selector.delegates):
        unused = unreached(backend, merged, context)
        droppable[backend.name] = saved = sum(each.saved_without(unused) for each in ledgers)
        for model, parts in _kept_by_one(backend, merged, ledgers, context):
            more = sum(each.saved_without(unused | parts) for each in ledgers) if parts else saved
            nodes[model, backend.name] = more - saved
    uncollected = sum(ledger.uncollected() for ledger in ledgers)
    shortfalls = [ledger.shortfall for ledger in ledgers if ledger.shortfall]
    shortfalls += ["unused sections were not collected"] * bool(uncollected)
    has_symbols = any(not s.exported for image in binary.images for s in image.symbols)
    evidence = ["its link map"] * bool(link_map) + ["its symbols"] * has_symbols
    graphs = [CallGraph(ledger.pieces, ledger.parts) for ledger in ledgers]
    c_library = tuple(found for graph in graphs for found in graph.facilities())
    doubles = (call for found in c_library if found.name == SOFT_DOUBLES for call in found.calls)

    def symbols(glob: str) -> list[Facility]:
        return [found for graph in graphs if (found := graph.symbols(glob))]

    return Footprint(
        dict(shares),
        frozenset(user for ledger in ledgers for user in ledger.roots),
        " and ".join(evidence) or "what stripping left",
        has_symbols,
        PRIM_OPERATORS,
        tuple(advice(binary, shares, uncollected, droppable)),
        next(iter(shortfalls), None),
        c_library,
        Facility(SOFT_DOUBLES, calls=tuple(c for c in doubles if c.caller != _CHECKS_SCALARS)),
        symbols,
        nodes,
        tuple(others),
    )


def _named_spans(
    image: Image, path: str, unmatched: list[Source], others: list[Source]
) -> dict[Span, str]:
    """A model that is compiled in is one of the `unmatched` inputs, or joins the `others`."""
    found = {}
    for variable, span, model in embedded_programs(image, path):
        if isinstance(model, Source):
            if same := next((s for s in unmatched if s.selector == model.selector), None):
                unmatched.remove(model := same)
            else:
                others.append(model)
        found[span] = model.name if isinstance(model, Source) else variable
    return found


def _kept_by_one(
    backend: Backend, merged: Source, ledgers: Sequence[Ledger], context: Context
) -> Iterator[tuple[str, set[str]]]:
    """Each of a backend's models, with the parts that no other reaches. None if they are unseen."""
    nodes, models = merged.selector.nodes(backend.name), merged.users_of(backend.name)
    reach = backend.reached(nodes, context)
    users = united((part, nodes[node]) for node, parts in reach.items() for part in parts or ())
    is_seen = any(not ledger.by_name.keys().isdisjoint(users) for ledger in ledgers)
    if is_seen and len(models) > 1 and None not in reach.values():
        yield from ((model, {p for p in users if users[p] == (model,)}) for model in models)
