"""The selector that makes ExecuTorch's code generator register a selection."""

from __future__ import annotations

from selbuild.model.kernel_key import DEFAULT_KEY
from selbuild.model.selector import Selector


def registered_selector(selector: Selector) -> Selector:
    """`selector`, merged and with its families written out, as the generator needs it.

    The generator registers only roots that have kernel keys, and passes over the rest silently.
    """
    operators = {
        name: operator.model_copy(update={"is_root_operator": True})
        for name, operator in selector.operators.items()
    }
    keys = {name: [DEFAULT_KEY] for name in operators} | selector.et_kernel_metadata
    return selector.model_copy(
        update={
            "operators": operators,
            "et_kernel_metadata": {}
            if selector.include_all_operators
            else dict(sorted(keys.items())),
        }
    )
