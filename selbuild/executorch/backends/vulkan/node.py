"""One step of a Vulkan graph, and its text: `aten.mm.default(float/texture3d/W, const float)`."""

from __future__ import annotations

import re
from typing import NamedTuple

# The copies between the CPU and the GPU. Their last operand is the dtype on the CPU's side.
INPUT, OUTPUT = "input", "output"
CONVOLUTIONS = ("aten.convolution.default", "et_vk.conv_with_clamp.default")
CONSTANT = "const "
# The enums of the backend's schema.fbs, in the words that shaders' names use.
DTYPES = dict(enumerate(("bool", "uint8", "int8", "int32", "half", "float", "double", "int64")))
STORAGES = {0: "buffer", 1: "texture3d", 2: "texture2d", 255: "any"}
LAYOUTS = {
    **dict(enumerate(("W", "H", "C", "4W4C", "4H4W", "4W", "4C"))),
    8: "4C1W",
    9: "conv2d",
    255: "any",
}

_DTYPE, _STORAGE, _LAYOUT = ("|".join(words.values()) for words in (DTYPES, STORAGES, LAYOUTS))
_OPERAND = re.compile(rf"(?:{CONSTANT})?(?:{_DTYPE})|(?:{_DTYPE})/(?:{_STORAGE})/(?:{_LAYOUT})")
_NODE = re.compile(r"([\w.]+)\((.*)\)(?: (\w+))?", re.ASCII)


class Node(NamedTuple):
    kind: str
    # Its tensors, results among them: each a dtype, a storage type and a layout, or a constant.
    operands: tuple[str, ...]
    # Of a convolution, such as `depthwise`.
    method: str = ""

    def __str__(self) -> str:
        return f"{self.kind}({', '.join(self.operands)}) {self.method}".rstrip()

    @staticmethod
    def parse(text: str) -> Node | None:
        """None if it has a dtype, a storage type or a layout that is not known."""
        if not (match := _NODE.fullmatch(text)):
            return None
        operands = tuple(match[2].split(", ")) if match[2] else ()
        is_known = all(map(_OPERAND.fullmatch, operands))
        return Node(match[1], operands, match[3] or "") if is_known else None

    @property
    def dtypes(self) -> set[str]:
        return {operand.removeprefix(CONSTANT).split("/")[0] for operand in self.operands}

    @property
    def storages(self) -> set[str]:
        return {operand.split("/")[1] for operand in self.operands if "/" in operand}


def operator_of(text: str) -> str | None:
    """The name that the backend looks up for a node. None for a copy, or for what is no node."""
    match = _NODE.fullmatch(text)
    return match[1] if match and match[1] not in (INPUT, OUTPUT, "any") else None
