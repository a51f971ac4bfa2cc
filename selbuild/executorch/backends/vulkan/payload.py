"""The nodes of a Vulkan payload. Only its graph is read, never its weights."""

import struct
from collections.abc import Iterator

from selbuild.executorch.backends.payload import Graph, weights
from selbuild.executorch.backends.vulkan import node
from selbuild.executorch.backends.vulkan.node import Node
from selbuild.formats.flatbuffer import DAMAGE, Damaged, Flatbuffer, Table

UNREADABLE = "a Vulkan payload that selbuild cannot read"

# Field numbers and union members of the backend's schema.fbs.
FIELDS = {
    "VkGraph": {"chain": 1, "values": 2, "input_ids": 3, "output_ids": 4, "constants": 5},
    "VkBytes": {"named_key": 2},
    "OperatorCall": {"name": 1, "args": 2},
    "VkValue": {"value_type": 0, "value": 1},
    "VkTensor": {
        "datatype": 0,
        "dims": 1,
        "constant_id": 2,
        "storage_type": 4,
        "memory_layout": 5,
        "staging_datatype": 6,
    },
    "ValueList": {"items": 0},
    "Int": {"int_val": 0},
    "Bool": {"bool_val": 0},
}
VALUES = (
    *("NONE", "Null", "Int", "Double", "Bool", "VkTensor", "IntList", "DoubleList", "BoolList"),
    *("ValueList", "String", "SymInt"),
)
_GRAPH, _CALL, _TENSOR = FIELDS["VkGraph"], FIELDS["OperatorCall"], FIELDS["VkTensor"]
_HEADER = struct.Struct("<4x4s2xII")
_UNSET_DTYPE, _DEFAULT = 127, 255


def read_payload(program: Flatbuffer, span: range) -> set[str]:
    """The distinct nodes of the payload at `span`. What is unknown is described, not refused."""
    try:
        graph = _Graph(program, span)
        constants = graph.root.tables(_GRAPH["constants"])
        return weights(constants, FIELDS["VkBytes"]["named_key"]).union(map(str, graph.nodes()))
    except DAMAGE:
        return {UNREADABLE}


class _Graph(Graph):
    def __init__(self, program: Flatbuffer, span: range) -> None:
        magic, offset, size = _HEADER.unpack_from(program.data, span.start)
        if magic != b"VH00":
            raise Damaged("it has an unknown header")
        start = span.start + offset
        super().__init__(program, span, range(start, start + size), b"VK00")
        self._values = list(self.root.tables(_GRAPH["values"]))

    def nodes(self) -> Iterator[Node]:
        for kind, field in ((node.INPUT, "input_ids"), (node.OUTPUT, "output_ids")):
            for index in self.root.numbers(_GRAPH[field], "I"):
                if (tensor := self._value(index, "VkTensor")) and not _is_constant(tensor):
                    yield Node(kind, (_operand(tensor), _staging_dtype(tensor)))
        for call in self.root.tables(_GRAPH["chain"]):
            name, arguments = call.string(_CALL["name"]), call.numbers(_CALL["args"], "i")
            if not (name.isascii() and name.replace(".", "_").isidentifier()):
                raise Damaged("an operator has no plain name")
            operands = tuple(text for index in arguments for text in self._operands(index))
            yield Node(name, operands, self._method(arguments) if name in node.CONVOLUTIONS else "")

    def _method(self, arguments: tuple[int, ...]) -> str:
        """The kind of a convolution, which no device and no resizing changes."""
        kinds = {0: "VkTensor", 1: "VkTensor", 6: "Bool", 8: "Int"}
        image, weight, transposed, groups = (
            self._value(arguments[place], kind) if place < len(arguments) else None
            for place, kind in kinds.items()
        )
        if not (image and weight and transposed and groups):
            return ""
        sizes = weight.numbers(_TENSOR["dims"], "I")
        if len(image.numbers(_TENSOR["dims"], "I")) != 4:
            return "1d"
        if transposed.number(FIELDS["Bool"]["bool_val"], "?"):
            return "transposed"
        if sizes[:2] == (groups.number(FIELDS["Int"]["int_val"], "q"), 1):
            return "depthwise"
        return "pointwise" if sizes[2:4] == (1, 1) else "sliding"

    def _value(self, index: int, kind: str) -> Table | None:
        """None if the value is of another kind."""
        if not 0 <= index < len(self._values):
            raise Damaged("it refers to a value that it lacks")
        member = self._values[index].number(FIELDS["VkValue"]["value_type"], "B")
        if member >= len(VALUES):
            raise Damaged("it has an unknown kind of value")
        is_kind = VALUES[member] == kind
        return self._values[index].table(FIELDS["VkValue"]["value"]) if is_kind else None

    def _operands(self, index: int) -> dict[str, None]:
        """A tensor, or the distinct tensors of a list."""
        items = self._value(index, "ValueList")
        indices = items.numbers(FIELDS["ValueList"]["items"], "i") if items else (index,)
        tensors = (self._value(item, "VkTensor") for item in indices)
        return dict.fromkeys(_operand(tensor) for tensor in tensors if tensor)


def _is_constant(tensor: Table) -> bool:
    return bool(tensor.number(_TENSOR["constant_id"], "i") >= 0)


def _operand(tensor: Table) -> str:
    dtype = _word(node.DTYPES, tensor.number(_TENSOR["datatype"], "B"))
    if _is_constant(tensor):  # The operator that uses it chooses its storage.
        return node.CONSTANT + dtype
    storage = _word(node.STORAGES, tensor.number(_TENSOR["storage_type"], "B", _DEFAULT))
    layout = _word(node.LAYOUTS, tensor.number(_TENSOR["memory_layout"], "B", _DEFAULT))
    return f"{dtype}/{storage}/{layout}"


def _staging_dtype(tensor: Table) -> str:
    code = tensor.number(_TENSOR["staging_datatype"], "B", _UNSET_DTYPE)
    return _word(
        node.DTYPES, tensor.number(_TENSOR["datatype"], "B") if code == _UNSET_DTYPE else code
    )


def _word(words: dict[int, str], code: int) -> str:
    return words.get(code, f"code {code}")
