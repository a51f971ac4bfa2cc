"""The questions about one selection: `inspect`, `why`, `ops` and `training`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from selbuild.analyse import summary, supported
from selbuild.analyse.why import WhyReport, who_needs
from selbuild.api.context import Options, make_context
from selbuild.catalog.overloads import unknown_operators
from selbuild.formats.text import StrPath
from selbuild.inputs.selection import as_selection
from selbuild.model.frozen import as_list
from selbuild.model.selection import Selection
from selbuild.model.selector import Selector

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from selbuild.model.training import TrainingReport


def summarize(
    selection: Selection | Selector,
    *,
    match: Iterable[str] = (),
    models: Iterable[str] = (),
    **options: Unpack[Options],
) -> summary.Summary:
    """The values behind `selbuild inspect`.

    `match` keeps the operators and kernels whose names fit one of its globs or contain one of its
    words, and `models` what the models of such names use. Raises SelbuildError if no model fits.
    """
    selection = as_selection(selection)
    context = make_context(selection.sources, **options)
    return summary.summarize(selection, context, tuple(as_list(match)), tuple(as_list(models)))


def why(operator: str, selection: Selection | Selector, **options: Unpack[Options]) -> WhyReport:
    """The report behind `selbuild why`. A name with no overload stands for all of them.

    `operator` may also be a dtype, a backend, a kernel library, a kind of delegated node or a part
    of a backend. Raises SelbuildError if it is no spelling of any.
    """
    selection = as_selection(selection)
    return who_needs(operator, selection, make_context(selection.sources, **options))


def supported_operators(
    selection: Selection | Selector, **options: Unpack[Options]
) -> supported.SupportedOperators:
    """What a model may call in the build that `emit` makes of `selection`.

    `aten` and `kernels` give the signatures. Raises SelbuildError.
    """
    selection = as_selection(selection)
    context = make_context(selection.sources, **options)
    plan = context.plan(selection)
    warnings = (found for found in plan.diagnostics if found.severity == "warning")
    diagnostics = (*unknown_operators(selection, context.catalog), *warnings)
    return replace(supported.supported_by(plan.build, context), diagnostics=diagnostics)


def training_report(
    selection: Selection | Selector, derivatives: StrPath = "installed"
) -> TrainingReport:
    """The autograd wrappers, backward nodes and further operators that training needs.

    `derivatives` is a `derivatives.yaml`, or `installed` for an installed torchgen's. ExecuTorch
    inputs are left out. Raises SelbuildError if the file cannot be read.
    """
    from selbuild.pytorch.derivatives import read_derivatives
    from selbuild.pytorch.training import gradients

    return gradients(as_selection(selection).sources, read_derivatives(derivatives))
