"""What `size` reports: the figures, held to an older binary and to policies."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from selbuild.analyse.findings import Budget, Result
from selbuild.analyse.policy import PolicyFile
from selbuild.analyse.size import Sizes
from selbuild.binary.footprint import Facility
from selbuild.diagnostics import Diagnostic, counted, did_you_mean, failure, listed, quoted, warning
from selbuild.formats.text import read_text
from selbuild.model.finding import Answer, Finding, Unjudged


class _Cost(BaseModel):
    own: int
    missing: tuple[str, ...] = ()


class _Baseline(BaseModel):
    """Those fields of `Sizes` that are compared, as the JSON report has them."""

    report: Literal["size"]
    version: Literal[1]
    parts: dict[str, int]
    operators: dict[str, _Cost]
    models: dict[str, _Cost]


def read_baseline(path: str) -> _Baseline:
    try:
        return _Baseline.model_validate_json(read_text(Path(path)))
    except ValidationError:
        message = "this is neither a binary nor a report of 'selbuild size --format json'"
        raise failure("unknown-format", message, path) from None


@dataclass(frozen=True)
class Change:
    name: str
    # None where it is not there.
    old: int | None
    new: int | None

    @property
    def growth(self) -> int:
        return (self.new or 0) - (self.old or 0)


@dataclass(frozen=True)
class Growth:
    baseline: str
    total: Change
    # Only what changed, with what grew most first.
    parts: tuple[Change, ...]
    operators: tuple[Change, ...]
    models: tuple[Change, ...]


def growth(name: str, old: Sizes | _Baseline, new: Sizes) -> Growth:
    operators = ({name: cost.own for name, cost in s.operators.items()} for s in (old, new))
    # A model's bytes in a binary that cannot run it mean nothing.
    models = ({name: c.own for name, c in s.models.items() if not c.missing} for s in (old, new))
    total = Change("total", sum(old.parts.values()), new.total)
    parts = _changes(old.parts, new.parts)
    return Growth(name, total, parts, _changes(*operators), _changes(*models))


def _changes(old: Mapping[str, int], new: Mapping[str, int]) -> tuple[Change, ...]:
    changes = (Change(name, old.get(name), new.get(name)) for name in {*old, *new})
    return tuple(sorted((c for c in changes if c.old != c.new), key=lambda c: (-c.growth, c.name)))


def check_binary(rules: PolicyFile, sizes: Sizes) -> Iterator[Result]:
    """Each rule that the binary breaks, and all the budgets."""
    yield from _denied(rules, sizes)
    budgets, document, binary = rules.policy.budgets, rules.document, sizes.binary.name

    def over(at: tuple[str, ...], what: str, used: int, limit: int, fix: str) -> Finding:
        message = f"{what} {counted(used, 'byte')}, {used - limit:,} over the budget of {limit:,}"
        place, models = document.locate(("budgets", *at), key=True), tuple(sizes.models)
        return Finding("over-budget", at[0], message, fix, models=models, locations=(place,))

    if budgets.bytes is not None:
        if sizes.total > budgets.bytes:
            fix = "raise the budget, or see what 'selbuild size' advises"
            yield over(("bytes",), f"{binary} takes", sizes.total, budgets.bytes, fix)
        yield Budget("bytes", budgets.bytes, sizes.total)
    if budgets.ram is not None:
        ram = sizes.ram
        # Pools that are larger than all its variables come from the heap.
        needs = {f"{binary} reserves": ram.total}
        needs |= {f"the pools of {name} take": pools.total for name, pools in ram.models.items()}
        what = max(needs, key=needs.__getitem__)
        if needs[what] > budgets.ram:
            fix = "raise the budget, or size the pools by selbuild_memory.h"
            yield over(("ram",), f"in RAM, {what}", needs[what], budgets.ram, fix)
        yield Unjudged("RAM that is taken as it runs, in", binary)
        yield Budget("ram", budgets.ram, needs[what])
    if budgets.bytes_per_model is not None:
        others = [
            cost.own for name, cost in sizes.models.items() if name not in budgets.model_bytes
        ]
        if not sizes.models:
            yield Unjudged("the budget for each model, since no input was given")
        yield Budget("bytes_per_model", budgets.bytes_per_model, max(others, default=0))
    for name, limit in budgets.model_bytes.items():
        if name in sizes.models:
            yield Budget(f"model_bytes.{name}", limit, sizes.models[name].own)
            continue
        yield Unjudged("the budget for", name)
        place = document.locate(("budgets", "model_bytes", name), key=True)
        hint = did_you_mean(name, sizes.models) or "pass that model, or take the line out"
        yield warning("idle-rule", f"no input is named {quoted(name)}", place, hint)
    for name, cost in sizes.models.items():
        allowed = budgets.model_bytes.get(name, budgets.bytes_per_model)
        if allowed is not None and cost.own > allowed:
            at = ("model_bytes", name) if name in budgets.model_bytes else ("bytes_per_model",)
            fix = "raise the budget, or slim the model"
            fix += f"; only it uses {listed(cost.alone)}" if cost.alone else ""
            found = over(at, f"in {binary}, {name} costs", cost.own, allowed, fix)
            yield replace(found, models=(name,))
        elif allowed is not None and (cost.lower_bound or cost.missing):
            yield Unjudged("the bytes beyond a lower bound for", name)


def _denied(rules: PolicyFile, sizes: Sizes) -> Iterator[Answer]:
    deny, footprint, name = rules.policy.deny, sizes.footprint, sizes.binary.name

    def breach(code: str, found: Facility, *at: str | int) -> Finding:
        message = f"{name} holds {found.name}, which the policy denies"
        message += f": {listed(found.reasons, 3)}" if found.calls else ""
        fix = "do without what brings it in, or change the policy"
        place = (rules.document.locate(("deny", *at)),)
        return Finding(code, found.name, message, fix, models=tuple(sizes.models), locations=place)

    for index, glob in enumerate(deny.symbols):
        yield from (breach("denied-symbol", s, "symbols", index) for s in footprint.symbols(glob))
    if "Double" in deny.dtypes and footprint.doubles.calls:
        yield breach("denied-dtype", footprint.doubles, "dtypes")
    may_be_soft = "Double" in deny.dtypes and sizes.binary.images[0].word == 4
    if (deny.symbols or may_be_soft) and not footprint.has_symbols:
        yield Unjudged("the denied functions, since symbols were stripped, in", name)


@dataclass(frozen=True)
class SizeReport:
    sizes: Sizes
    growth: Growth | None
    budgets: tuple[Budget, ...]
    # The budgets that are broken, and what the others do not cover.
    findings: tuple[Finding, ...]
    unjudged: tuple[str, ...]
    diagnostics: tuple[Diagnostic, ...]
