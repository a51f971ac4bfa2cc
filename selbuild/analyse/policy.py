"""Holds some models to a policy. It judges what their build would keep, promoted dtypes too."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import translate
from functools import cache

from selbuild.analyse.findings import Findings, Problem, dtype_names
from selbuild.analyse.needs import REASONS, Needs
from selbuild.diagnostics import Location, counted, listed
from selbuild.model.dtype import DType
from selbuild.model.operator import base_name
from selbuild.model.policy import Policy
from selbuild.model.selection import Source
from selbuild.runtimes.executorch.dtypes import Reason
from selbuild.runtimes.pytorch.plan import needs_every_dtype

_RESTRICT = "pass each model's .pte file or traced selector instead"


@dataclass(frozen=True)
class Budget:
    # Its key in the policy.
    name: str
    limit: int
    # None where an input leaves the number open.
    used: int | None


def check_policy(
    policy: Policy,
    budget_places: Mapping[str, Location],
    sources: Sequence[Source],
    needs: Needs,
    findings: Findings,
) -> tuple[Budget, ...]:
    """Adds to `findings` each rule that is broken, and returns how the budgets stand."""
    if policy.deny.operators:
        _deny_operators(policy.deny.operators, sources, needs, findings)
    if policy.deny.dtypes:
        _deny_dtypes({DType[name] for name in policy.deny.dtypes}, sources, needs, findings)
    return tuple(
        _budget(name, limit, budget_places[name], sources, needs, findings)
        for name, limit in policy.budgets
        if limit is not None
    )


def _deny_operators(
    patterns: tuple[str, ...], sources: Sequence[Source], needs: Needs, findings: Findings
) -> None:
    rules = {pattern: re.compile(translate(pattern)) for pattern in patterns}
    fix = "export the model without it, or change the policy"

    @cache
    def denied(name: str, is_family: bool, names: tuple[str, ...]) -> Problem | None:
        for pattern, rule in rules.items():
            by = "" if pattern == name else f" by '{pattern}'"
            if rule.match(name) or rule.match(base_name(name)):
                return Problem("error", "denied-operator", name, f"{name} is denied{by}", fix)
            brought = [other for other in names if rule.match(other)]
            # The catalog may not know all of a family's overloads.
            if brought or (is_family and rule.match(f"{name}.{pattern.partition('.')[2]}")):
                message = f"{name} brings in {listed(brought) or 'overloads'}, denied{by}"
                hint = "name the overloads that the model calls, or change the policy"
                return Problem("error", "denied-operator", name, message, hint)
        return None

    for source in sources:
        if source.selector.include_all_operators:
            flag, hint = "include_all_operators", "list the operators that this model calls"
            message = f"{flag} brings in the denied operators"
            findings.add(Problem("error", "denied-operator", flag, message, hint), source)
        for entry, names in needs.operators(source):
            if problem := denied(entry.name, entry.is_family, names):
                findings.add(problem, source)


def _deny_dtypes(
    denied: set[DType], sources: Sequence[Source], needs: Needs, findings: Findings
) -> None:
    names = listed(dtype_names(denied))
    for source in sources:
        if _is_open(source, needs):
            message = f"these inputs keep every dtype, and so {names}"
            subject = "include_all_non_op_selectives"
            findings.add(Problem("error", "denied-dtype", subject, message, _RESTRICT), source)
            continue
        for mention, name, dtype, reason in _variants(source, needs):
            if dtype not in denied:
                continue
            message = f"{name} needs {dtype.name}{REASONS[reason]}, which is denied"
            fix = "export the model in other dtypes, or change the policy"
            if reason is Reason.UNRESTRICTED:
                name, message, fix = (
                    mention,
                    f"{mention} keeps every dtype, and so {names}",
                    _RESTRICT,
                )
            findings.add(Problem("error", "denied-dtype", name, message, fix), source, mention)


def _is_open(source: Source, needs: Needs) -> bool:
    """Whether `source` leaves the dtypes of kernels open that cannot even be listed."""
    if needs.target == "pytorch":
        return needs_every_dtype(source.selector)
    return source.selector.include_all_operators


def _variants(source: Source, needs: Needs) -> Iterator[tuple[str, str, DType, Reason]]:
    """The name in `source`, the operator or kernel tag, a dtype, and why it is needed."""
    if needs.target == "executorch":
        for written, name, need in needs.dtypes(source):
            for dtype, reason in need.dtypes.items():
                yield written, name, dtype, reason
    for tag, dtypes in source.selector.kernel_metadata.items():
        for dtype_name in dtypes:
            yield tag, tag, DType[dtype_name], Reason.TENSOR


def _budget(
    name: str,
    limit: int,
    place: Location,
    sources: Sequence[Source],
    needs: Needs,
    findings: Findings,
) -> Budget:
    noun = name.replace("_", " ").removesuffix("s")
    users: defaultdict[Hashable, set[str]] = defaultdict(set)
    unbounded = []
    for source in sources:
        if source.selector.include_all_operators or (
            name != "operators" and _is_open(source, needs)
        ):
            unbounded.append(source)
        for mention, item in _counted(name, source, needs):
            users[item].update(source.models_of(mention))
    for source in unbounded:
        message = f"these inputs keep every {noun}, and the budget is {limit:,}"
        findings.add(Problem("error", "over-budget", name, message, _RESTRICT), source)
    if len(users) > limit:
        alone = Counter(min(models) for models in users.values() if len(models) == 1)
        ranked = sorted(alone, key=lambda model: (-alone[model], model))
        message = (
            f"{counted(len(users), noun)}, {len(users) - limit:,} over the budget of {limit:,}"
        )
        fix = "raise the budget, or slim the models"
        if ranked:
            fix += f"; alone, {listed(f'{model} adds {alone[model]:,}' for model in ranked)}"
        models = ranked or set().union(*users.values())
        findings.add_at(Problem("error", "over-budget", name, message, fix), place, models)
    return Budget(name, limit, None if unbounded else len(users))


def _counted(budget: str, source: Source, needs: Needs) -> Iterator[tuple[str, Hashable]]:
    """Each thing that `budget` counts, after the name in `source` that brings it in."""
    if budget == "operators":
        return ((entry.name, name) for entry, names in needs.operators(source) for name in names)
    # A trace's `add.out` is the variant that a program's `aten::add.out` has too.
    return (
        (mention, (name.removeprefix("aten::"), dtype))
        for mention, name, dtype, _ in _variants(source, needs)
    )
