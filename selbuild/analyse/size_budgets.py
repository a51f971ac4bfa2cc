"""Holds a binary to the byte budgets of a policy."""

from collections.abc import Iterator

from selbuild.analyse.findings import Findings
from selbuild.analyse.policy import Budget, PolicyFile
from selbuild.analyse.size import Sizes
from selbuild.diagnostics import Diagnostic, counted, did_you_mean, listed, quoted, warning
from selbuild.model.finding import Finding, Unjudged


def check_bytes(
    rules: PolicyFile, sizes: Sizes, findings: Findings, diagnostics: list[Diagnostic]
) -> Iterator[Budget]:
    """Adds to `findings` each budget that the binary breaks, and yields them all."""
    budgets, document = rules.policy.budgets, rules.document

    def over(at: tuple[str, ...], what: str, used: int, limit: int, fix: str, *models: str) -> None:
        message = f"{what} {counted(used, 'byte')}, {used - limit:,} over the budget of {limit:,}"
        place = document.locate(("budgets", *at), key=True)
        findings.add(Finding("over-budget", at[0], message, fix, models=models, locations=(place,)))

    if budgets.bytes is not None:
        if sizes.total > budgets.bytes:
            fix = "raise the budget, or see what 'selbuild size' advises"
            over(("bytes",), f"{sizes.name} takes", sizes.total, budgets.bytes, fix, *sizes.models)
        yield Budget("bytes", budgets.bytes, sizes.total)
    if budgets.bytes_per_model is not None:
        others = [
            cost.own for name, cost in sizes.models.items() if name not in budgets.model_bytes
        ]
        if not sizes.models:
            findings.extend([Unjudged("the budget for each model, since no input was given")])
        yield Budget("bytes_per_model", budgets.bytes_per_model, max(others, default=0))
    for name, limit in budgets.model_bytes.items():
        if name in sizes.models:
            yield Budget(f"model_bytes.{name}", limit, sizes.models[name].own)
            continue
        findings.extend([Unjudged("the budget for", name)])
        place = document.locate(("budgets", "model_bytes", name), key=True)
        hint = did_you_mean(name, sizes.models) or "pass that model, or take the line out"
        diagnostics.append(warning("idle-rule", f"no input is named {quoted(name)}", place, hint))
    for name, cost in sizes.models.items():
        allowed = budgets.model_bytes.get(name, budgets.bytes_per_model)
        if allowed is not None and cost.own > allowed:
            at = ("model_bytes", name) if name in budgets.model_bytes else ("bytes_per_model",)
            fix = "raise the budget, or slim the model"
            fix += f"; only it uses {listed(cost.alone)}" if cost.alone else ""
            over(at, f"in {sizes.name}, {name} costs", cost.own, allowed, fix, name)
        elif allowed is not None and (cost.lower_bound or cost.missing):
            findings.extend([Unjudged("the bytes beyond a lower bound for", name)])
