"""One node of a delegated graph, and its spelling in selectors, locks and reports."""

from __future__ import annotations

import re
from typing import NamedTuple

CONSTANT = "const "
_SPELLING = re.compile(r"(\w+)\((.+)\) -> (.+)")


class Node(NamedTuple):
    """Such as `Conv2d(fp32, const fp32) -> fp32`. A datatype's name implies its quantization."""

    kind: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.kind}({', '.join(self.inputs)}) -> {', '.join(self.outputs)}"

    @staticmethod
    def parse(text: str) -> Node | None:
        """None for text that stands for something unknown, such as an unreadable payload."""
        if not (match := _SPELLING.fullmatch(text)):
            return None
        return Node(match[1], tuple(match[2].split(", ")), tuple(match[3].split(", ")))

    @property
    def sources(self) -> tuple[str, ...]:
        """The datatypes of the inputs, constant or not."""
        return tuple(value.removeprefix(CONSTANT) for value in self.inputs)

    @property
    def datatypes(self) -> frozenset[str]:
        return frozenset(self.sources + self.outputs)

    def retyped(self, old: str, new: str) -> Node:
        def retype(values: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(value.replace(old, new) for value in values)

        return Node(self.kind, retype(self.inputs), retype(self.outputs))
