"""Which models need an operator, a dtype, a backend or a kernel library, and why."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Literal

from selbuild.analyse.summary import NodeUse, node_uses
from selbuild.diagnostics import failure
from selbuild.model.build import Build, Target
from selbuild.model.dtype import DType
from selbuild.model.operator import Operator, base_name, malformed_name, namespace_of, operator_name
from selbuild.model.selection import Reason, Selection, Source, as_source
from selbuild.model.selector import Selector
from selbuild.runtime import Context

Route = Literal[
    "direct", "overload family", "out variant", "dependency", "derivative", "all operators"
]
Subject = Literal["operator", "dtype", "backend", "library"]


@dataclass(frozen=True)
class Step:
    """One link of a chain: `operator`, and how the link before it leads here."""

    operator: str
    through: Route


@dataclass(frozen=True)
class Use:
    """One way in which some models need one operator; or a kernel tag, or a backend."""

    operator: str
    # From what the models name to `operator`.
    chain: tuple[Step, ...]
    is_root: bool = True
    is_trained: bool = False
    # Each dtype with its reason. None where dtypes are not restricted by operator.
    dtypes: tuple[tuple[str, str], ...] | None = None
    models: tuple[str, ...] = ()
    # The kernel libraries that hold `operator`.
    libraries: tuple[str, ...] = ()


@dataclass(frozen=True)
class WhyReport:
    # What was asked about, as selbuild spells it.
    operator: str
    target: Target
    uses: tuple[Use, ...]
    # Where nothing needs it: selected names that may have been meant.
    near_names: tuple[str, ...]
    kind: Subject = "operator"
    # The delegated nodes that it stands for.
    nodes: tuple[NodeUse, ...] = ()

    @property
    def models(self) -> frozenset[str]:
        return frozenset().union(*(u.models for u in self.uses), *(n.models for n in self.nodes))

    @property
    def is_needed(self) -> bool:
        return bool(self.models)


def who_needs(operator: str, selection: Selection, context: Context) -> WhyReport:
    build = context.plan(selection).build
    kind, query = _subject(operator, selection.selector, build, context)
    is_exact = "." in query or operator.strip().endswith(".default")
    models: defaultdict[Use, set[str]] = defaultdict(set)
    for source in selection.sources:
        if kind == "operator":
            found = _operator_uses(query, is_exact, source, build, context)
        elif kind == "dtype":
            found = _dtype_uses(DType[query], source, build, context)
        elif kind == "library":
            found = _library_uses(query, source, context)
        else:
            use = Use(query, (Step(query, "direct"),), models=source.users_of(query))
            found = iter([use] if query in source.selector.delegates else [])
        for use in found:
            models[replace(use, models=())].update(use.models)
    uses = [replace(use, models=tuple(sorted(names))) for use, names in models.items()]
    uses.sort(key=lambda use: (use.operator, len(use.chain), use.models, repr(use)))
    nodes = _nodes(query, selection.selector, context)
    if not (uses or nodes) and (nodes := _nodes(operator.strip(), selection.selector, context)):
        query = operator.strip()
    near: list[str] = []
    if not (uses or nodes) and kind != "dtype":
        linked = sorted(name for names in build.links.values() for name in names)
        near += get_close_matches(operator, linked)
    if not (uses or nodes) and kind == "operator":
        near += context.catalog.near_names(query, selection.selector.operators)
    return WhyReport(query, build.target, tuple(uses), tuple(near), kind, nodes)


def _nodes(name: str, merged: Selector, context: Context) -> tuple[NodeUse, ...]:
    named = set(context.runtime.nodes_named(name, as_source(merged), context))
    return tuple(use for use in node_uses(merged) if (use.backend, use.node) in named)


def _subject(
    spelling: str, selector: Selector, build: Build, context: Context
) -> tuple[Subject, str]:
    """A selected operator comes first: TorchScript has `aten::Int` and `aten::Float`."""
    word = spelling.strip()
    if any(base_name(name).rpartition("::")[2] == word for name in selector.operators):
        return "operator", _query(spelling, selector)
    if not word.startswith("aten::") and (dtype := DType.parse(word)):
        return "dtype", dtype.name
    kinds: tuple[Literal["backend", "library"], ...] = ("backend", "library")
    for links in (build.links, context.runtime.stock_links):
        for kind in kinds:
            for name in sorted(links.get(kind, ())):
                if word.lower() in (name.lower(), name.lower().removesuffix("backend")):
                    return kind, name
    if word.endswith("Backend") and "::" not in word:
        return "backend", word
    return "operator", _query(spelling, selector)


def _query(spelling: str, selector: Selector) -> str:
    """The name that `spelling` means; one with no namespace is looked for among those selected."""
    if spelling in selector.operators:
        return spelling
    # Logs and schemas put the arguments after the name.
    text = spelling.partition("(")[0].strip()
    if name := operator_name(text):
        return name
    namespaces = ["aten", *sorted(set(map(namespace_of, selector.operators)))]
    guesses = [*(f"{namespace}::{text}" for namespace in namespaces), text.replace(".", "::", 1)]
    names = list(filter(None, map(operator_name, guesses)))
    if not names:
        message, hint = malformed_name(spelling)
        raise failure("bad-name", message, help=hint)
    families = set(map(base_name, selector.operators))
    return next((name for name in names if base_name(name) in families), names[0])


def _dtype_uses(dtype: DType, source: Source, build: Build, context: Context) -> Iterator[Use]:
    for need in context.needs(build, source):
        reason = need.dtypes.get(dtype, Reason.UNRESTRICTED if need.kernel is None else None)
        if reason is not None:
            name = need.kernel or "every kernel"
            dtypes = ((dtype.name, reason.value),)
            chain = (Step(name, "direct"),)
            yield Use(name, chain, dtypes=dtypes, models=source.models_of(need.mention))


def _library_uses(library: str, source: Source, context: Context) -> Iterator[Use]:
    for entry, names in context.operators(source):
        for name in names:
            if library in context.runtime.libraries([name], context):
                models = source.models_of(entry.name)
                yield Use(name, _chain(source, entry), models=models, libraries=(library,))


def _operator_uses(
    query: str, is_exact: bool, source: Source, build: Build, context: Context
) -> Iterator[Use]:
    if source.selector.include_all_operators:
        yield Use(query, (Step(query, "all operators"),), is_trained=True, models=(source.name,))
    for entry, names in context.operators(source):
        if entry.name == query or not (is_exact or base_name(entry.name) != query):
            wanted = [entry.name]
        else:
            wanted = [name for name in names if query == (name if is_exact else base_name(name))]
        # Without a catalog, a family still stands for whatever overload is asked about.
        is_unlisted = entry.is_family and not context.catalog.is_authoritative(query)
        if not wanted and is_unlisted and entry.name == base_name(query):
            wanted = [query]
        for name in wanted:
            chain = _chain(source, entry)
            if name != entry.name:
                is_overload = entry.is_family and base_name(name) == entry.name
                chain += (Step(name, "overload family" if is_overload else "out variant"),)
            yield Use(
                name,
                chain,
                entry.is_root_operator,
                entry.is_used_for_training and context.runtime.has_operator_flags,
                _dtypes(source, name, build, context),
                source.models_of(entry.name),
                tuple(sorted(context.runtime.libraries([name], context))),
            )


def _chain(source: Source, entry: Operator) -> tuple[Step, ...]:
    steps: dict[str, Step] = {}
    name = entry.name
    while name in source.implied and name not in steps:
        steps[name] = Step(name, source.implied[name].through)
        name = source.implied[name].by
    first = source.selector.operators.get(name)
    # A trace, or a merged file, says that an operator is called and not by which.
    is_callee = first is not None and not first.is_root_operator
    return (Step(name, "dependency" if is_callee else "direct"), *reversed(steps.values()))


def _dtypes(
    source: Source, name: str, build: Build, context: Context
) -> tuple[tuple[str, str], ...] | None:
    if not context.runtime.keeps_dtypes_by_operator:
        return None
    found = [need for need in context.needs(build, source) if name in (need.mention, need.kernel)]
    need = min(found, key=lambda need: need.kernel != name, default=None)
    if need is None or need.opening:
        return None
    return tuple((dtype.name, reason.value) for dtype, reason in need.dtypes.items())
