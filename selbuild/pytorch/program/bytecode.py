"""What the lite interpreter needs for a model's bytecode, whichever container held it."""

import re
from collections.abc import Iterable

from selbuild.diagnostics import failure, quoted
from selbuild.formats.flatbuffer import Damaged
from selbuild.model.names import is_operator_name
from selbuild.model.operator import shared_operator
from selbuild.model.selector import Selector

MODEL = "PyTorch Mobile model"
CLASS_PREFIX = "__torch__.torch.classes."

_VERSIONS = range(4, 10)
# The allowlist is asked for a class without its namespace.
_CLASS = re.compile(rf"{re.escape(CLASS_PREFIX)}\w+\.(\w+)", re.ASCII)

_IS_FLOAT, _CAST = "aten::is_floating_point", "prim::unchecked_cast"
# Where an operator has changed, the runtime runs an upgrader in its place for older models.
# Each has the last operator version that it is used for, and the other operators that it calls.
UPGRADERS = {
    "aten::div.Scalar": (3, (_IS_FLOAT, _CAST, "aten::div.Scalar_mode")),
    "aten::div.Tensor": (3, (_IS_FLOAT, "aten::div.Tensor_mode")),
    "aten::div.out": (3, (_IS_FLOAT, "aten::div.out_mode")),
    "aten::div_.Scalar": (3, (_IS_FLOAT, _CAST, "aten::div_.Scalar_mode")),
    "aten::div_.Tensor": (3, (_IS_FLOAT, "aten::div_.Tensor_mode")),
    "aten::linspace": (7, (_CAST,)),
    "aten::linspace.out": (7, (_CAST,)),
    "aten::logspace": (8, (_CAST,)),
    "aten::logspace.out": (8, (_CAST,)),
}


def check_version(version: int, path: str) -> None:
    if version not in _VERSIONS:
        raise failure(
            "unsupported-version",
            f"this {MODEL} has bytecode version {version}; "
            f"selbuild reads {_VERSIONS[0]} to {_VERSIONS[-1]}",
            path,
            "save it again with a current PyTorch" if version < _VERSIONS[0] else "update selbuild",
        )


def lite_selector(
    operators: Iterable[tuple[str, str]], types: Iterable[str], operator_version: int
) -> Selector:
    """`operators` are names with their overloads; `types` are such as `List[__torch__.A]`."""
    names = {f"{name}.{overload}" if overload else name for name, overload in operators}
    for name in sorted(names):
        if not is_operator_name(name):
            raise Damaged(f"{quoted(name)} is not an operator name")
    for name, (last_version, calls) in UPGRADERS.items():
        if name in names and operator_version <= last_version:
            names.update(calls)
    return Selector(
        operators={name: shared_operator(name, True, False, False) for name in sorted(names)},
        custom_classes=frozenset(name for text in types for name in _CLASS.findall(text)),
        # Bytecode does not say which dtypes reach a kernel.
        include_all_non_op_selectives=True,
    )
