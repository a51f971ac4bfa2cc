"""Model-info files: a model's root operators and, if it was traced, all that it ran."""

from __future__ import annotations

from typing import Any

from selbuild.model.selector import Selector
from selbuild.read.document import Document
from selbuild.read.names import read_operator_name
from selbuild.read.selector import read_non_operator_fields, require_few_operators, shared_operator

OWN_KEYS = frozenset({"root_operators", "traced_operators", "train", "model"})
_KEYS = OWN_KEYS | {"kernel_metadata", "custom_classes", "build_features"}


def read_model_info(document: Document) -> Selector:
    data = document.mapping(document.data, (), _KEYS)
    roots = _names(document, data, "root_operators")
    traced = _names(document, data, "traced_operators")
    training = document.flag(data, "train", (), False)
    fields = read_non_operator_fields(document, data)
    document.raise_problems()
    require_few_operators(roots | traced, document.path)
    # With no trace, nothing says which overloads and dtypes the roots end up in.
    untraced = not traced
    return Selector(
        operators={
            name: shared_operator(name, name in roots, training, untraced)
            for name in sorted(roots | traced)
        },
        include_all_non_op_selectives=untraced or not fields["kernel_metadata"],
        **fields,
    )


def _names(document: Document, data: dict[str, Any], section: str) -> set[str]:
    value = data.get(section)
    if isinstance(value, dict):  # Each name with the number of models that use it.
        names = [read_operator_name(document, name, (section, name), key=True) for name in value]
    else:
        names = [
            read_operator_name(document, *item) for item in document.strings(value, (section,))
        ]
    return set(filter(None, names))
