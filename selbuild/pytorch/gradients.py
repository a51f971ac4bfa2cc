"""What autograd does with each operator that is selected for training."""

from collections.abc import Iterable, Iterator

from selbuild.diagnostics import Diagnostic, counted, note, warning
from selbuild.model.selection import Source
from selbuild.model.selector import Selector
from selbuild.model.training import AddedOperator, Gradient, TrainedOperator, TrainingReport
from selbuild.model.union import merge
from selbuild.pytorch.derivatives import Derivatives
from selbuild.pytorch.training import add_derivative_operators, trained_operators


def gradients(inputs: Iterable[Source], formulas: Derivatives) -> TrainingReport:
    sources = [source for source in inputs if not source.is_for_executorch]
    given = merge(map(_without_added, sources))
    operators = tuple(_describe(name, formulas) for name in trained_operators(given, formulas))
    added: dict[str, AddedOperator] = {}
    for source in sources:
        for name, why in add_derivative_operators(source, formulas).implied.items():
            if why.through == "derivative" and not given.is_operator_selected(name):
                caller = why.by if why.by in formulas.aten else None
                added.setdefault(name, AddedOperator(name, caller))
    return TrainingReport(
        operators, tuple(added[name] for name in sorted(added)), tuple(_remarks(operators))
    )


def _without_added(source: Source) -> Selector:
    """A selection that was read with `derivatives` gives the same report as one that was not."""
    added = {name for name, why in source.implied.items() if why.through == "derivative"}
    operators = {n: entry for n, entry in source.selector.operators.items() if n not in added}
    return source.selector.model_copy(update={"operators": operators})


def _describe(name: str, derivatives: Derivatives) -> TrainedOperator:
    aten, derivative = derivatives.aten, derivatives.of(name)
    gradient: Gradient
    if name not in aten:
        gradient = "outside ATen"
    elif aten.is_hand_written(name):
        gradient, derivative = "hand-written", None
    elif aten.is_composite(name):
        gradient = "composite"
    else:
        gradient = "formula" if derivative and derivative.is_implemented else "none"
    if derivative is None:
        return TrainedOperator(name, gradient, aten.gets_wrapper(name))
    calls = tuple(sorted(filter(aten.called_as, derivative.operators)))
    helpers = tuple(sorted(derivative.helpers))
    return TrainedOperator(
        name, gradient, aten.gets_wrapper(name), derivative.nodes, calls, helpers
    )


def _remarks(operators: tuple[TrainedOperator, ...]) -> Iterator[Diagnostic]:
    if not operators:
        yield warning(
            "nothing-trained",
            "no PyTorch operator is selected for training",
            help="record a training step with selbuild.record(), or set is_used_for_training",
        )
        return
    helpers = {helper for operator in operators for helper in operator.unresolved}
    composites = sum(operator.gradient == "composite" for operator in operators)
    hidden = [counted(len(helpers), "C++ helper")] if helpers else []
    hidden += [counted(composites, "composite operator")] if composites else []
    yield note(
        "incomplete-derivatives",
        f"derivatives.yaml does not show what {', '.join(hidden)}{' and ' if hidden else ''}"
        "kernels call, so a backward pass may need more",
        help="record a training step with selbuild.record(), and pass its selector too",
    )
