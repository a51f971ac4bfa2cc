"""Accounts for the bytes of an ExecuTorch binary, and for the settings that cost it some."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from selbuild.binary.footprint import (
    SOFT_DOUBLES,
    SYMBOL_SECTIONS,
    TOOLCHAIN,
    Advice,
    CallGraph,
    Facility,
    Footprint,
    Share,
)
from selbuild.binary.image import Image
from selbuild.binary.link_map import LinkMap
from selbuild.binary.packages import Binary
from selbuild.collect import united
from selbuild.executorch.backends import Backend, selectable
from selbuild.executorch.binary import parts as known
from selbuild.executorch.binary.contents import embedded_programs
from selbuild.executorch.binary.ledger import Ledger, Span
from selbuild.executorch.delegates import unreached
from selbuild.executorch.kernels.libraries import kernels_of
from selbuild.executorch.release.stock import BACKENDS, PORTABLE, PRIM_OPERATORS
from selbuild.formats.file_kinds import LOCK_MARK
from selbuild.model.selection import Source, as_source
from selbuild.model.union import merge_sources
from selbuild.runtime import Context

# It compares a scalar input with the one that was exported, and no app can do without it.
_CHECKS_SCALARS = "Method::set_input"

# Only with logging compiled in does the runtime hold one of these.
_LOG_MESSAGES = (b"Missing operator: [", b"Check failed (%s)")
# An interface for Java or Swift has a few dozen. Headers and padding take less than this.
_MANY_EXPORTS, _MUCH = 500, 2**17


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


def advice(
    binary: Binary, shares: Mapping[Share, int], uncollected: int, dropped: Mapping[str, int]
) -> Iterator[Advice]:
    """`dropped` has each backend that may be in use, with the bytes that selection would save."""

    def holds(*texts: bytes) -> bool:
        return any(image.holds(text) for image in binary.images for text in texts)

    def size_of(part: str) -> int:
        return sum(size for share, size in shares.items() if share.part == part)

    if size_of(known.LOG_TEXT) and holds(*_LOG_MESSAGES):
        action = "configure with -DEXECUTORCH_ENABLE_LOGGING=OFF"
        yield Advice("Logging is on", action, size_of(known.LOG_TEXT), "at least")
    for backend in selectable(dropped):
        saved, whole = dropped[backend.name], size_of(backend.name)
        whole += size_of(known.SHADERS) if backend.name == known.VULKAN else 0
        # Not every backend leaves stubs, but a build that selbuild took part in has its digest.
        if whole and not holds(backend.stub_text) and (saved or not holds(LOCK_MARK.encode())):
            finding, folder = f"{backend.title} is not selected", backend.dropped_file.split("/")[0]
            action = f"build with the {folder}/ files that emit writes"
            yield Advice(finding, action, saved or whole, "at least" if saved else "part of")
    if uncollected:
        action = "compile with -ffunction-sections -fdata-sections, and link with --gc-sections"
        yield Advice("Unused sections are not collected", action, uncollected, "at least")
    imported = {name for image in binary.images for name in image.imports}
    for image in binary.images:
        if image.role == "library" and image.holds(b"executorch"):
            yield from _of_library(image, imported, shares)


def _of_library(image: Image, imported: set[str], shares: Mapping[Share, int]) -> Iterator[Advice]:
    exported = {symbol.name for symbol in image.symbols if symbol.exported}
    if len(idle := exported - imported) > _MANY_EXPORTS:
        tables = sum(len(s.data) for s in image.sections if s.name.startswith(SYMBOL_SECTIONS))
        finding = f"{image.name} exports {len(idle):,} symbols that nothing here imports"
        action = "list those that the app calls, with --version-script"
        yield Advice(finding, action, tables * len(idle) // len(exported))
    if image.addresses.get("__cxa_throw", -1) > 0:
        size = sum(size for share, size in shares.items() if share.part == TOOLCHAIN)
        action = "if the app has other C++ libraries, share one: -DANDROID_STL=c++_shared"
        yield Advice(f"{image.name} holds its own C++ library", action, size, "part of")
    if (spare := image.file_size - image.size) > _MUCH and len(exported) < len(image.symbols):
        action = "strip what you ship; they count in the file's size, and not in the total"
        yield Advice(f"{image.name} has local symbols", action, spare, "part of")
