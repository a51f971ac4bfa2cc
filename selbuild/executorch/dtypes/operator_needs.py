"""What one operator needs of an ExecuTorch build, and the rule that says so."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace

from selbuild.executorch.dtypes.rules import Rule, asked_dtypes
from selbuild.executorch.kernels.prim_ops import PRIM_NAMESPACE
from selbuild.model.call import Call
from selbuild.model.dtype import EXECUTORCH_DTYPES, DType, in_code_order
from selbuild.model.frozen import SortedSet
from selbuild.model.kernel_key import KernelKey
from selbuild.model.names import NamedDType
from selbuild.model.need import Reason

# None for an operator that is not restricted.
Calls = tuple[Call | KernelKey, ...] | None

EVERY_DTYPE = frozenset(EXECUTORCH_DTYPES)
UNRESTRICTED = dict.fromkeys(EXECUTORCH_DTYPES, Reason.UNRESTRICTED)

_ON_TENSORS = {f"{PRIM_NAMESPACE}et_view.default", f"{PRIM_NAMESPACE}et_copy_index.tensor"}
_ITEM = "aten::_local_scalar_dense"


@dataclass(frozen=True)
class OperatorNeeds:
    """Its kernel may ask for any of `dtypes` under any of `labels`."""

    # Empty for a kernel that never asks. For an unknown operator, a guess: its own name.
    labels: SortedSet[str] = frozenset()
    # Those that it may ask under in a release or a kernel that was not seen.
    other_labels: SortedSet[str] = frozenset()
    rule: Rule = Rule()  # noqa: RUF009 - it is frozen
    # False for a custom, unknown or replaced kernel. `rule` and `dtypes` are then an estimate,
    # which counts only for labels that a trace has recorded.
    has_rule: bool = True
    # A prim operator, which no dtype reaches unless a call shows it.
    is_scalar: bool = False
    # In code order.
    dtypes: dict[NamedDType, Reason] = field(default_factory=dict)
    # Some of `dtypes` are needed only if an int argument is a float or a bool at run time.
    widened_for_scalars: bool = False

    def called(self, calls: Calls, symbolic: bool) -> OperatorNeeds:
        """The same kernel with the dtypes of `calls`. For `symbolic`, see `computes_scalars`."""
        # ExecuTorch's own tools read a key without tensors as no restriction.
        if calls is None or (self.labels and KernelKey() in calls):
            dtypes = {} if self.is_scalar else UNRESTRICTED
            return replace(self, dtypes=dtypes, widened_for_scalars=False)
        dtypes = _reasons(self.rule, calls, symbolic=symbolic)
        widened = symbolic and dtypes.keys() != _reasons(self.rule, calls, symbolic=False).keys()
        return replace(self, dtypes=dtypes, widened_for_scalars=widened)

    def by_label(self, traced: Set[str]) -> dict[str, Mapping[DType, Reason]]:
        """What the header must keep for it. Planning and judging both go by this."""
        return {
            label: self.dtypes if self.has_rule or label in traced else UNRESTRICTED
            for label in sorted(self.labels | self.other_labels)
        }

    @property
    def is_unrestricted(self) -> bool:
        return Reason.UNRESTRICTED in self.dtypes.values()


def computes_scalars(operators: Iterable[str]) -> bool:
    """A program stores the result of scalar arithmetic or `.item()` as an int, whatever it is."""
    return any(
        n == _ITEM or (n.startswith(PRIM_NAMESPACE) and n not in _ON_TENSORS) for n in operators
    )


def _reasons(
    rule: Rule, calls: tuple[Call | KernelKey, ...], *, symbolic: bool
) -> dict[DType, Reason]:
    """Each dtype that the calls may ask for, with the most direct reason."""
    asked = {pair for call in calls for pair in asked_dtypes(rule, call, symbolic=symbolic)}
    return {
        dtype: next(reason for reason in Reason if (dtype, reason) in asked)
        for dtype in in_code_order(dtype for dtype, _ in asked)
    }
