"""What a runtime holds, as its generated files decide it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from selbuild.model.dtype import DType
from selbuild.model.selector import Selector

Target = Literal["pytorch", "executorch"]

RUNTIME_NAMES: Mapping[Target, str] = {"pytorch": "PyTorch", "executorch": "ExecuTorch"}

# The files in an emitted directory, under the names that the runtimes' builds look for.
SELECTOR_PATH = "selected_operators.yaml"
MOBILE_OPS_PATH = "selected_mobile_ops.h"
OP_VARIANTS_PATH = "selected_op_variants.h"
PRIM_OPS_PATH = "selected_prim_ops.h"
MAX_KERNEL_NUM_PATH = "executorch/runtime/kernel/selected_max_kernel_num.h"


@dataclass(frozen=True)
class DtypeTable:
    """A header's `should_include_kernel_dtype`, by PyTorch kernel tag or ExecuTorch label."""

    labels: Mapping[str, frozenset[DType]] = field(default_factory=dict)
    # The answer for a label that is not listed.
    keeps_others: bool = True
    # The labels that the header says an operator asks under.
    asked_under: Mapping[str, frozenset[str]] = field(default_factory=dict)

    def allows(self, label: str, dtype: DType) -> bool:
        """What the header answers."""
        return dtype in self.labels[label] if label in self.labels else self.keeps_others

    def labels_of(self, operator: str) -> frozenset[str]:
        return self.asked_under.get(operator, frozenset())

    @property
    def keeps_everything(self) -> bool:
        return self.keeps_others and not self.labels


@dataclass(frozen=True)
class Build:
    """Each list is a header's, and is None where the header keeps everything."""

    # As the user wrote it.
    path: str
    target: Target
    # What the runtime's code generator reads.
    selector: Selector
    dtypes: DtypeTable
    operators: frozenset[str] | None = None
    custom_classes: frozenset[str] | None = None
    build_features: frozenset[str] | None = None
    prim_macros: frozenset[str] | None = None
    registry_size: int | None = None

    def has_class(self, name: str) -> bool:
        # The runtime checks a class by its bare name.
        return self.custom_classes is None or name.split(".")[-1] in self.custom_classes

    def has_feature(self, name: str) -> bool:
        return self.build_features is None or name in self.build_features
