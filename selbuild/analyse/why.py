"""Which models need an operator, in which dtypes, and by what chain."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from selbuild.analyse.needs import Needs, evident_target
from selbuild.catalog.operators import load_catalog
from selbuild.diagnostics import SelbuildError, error
from selbuild.inputs.selection import as_selection
from selbuild.model.build import Target
from selbuild.model.operator import Operator, base_name, namespace_of
from selbuild.model.selection import Selection, Source
from selbuild.model.selector import Selector
from selbuild.read.names import malformed_name, operator_name
from selbuild.read.text import StrPath
from selbuild.runtimes.executorch.dtypes import Reason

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


def why(
    operator: str,
    selection: Selection | Selector,
    *,
    target: Target | None = None,
    aten: StrPath | None = None,
    kernels: Iterable[StrPath] = (),
) -> WhyReport:
    """The report behind `selbuild why`. A name with no overload stands for all of them.

    Raises SelbuildError if `operator` is no spelling of an operator's name.
    """
    selection = as_selection(selection)
    query = _query(operator, selection.selector)
    target = target or evident_target(selection.sources) or "pytorch"
    needs = Needs(load_catalog(aten, kernels), target)
    is_exact = "." in query or operator.strip().endswith(".default")
    models: defaultdict[Use, set[str]] = defaultdict(set)
    for source in selection.sources:
        for use in _uses(query, is_exact, source, needs):
            models[replace(use, models=())].update(use.models)
    uses = [replace(use, models=tuple(sorted(names))) for use, names in models.items()]
    uses.sort(key=lambda use: (use.operator, len(use.chain), use.models, repr(use)))
    near = () if uses else needs.catalog.near_names(query, selection.selector.operators)
    return WhyReport(query, target, tuple(uses), near)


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


def _uses(query: str, is_exact: bool, source: Source, needs: Needs) -> Iterator[Use]:
    if source.selector.include_all_operators:
        yield Use(query, (Step(query, "all operators"),), True, True, None, (source.name,))
    for entry, names in needs.operators(source):
        if entry.name == query or not (is_exact or base_name(entry.name) != query):
            wanted = [entry.name]
        else:
            wanted = [name for name in names if query == (name if is_exact else base_name(name))]
        # Without a catalog, a family still stands for whatever overload is asked about.
        is_unlisted = entry.is_family and not needs.catalog.is_authoritative(query)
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
                # The format's default is true, and ExecuTorch's build does not look at it.
                entry.is_used_for_training and needs.target == "pytorch",
                _dtypes(source, name, needs),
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


def _dtypes(source: Source, name: str, needs: Needs) -> tuple[tuple[str, str], ...] | None:
    if needs.target == "pytorch":
        return None
    found = {exact: need for by, exact, need in needs.dtypes(source) if name in (by, exact)}
    need = found.get(name) or next(iter(found.values()), None)
    if need is None or Reason.UNRESTRICTED in need.dtypes.values():
        return None
    return tuple((dtype.name, reason.value) for dtype, reason in need.dtypes.items())
