"""Model-info files: a model's root operators and, if it was traced, all that it ran."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StrictBool

from selbuild.formats import limits
from selbuild.formats.document import Document
from selbuild.model.frozen import Frozen, Listed, Mapped
from selbuild.model.names import DtypeName, Name, OperatorName
from selbuild.model.operator import shared_operator
from selbuild.model.selector import Selector

OWN_KEYS = frozenset({"root_operators", "traced_operators", "train", "model"})

# A mapping gives each name with the number of models that use it.
_Names = Annotated[
    Listed[frozenset[OperatorName]], BeforeValidator(lambda v: list(v) if type(v) is dict else v)
]


class _ModelInfo(Frozen):
    model: Any = None
    root_operators: _Names = frozenset()
    traced_operators: _Names = frozenset()
    train: StrictBool = False
    kernel_metadata: Mapped[dict[str, Listed[list[DtypeName]]]] = Field(default_factory=dict)
    custom_classes: Listed[frozenset[Name]] = frozenset()
    build_features: Listed[frozenset[Name]] = frozenset()


def read_model_info(document: Document) -> Selector:
    info = document.validated(_ModelInfo, document.data)
    names = info.root_operators | info.traced_operators
    limits.require(len(names), limits.OPERATORS, "operators", document.path)
    # With no trace, nothing says which overloads and dtypes the roots end up in.
    untraced = not info.traced_operators
    return Selector(
        operators={
            name: shared_operator(name, name in info.root_operators, info.train, untraced)
            for name in sorted(names)
        },
        include_all_non_op_selectives=untraced or not info.kernel_metadata,
        kernel_metadata=info.kernel_metadata,
        custom_classes=info.custom_classes,
        build_features=info.build_features,
    )
