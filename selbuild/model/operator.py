"""Operators and their names."""

from __future__ import annotations

import re

from pydantic import Field

from selbuild.model.frozen import Frozen

_IDENTIFIER = "[A-Za-z_][A-Za-z0-9_]*"
# Overload names are looser than identifiers: TorchScript has `aten::__getitem__.1`.
NAME_PATTERN = rf"{_IDENTIFIER}(?:::{_IDENTIFIER})+(?:\.[A-Za-z0-9_]+)?"
_NAME = re.compile(NAME_PATTERN)


def is_operator_name(text: str) -> bool:
    """Whether `text` has the form `namespace::name` or `namespace::name.overload`."""
    return _NAME.fullmatch(text) is not None


def base_name(name: str) -> str:
    """`aten::add` for `aten::add.Tensor`."""
    return name.partition(".")[0]


def namespace_of(name: str) -> str:
    return name.rpartition("::")[0]


class Operator(Frozen):
    """How one operator is selected. The defaults are the selector format's."""

    name: str = Field(description="The operator's name. In a file it may only repeat the key.")
    is_root_operator: bool = Field(
        default=True, description="A model calls it directly, not only through other operators."
    )
    is_used_for_training: bool = Field(default=True, description="Its gradient is needed.")
    include_all_overloads: bool = Field(
        default=True, description="On a base name such as aten::add, selects every overload too."
    )
    debug_info: tuple[str, ...] | None = Field(default=None, description="The models that need it.")

    @property
    def is_family(self) -> bool:
        """Whether this entry stands for more names than its own."""
        return self.include_all_overloads and "." not in self.name

    @property
    def _debug_info(self) -> tuple[str, ...] | None:
        return self.debug_info

    def to_dict(self) -> dict[str, object]:
        entry: dict[str, object] = {
            "is_root_operator": self.is_root_operator,
            "is_used_for_training": self.is_used_for_training,
            "include_all_overloads": self.include_all_overloads,
        }
        if self.debug_info is not None:
            entry["debug_info"] = self.debug_info
        return entry
