"""Works out which (label, dtype) pairs an ExecuTorch build must keep.

A label is the string that a kernel gives to `ET_SWITCH_*`. There are three kinds:

- The label of a selected operator keeps what that operator may ask for.
- The label of any other known operator keeps every dtype that the selection uses. Its own kernel is
  not linked, so this costs little, and it serves a release in which another kernel borrows it.
- An unknown label keeps every dtype, unless a trace has recorded it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from selbuild.catalog.schema import qualified
from selbuild.diagnostics import Diagnostic
from selbuild.model.build import DtypeTable
from selbuild.model.call import Call
from selbuild.model.dtype import EXECUTORCH_DTYPES, DType, in_code_order
from selbuild.model.kernel_key import KernelKey
from selbuild.model.operator import base_name
from selbuild.model.selector import Selector
from selbuild.runtimes.executorch.dtype_header_reader import EVERY_DTYPE
from selbuild.runtimes.executorch.dtype_notes import widening_notes
from selbuild.runtimes.executorch.kernel_labels import EARLIER_LABELS, LABELS, LAMBDA_LABEL
from selbuild.runtimes.executorch.kernel_rules import (
    ANY_RULE,
    RULES,
    Reason,
    Rule,
    asked_dtypes,
    fitted,
)
from selbuild.runtimes.executorch.operator_needs import OperatorNeeds
from selbuild.runtimes.executorch.trace import traced_labels

if TYPE_CHECKING:
    from selbuild.runtimes.executorch.checkout import RuntimeSources

__all__ = ["DtypePlan", "OperatorNeeds", "Reason", "resolve_dtypes"]

_PRIM = "executorch_prim::"
_PRIM_TENSOR_OPERATORS = {f"{_PRIM}et_view.default", f"{_PRIM}et_copy_index.tensor"}
_ITEM = "aten::_local_scalar_dense"

Calls = tuple[Call | KernelKey, ...] | None


@dataclass(frozen=True)
class DtypePlan(DtypeTable):
    """What the header answers (`allows`), and why."""

    # Each selected operator, with a family's known overloads in place of the family.
    needs: Mapping[str, OperatorNeeds] = field(default_factory=dict)
    # The known labels that no selected operator asks under, and nothing else widens.
    spare_labels: frozenset[str] = frozenset()
    notes: tuple[Diagnostic, ...] = ()


def resolve_dtypes(selector: Selector, sources: RuntimeSources | None = None) -> DtypePlan:
    """`sources`, from the user's checkout, replaces what selbuild knows of kernel labels."""
    catalog = _Catalog(sources) if sources else _BUILT_IN
    selected = _selected_calls(selector, catalog)
    # A program stores the result of scalar arithmetic or of `.item()` as an int, whatever it is.
    symbolic = any(
        name == _ITEM or (name.startswith(_PRIM) and name not in _PRIM_TENSOR_OPERATORS)
        for name in selected
    )
    needs = {name: catalog.needs(name, calls, symbolic) for name, calls in sorted(selected.items())}
    if selector.include_all_operators:
        return DtypePlan(needs=needs)

    traced = traced_labels(selector)
    used = frozenset(dtype for need in needs.values() for dtype in need.dtypes)
    spare = _spare_labels(catalog, needs, used, traced)
    kept = defaultdict(frozenset, spare)
    for name, need in needs.items():
        for label in need.labels | catalog.possible_labels(name):
            is_open = not need.has_rule and label not in traced
            kept[label] |= EVERY_DTYPE if is_open else frozenset(need.dtypes)
    if sources is None:
        # Any kernel of another release may pass `__func__`.
        kept[LAMBDA_LABEL] |= used
    widened = _widened_labels(selector, catalog, needs)
    for label, dtypes in widened.items():
        if label in kept:
            kept[label] |= dtypes
        elif label in traced:
            # `used` stands in for the models that were not traced.
            kept[label] = dtypes | used
    widest = frozenset().union(*spare.values())
    return DtypePlan(
        labels=dict(sorted(kept.items())),
        needs=needs,
        spare_labels=frozenset(label for label in spare if kept[label] == widest),
        notes=tuple(widening_notes(needs, widened.keys() - traced, traced, kept.keys())),
    )


