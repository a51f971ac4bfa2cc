"""The operators that the gradients of trained operators call."""

from collections import deque
from collections.abc import Iterable, Iterator

from selbuild.formats.dependency_graph import ROOT
from selbuild.model.operator import Operator
from selbuild.model.selection import Implication, Source
from selbuild.model.selector import Selector
from selbuild.pytorch.dependencies import with_implied
from selbuild.pytorch.derivatives import Derivatives

# What the autograd engine calls itself, whatever the formulas are.
ENGINE_OPERATORS = (
    "aten::ones_like",  # The gradient that a pass starts from.
    *("aten::sum", "aten::sum.dim_IntList", "aten::view"),  # Undoing a broadcast.
    "aten::to.dtype",  # Undoing a promotion.
    *("aten::add.Tensor", "aten::add_.Tensor"),  # Adding up the gradients of one tensor.
    *("aten::detach", "aten::new_empty_strided", "aten::copy_", "aten::clone"),  # Storing one.
)


def add_derivative_operators(source: Source, derivatives: Derivatives) -> Source:
    """`source` with the operators that its backward formulas name, none of them a root.

    These are marked for training too, as a backward pass can itself be differentiated, so their
    own formulas are followed in turn.
    """
    queue = deque(trained_operators(source.selector, derivatives))
    if not queue or source.selector.include_all_operators:
        return source
    known = set(queue)
    reasons: dict[str, Implication] = {}

    def add(names: Iterable[str], caller: str) -> None:
        for name in names:
            if name not in known and name in derivatives.aten:
                known.add(name)
                queue.append(name)
                reasons[name] = Implication(caller, "derivative")

    add(ENGINE_OPERATORS, ROOT)
    while queue:
        caller = queue.popleft()
        add(_called_by_derivative(caller, derivatives), caller)
    additions = (
        Operator(name=name, is_root_operator=False, include_all_overloads=False) for name in reasons
    )
    return with_implied(source, reasons, additions)


def trained_operators(selector: Selector, derivatives: Derivatives) -> list[str]:
    """The exact names that are selected for training, sorted."""
    names = set(derivatives.aten.declarations) if selector.include_all_operators else set()
    for name, entry in selector.operators.items():
        if entry.is_used_for_training:
            names.update((entry.is_family and derivatives.aten.overloads(name)) or [name])
    return sorted(names)


def _called_by_derivative(name: str, derivatives: Derivatives) -> Iterator[str]:
    derivative = derivatives.of(name)
    for base in sorted(derivative.operators if derivative else ()):
        yield from derivatives.aten.called_as(base)
