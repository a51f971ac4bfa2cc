"""The training report."""

from collections.abc import Iterable, Iterator, Sequence

from selbuild.collect import grouped
from selbuild.diagnostics import counted
from selbuild.model.training import Gradient, TrainingReport
from selbuild.report.document import Cell, Document, Section, code

_WITHOUT_FORMULA: dict[Gradient, tuple[str, str]] = {
    "none": ("No derivative", "no gradient flows through these"),
    "composite": ("Composite", "trained through the operators that they call; select those too"),
    "hand-written": ("Hand-written", "their autograd code is in every build that has autograd"),
    "outside ATen": ("Outside ATen", "derivatives.yaml does not cover these"),
}


def training_document(report: TrainingReport) -> Document:
    wrappers = sum(operator.has_wrapper for operator in report.operators)
    headline = (
        f"{counted(len(report.operators), 'operator')} selected for training, "
        f"{wrappers:,} with an autograd wrapper; {len(report.added):,} to add"
    )
    data = {"operators": report.operators, "added": report.added}
    return Document("training", Cell(headline), data, sections=list(_sections(report)))


def _sections(report: TrainingReport) -> Iterator[Section]:
    operators = report.operators
    differentiable = (op for op in operators if op.gradient == "formula")
    rows = [[Cell(op.name, "name"), _names(op.nodes), _names(op.calls)] for op in differentiable]
    remark = "each gets a wrapper that records its backward node"
    yield Section("Differentiable", remark, ("operator", "backward node", "calls"), rows)
    for gradient, (title, remark) in _WITHOUT_FORMULA.items():
        members = (op for op in operators if op.gradient == gradient)
        rows = _grouped(("yes" if op.has_wrapper else "no", op.name) for op in members)
        yield Section(title, remark, ("wrapper", "operators"), rows)
    rows = _grouped((added.by or "(any)", added.name) for added in report.added)
    remark = "pass --derivatives to any command to select these"
    yield Section("To add", remark, ("for the gradient of", "operators"), rows)
    rows = _grouped((helper, op.name) for op in operators for helper in op.unresolved)
    remark = "C++ helpers; only a recording shows what they call"
    yield Section("Unresolved", remark, ("helper", "for the gradient of"), rows)


def _grouped(pairs: Iterable[tuple[str, str]]) -> list[list[Cell]]:
    return [[Cell(key, "name"), _names(names)] for key, names in sorted(grouped(pairs).items())]


def _names(names: Sequence[str]) -> Cell:
    return code(", ".join(names), *names)
