"""A kernel's formulas in a few words, for comparing releases."""

from collections.abc import Mapping
from typing import Any

from selbuild.executorch.release.calls import CHANNELS_LAST, DOMAINS, as_kernel
from selbuild.executorch.release.proof.terms import EMPTY, negation, weakened
from selbuild.model.dtype import in_code_order
from selbuild.promotion import PROMOTABLE


def traits(fact: Mapping[str, Any]) -> tuple[str, ...]:
    """What its first tensor may be, as far as that alone decides."""
    kernel = as_kernel(fact)
    arguments = kernel.arguments or ()
    first = next((i for i, text in enumerate(arguments) if text.endswith(": tensor")), None)
    if first is None:
        return ()

    # Tensors that must have one dtype refuse whatever any of them does.
    tied = {("dtype", ("argument", first))}
    for _ in kernel.needs:
        tied.update(*(need[1:] for need in kernel.needs if need[0] == "==" and tied & {*need}))

    def taken(variable: str, values: Any) -> list[Any]:
        subjects = tied if variable == "dtype" else [(variable, ("argument", first))]
        known = {value: [("in", subject, value) for subject in subjects] for value in values}
        needs = ("and", *kernel.needs)
        return [value for value in values if weakened(needs, (*known[value], negation(EMPTY)))]

    dtypes = taken("dtype", [dtype.name for dtype in in_code_order(PROMOTABLE)])
    ranks = taken("rank", DOMAINS["rank"])
    few_ranks = [f"{rank}-D" for rank in ranks if ranks[-1] != DOMAINS["rank"][-1]]
    return (*dtypes, *taken("order", [CHANNELS_LAST]), *few_ranks, f"{len(arguments)} arguments")
