"""Holds a binary to a policy: its budgets of bytes, and the symbols that it denies."""

from collections.abc import Iterator
from dataclasses import replace

from selbuild.analyse.findings import Budget, Result
from selbuild.analyse.policy import PolicyFile
from selbuild.analyse.size import Sizes
from selbuild.binary.footprint import Facility
from selbuild.diagnostics import counted, did_you_mean, listed, quoted, warning
from selbuild.model.finding import Answer, Finding, Unjudged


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
            yield replace(
                over(at, f"in {binary}, {name} costs", cost.own, allowed, fix), models=(name,)
            )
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
