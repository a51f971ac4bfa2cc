"""What a model's operators call in turn, and what autograd adds for those that are trained."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from selbuild.diagnostics import Diagnostic, counted, note, warning
from selbuild.formats.text import StrPath
from selbuild.model.operator import Operator, base_name, entries_of, shared_operator
from selbuild.model.selection import BASE, ROOT, DependencyGraph, Implication, Source
from selbuild.model.selector import Selector
from selbuild.model.training import AddedOperator, Gradient, TrainedOperator, TrainingReport
from selbuild.model.union import merge
from selbuild.pytorch.derivatives import Derivatives, read_derivatives

# What the autograd engine calls itself, whatever the formulas are.
ENGINE_OPERATORS = (
    "aten::ones_like",  # The gradient that a pass starts from.
    *("aten::sum", "aten::sum.dim_IntList", "aten::view"),  # Undoing a broadcast.
    "aten::to.dtype",  # Undoing a promotion.
    *("aten::add.Tensor", "aten::add_.Tensor"),  # Adding up the gradients of one tensor.
    *("aten::detach", "aten::new_empty_strided", "aten::copy_", "aten::clone"),  # Storing one.
)


def add_dependencies(source: Source, graph: DependencyGraph) -> Source:
    """`source` with all that its roots reach, as operators that are not roots."""
    if source.selector.include_all_operators:
        return source

    def callees(name: str) -> list[str]:
        return sorted(set(graph.get(base_name(name), ())) - {BASE, ROOT})

    starts = [
        operator
        for name, operator in sorted(source.selector.operators.items())
        if operator.is_root_operator or name in source.implied
    ]
    trained = [operator.name for operator in starts if operator.is_used_for_training]
    markers = [BASE, ROOT] if trained else [BASE]
    reached = reach([*(operator.name for operator in starts), *markers], callees)
    for_training = reach([*trained, *markers], callees) if trained else {}
    reasons = {name: Implication(caller, "dependency") for name, caller in reached.items()}
    # A graph has base names, so any overload may be the one that is called.
    additions = (shared_operator(name, False, name in for_training, True) for name in reached)
    return with_implied(source, reasons, additions)


def with_implied(
    source: Source, reasons: Mapping[str, Implication], additions: Iterable[Operator]
) -> Source:
    """`source` with more operators. One that it already names keeps that as its reason."""
    before = source.selector
    operators = dict(before.operators)
    implied = {name: why for name, why in reasons.items() if not before.entries_for(name)}
    grown = bool(implied)
    for added in additions:
        # An overload's own entry hides its family's, so it must not say less.
        entries = (added, *before.entries_for(added.name))
        own = operators.get(added.name, added)
        grown |= added.is_family and not own.is_family
        operators[added.name] = own.model_copy(
            update={
                "is_root_operator": any(entry.is_root_operator for entry in entries),
                "is_used_for_training": any(entry.is_used_for_training for entry in entries),
                "include_all_overloads": own.include_all_overloads or added.include_all_overloads,
            }
        )
    # A trace does not say which dtypes the kernels of operators that it lacks will be given.
    keeps_dtypes = before.include_all_non_op_selectives or grown
    selector = before.model_copy(
        update={"operators": operators, "include_all_non_op_selectives": keeps_dtypes}
    )
    return replace(source, selector=selector, implied={**implied, **source.implied})


def reach(starts: list[str], callees: Callable[[str], Iterable[str]]) -> dict[str, str]:
    """Each operator that is called, with its caller on a shortest chain from `starts`."""
    callers: dict[str, str] = {}
    queue, seen = list(starts), set(starts)
    for caller in queue:  # It grows.
        for callee in callees(caller):
            callers.setdefault(callee, caller)
            if callee not in seen:
                seen.add(callee)
                queue.append(callee)
    return callers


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


def add_derivative_operators(source: Source, derivatives: Derivatives) -> Source:
    """`source` with the operators that its backward formulas name, none of them a root.

    These are marked for training too, as a backward pass can itself be differentiated, so their
    own formulas are followed in turn.
    """
    trained = dict.fromkeys(trained_operators(source.selector, derivatives))
    if not trained or source.selector.include_all_operators:
        return source

    def callees(caller: str) -> Iterator[str]:
        derivative, aten = derivatives.of(caller), derivatives.aten
        bases = sorted(derivative.operators if derivative else ())
        names = ENGINE_OPERATORS if caller == ROOT else chain(*map(aten.called_as, bases))
        return (name for name in names if name in aten and name not in trained)

    callers = reach([ROOT, *trained], callees)
    reasons = {name: Implication(caller, "derivative") for name, caller in callers.items()}
    return with_implied(source, reasons, entries_of(reasons, root=False, training=True).values())


def trained_operators(selector: Selector, derivatives: Derivatives) -> list[str]:
    """The exact names that are selected for training, sorted."""
    names = set(derivatives.aten.declarations) if selector.include_all_operators else set()
    for name, entry in selector.operators.items():
        if entry.is_used_for_training:
            names.update((entry.is_family and derivatives.aten.overloads(name)) or [name])
    return sorted(names)


def _without_added(source: Source) -> Selector:
    """A selection that was read with `derivatives` gives the same report as one that was not."""
    added = {name for name, why in source.implied.items() if why.through == "derivative"}
    operators = {n: entry for n, entry in source.selector.operators.items() if n not in added}
    return source.selector.model_copy(update={"operators": operators})


def _describe(name: str, derivatives: Derivatives) -> TrainedOperator:
    aten, derivative = derivatives.aten, derivatives.of(name)
    if name not in aten:
        return TrainedOperator(name, "outside ATen", has_wrapper=False)
    if aten.is_hand_written(name):
        return TrainedOperator(name, "hand-written", has_wrapper=False)
    gradient: Gradient = "formula" if derivative and derivative.is_implemented else "none"
    if aten.is_composite(name):
        gradient = "composite"
    described = TrainedOperator(name, gradient, aten.gets_wrapper(name))
    if derivative is None:
        return described
    calls = tuple(sorted(filter(aten.called_as, derivative.operators)))
    helpers = tuple(sorted(derivative.helpers))
    return replace(described, nodes=derivative.nodes, calls=calls, unresolved=helpers)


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


def extended(
    sources: list[Source], graph: DependencyGraph | None, derivatives: StrPath | None
) -> tuple[list[Source], Sequence[Path]]:
    formulas = None if derivatives is None else read_derivatives(derivatives)

    def extend(source: Source) -> Source:
        """A dependency may have a gradient, and a gradient dependencies, so this repeats."""
        more = add_derivative_operators(source, formulas) if formulas else source
        more = more if graph is None else add_dependencies(more, graph)
        return source if more == source else extend(more)

    found = [source if source.is_for_executorch else extend(source) for source in sources]
    return found, formulas.files if formulas else ()