class _Catalog:
    """The operators whose labels are known: from the user's sources first, then built in."""

    def __init__(self, sources: RuntimeSources | None) -> None:
        self.facts = sources.kernels if sources else {}
        self.labels = LABELS | {name: facts.labels for name, facts in self.facts.items()}
        self.every_label = frozenset().union(*self.labels.values())
        self.overloads: defaultdict[str, list[str]] = defaultdict(list)
        for name in self.labels:
            self.overloads[base_name(name)].append(name)

    def needs(self, name: str, calls: Calls, symbolic: bool) -> OperatorNeeds:
        is_prim = name.startswith(_PRIM)
        has_rule = is_prim or name in LABELS
        rule = RULES.get(name, Rule()) if has_rule else ANY_RULE
        if name in self.facts:
            rule = fitted(rule, self.facts[name])
        labels = frozenset() if is_prim else self.labels.get(name, {name.removeprefix("aten::")})
        # ExecuTorch's own tools read a key without tensors as no restriction.
        if calls is None or (labels and KernelKey() in calls):
            # No dtype reaches scalar arithmetic, so it must not widen the spare labels.
            dtypes = () if is_prim else EXECUTORCH_DTYPES
            reasons = dict.fromkeys(dtypes, Reason.UNRESTRICTED)
            return OperatorNeeds(frozenset(labels), reasons, has_rule)
        reasons = _reasons(rule, calls, symbolic=symbolic)
        widened = symbolic and reasons.keys() != _reasons(rule, calls, symbolic=False).keys()
        return OperatorNeeds(frozenset(labels), reasons, has_rule, widened)

    def possible_labels(self, name: str) -> frozenset[str]:
        """Labels that the operator may ask under in a release or a kernel that was not seen."""
        own_name = name.partition("::")[2]
        if name in self.facts:
            # Its own name could be put together by a macro, which reading does not show.
            return self.every_label & {own_name}
        if name.startswith(_PRIM):
            return frozenset()
        # Overloads share code, and a custom `my::add.out` is likely to say `add.out`.
        if name in LABELS:
            return self.overload_labels(name) | EARLIER_LABELS.get(name, frozenset())
        return self.overload_labels(qualified(own_name)) | {LAMBDA_LABEL}

    def overload_labels(self, name: str) -> frozenset[str]:
        overloads = self.overloads.get(base_name(name), ())
        return frozenset().union(*(self.labels[overload] for overload in overloads))


_BUILT_IN = _Catalog(None)


def _reasons(
    rule: Rule, calls: tuple[Call | KernelKey, ...], *, symbolic: bool
) -> dict[DType, Reason]:
    """Each dtype that the calls may ask for, with the most direct reason."""
    asked = {pair for call in calls for pair in asked_dtypes(rule, call, symbolic=symbolic)}
    return {
        dtype: next(reason for reason in Reason if (dtype, reason) in asked)
        for dtype in in_code_order(dtype for dtype, _ in asked)
    }


def _selected_calls(selector: Selector, catalog: _Catalog) -> dict[str, Calls]:
    selected: dict[str, Calls] = {}
    for name in {*selector.operators, *selector.et_kernel_metadata}:
        entry, calls = selector.operators.get(name), selector.calls(name)
        members = catalog.overloads.get(name) if entry and entry.is_family else None
        for member in members or [name]:
            known = selected.get(member, ())
            selected[member] = None if calls is None or known is None else known + calls
    return selected


def _spare_labels(
    catalog: _Catalog,
    needs: Mapping[str, OperatorNeeds],
    used: frozenset[DType],
    traced: frozenset[str],
) -> dict[str, frozenset[DType]]:
    """What to keep under the known labels that no selected operator is known to ask under."""
    spare = catalog.every_label.difference(*(need.labels for need in needs.values()))
    if any(not need.has_rule and name not in catalog.labels for name, need in needs.items()):
        # An operator whose source was not seen may call any kernel, with any dtype.
        return {label: used if label in traced else EVERY_DTYPE for label in spare}
    # An unused overload shares a file with a used one, and g++ links its strings even so.
    overloads = {label for name in needs for label in catalog.overload_labels(name)}
    return {label: frozenset() if label in overloads else used for label in spare}


def _widened_labels(
    selector: Selector, catalog: _Catalog, needs: Mapping[str, OperatorNeeds]
) -> dict[str, frozenset[DType]]:
    """`kernel_metadata` by label. An operator's name there stands for its labels too."""
    widened: defaultdict[str, frozenset[DType]] = defaultdict(frozenset)
    for tag, names in selector.kernel_metadata.items():
        need = None if tag in catalog.every_label else needs.get(qualified(tag))
        for label in (need and need.labels) or [tag]:
            widened[label] |= EVERY_DTYPE.intersection(map(DType.parse, names))
    return widened
