"""What one operator needs of an ExecuTorch build."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from selbuild.model.dtype import DType
from selbuild.runtimes.executorch.kernel_rules import Reason


@dataclass(frozen=True)
class OperatorNeeds:
    """Its kernel may ask for any of `dtypes` under any of `labels`."""

    # Empty for a kernel that never asks. For an unknown operator, a guess: its own name.
    labels: frozenset[str]
    # In code order.
    dtypes: Mapping[DType, Reason]
    # False for a custom or unknown operator. `dtypes` is then an estimate, which the plan relies
    # on only for labels that a trace has recorded.
    has_rule: bool
    # Some of `dtypes` are needed only if an int argument is a float or a bool at run time.
    widened_for_scalars: bool = False
