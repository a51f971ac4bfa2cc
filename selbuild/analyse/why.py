"""Which models need an operator, in which dtypes, and by what chain."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from selbuild.diagnostics import SelbuildError, error
from selbuild.inputs.context import Options, make_context
from selbuild.inputs.selection import as_selection
from selbuild.model.build import Build, Target
from selbuild.model.names import malformed_name, operator_name
from selbuild.model.operator import Operator, base_name, namespace_of
from selbuild.model.selection import Selection, Source
from selbuild.model.selector import Selector
from selbuild.runtimes import Context

if TYPE_CHECKING:
    from typing_extensions import Unpack

Route = Literal[
    "direct", "overload family", "out variant", "dependency", "derivative", "all operators"
]


@dataclass(frozen=True)
class Step:
    """One link of a chain: `operator`, and how the link before it leads here."""

    operator: str
    through: Route


@dataclass(frozen=True)
class Use:
    """One way in which some models need one operator."""

    operator: str
    # From what the models name to `operator`.
    chain: tuple[Step, ...]
    is_root: bool
    is_trained: bool
    # Each dtype with its reason. None where dtypes are not restricted by operator.
    dtypes: tuple[tuple[str, str], ...] | None
    models: tuple[str, ...] = ()


@dataclass(frozen=True)
class WhyReport:
    operator: str
    target: Target
    uses: tuple[Use, ...]
    # Where nothing needs it: selected names that may have been meant.
    near_names: tuple[str, ...]


def why(operator: str, selection: Selection | Selector, **options: Unpack[Options]) -> WhyReport:
    """The report behind `selbuild why`. A name with no overload stands for all of them.

    Raises SelbuildError if `operator` is no spelling of an operator's name.
    """
    selection = as_selection(selection)
    query = _query(operator, selection.selector)
    context = make_context(selection.sources, **options)
    build = context.plan(selection).build
    is_exact = "." in query or operator.strip().endswith(".default")
    models: defaultdict[Use, set[str]] = defaultdict(set)
    for source in selection.sources:
        for use in _uses(query, is_exact, source, build, context):
            models[replace(use, models=())].update(use.models)
    uses = [replace(use, models=tuple(sorted(names))) for use, names in models.items()]
    uses.sort(key=lambda use: (use.operator, len(use.chain), use.models, repr(use)))
    near = () if uses else context.catalog.near_names(query, selection.selector.operators)
    return WhyReport(query, build.target, tuple(uses), near)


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
        raise SelbuildError(error("bad-name", message, help=hint))
    families = set(map(base_name, selector.operators))
    return next((name for name in names if base_name(name) in families), names[0])


def _uses(
    query: str, is_exact: bool, source: Source, build: Build, context: Context
) -> Iterator[Use]:
    if source.selector.include_all_operators:
        yield Use(query, (Step(query, "all operators"),), True, True, None, (source.name,))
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
    found = [need for need in build.needs(source, context) if name in (need.mention, need.kernel)]
    need = min(found, key=lambda need: need.kernel != name, default=None)
    if need is None or need.opening:
        return None
    return tuple((dtype.name, reason.value) for dtype, reason in need.dtypes.items())
