"""ExecuTorch programs: what they call, and what the runtime allocates. Weights are never read."""

import struct
from collections.abc import Iterator
from functools import cache

from selbuild.collect import grouped
from selbuild.diagnostics import SelbuildError, failure, quoted
from selbuild.executorch.backends import selectable
from selbuild.executorch.cortex_m.models import shape_class
from selbuild.executorch.memory import method_memory
from selbuild.formats.flatbuffer import (
    Damaged,
    Flatbuffer,
    Table,
    parse_schema,
    reporting_damage,
    stored_name,
)
from selbuild.formats.text import Buffer
from selbuild.model import features
from selbuild.model.call import ALL_ONES, DETAILS, MOST_DIMENSIONS, Argument, Call, TensorType
from selbuild.model.dtype import EXECUTORCH_DTYPES
from selbuild.model.operator import entries_of
from selbuild.model.selector import Selector

# What is read of program.fbs, bundled_program_schema.fbs and flat_tensor.fbs.
SCHEMA = parse_schema("""
    BundledProgram: 2 program bytes;
    FlatTensor: 2 named_data [NamedData];
    Program: 0 version I, 1 execution_plan [ExecutionPlan], 2 constant_buffer [Buffer],
        3 backend_delegate_data [BackendDelegateInlineData], 4 segments [DataSegment],
        5 constant_segment SubsegmentOffsets?, 7 named_data [NamedData];
    SubsegmentOffsets: 1 offsets [Q];
    NamedData: 0 key string;
    Buffer: 0 storage bytes;
    BackendDelegateInlineData: 0 data bytes;
    DataSegment: 0 offset Q, 1 size Q;
    ExecutionPlan: 0 name string, 2 values [EValue], 3 inputs [i], 5 chains [Chain],
        6 operators [Operator], 7 delegates [BackendDelegate], 8 non_const_buffer_sizes [q];
    Operator: 0 name string, 1 overload string;
    BackendDelegate: 0 id string, 1 processed BackendDelegateDataReference,
        2 compile_specs [CompileSpec];
    BackendDelegateDataReference: 0 location B, 1 index I;
    Chain: 2 instructions [Instruction];
    Instruction: 0 instr_args_type B, 1 instr_args union;
    KernelCall: 0 op_index i, 1 args [i];
    DelegateCall: 1 args [i];
    EValue: 0 val_type B, 1 val union;
    Tensor: 0 scalar_type B, 2 sizes [i], 3 dim_order [B], 8 shape_dynamism B,
        9 extra_tensor_info ExtraTensorInfo?;
    ExtraTensorInfo: 1 fully_qualified_name string, 2 location B;
    Bool: 0 bool_val ?;
    Int: 0 int_val q;
    IntList: 0 items [q];
    TensorList: 0 items [i];
    OptionalTensorList: 0 items [i];
""")
INSTRUCTIONS = ("NONE", "KernelCall", "DelegateCall", "MoveCall", "JumpFalseCall", "FreeCall")
VALUES = (
    *("NONE", "Null", "Int", "Bool", "Double", "Tensor", "String"),
    *("IntList", "DoubleList", "BoolList", "TensorList", "OptionalTensorList"),
)
_SCALARS: dict[str, Argument] = {"Null": "none", "Int": "int", "Bool": "bool", "Double": "float"}
_PROGRAM, _BUNDLE, _WEIGHTS = b"ET12", b"BP08", b"FT01"
_UNBOUND = 2
_DAMAGED_RANK = 255


def read_pte(data: Buffer, path: str) -> Selector:
    """A program, or the `.ptd` file of its weights."""
    if data[4:8] == _WEIGHTS:
        return _read_weights(data, path)
    with reporting_damage(path, "ExecuTorch program"):
        program = _open_program(data, path)
        root = program.root(SCHEMA, "Program")
        if version := root["version"]:
            raise _unsupported(path, f"schema version {version}")
        blobs, constants = _blobs(program, root), root["constant_segment"]
        asked = set() if constants and constants["offsets"] else {features.OLD_CONSTANTS}
        if not (methods := [_Method(program, plan, asked) for plan in root["execution_plan"]]):
            raise Damaged("it has no methods")
        calls = grouped(call for method in methods for call in method.calls())
        delegates = grouped((d["id"], d) for method in methods for d in method.plan["delegates"])
        nodes: dict[str, dict[str, tuple[str, ...]]] = {}
        for backend in selectable(delegates):
            places = (delegate["processed"] for delegate in delegates[backend.name])
            # One that lies where selbuild does not look is empty, and so unreadable.
            payloads = {blobs.get((at["location"], at["index"]), range(0)) for at in places}
            found = {n for span in payloads for n in backend.read_payload(program, span)}
            asked |= {n.removeprefix(features.MARK) for n in found if n.startswith(features.MARK)}
            if listed := sorted(n for n in found if not n.startswith(features.MARK)):
                nodes[backend.name] = dict.fromkeys(listed, ())
        inside = [entry["key"] for entry in root["named_data"]]
        asked.difference_update(features.keyed(features.WEIGHTS, inside))
        memory = (method_memory(m.plan, m.values, m.instructions, bool(inside)) for m in methods)
        return Selector(
            # A program that trains holds its backward pass as ordinary operators.
            operators=entries_of(calls),
            et_kernel_metadata={n: sorted({c.key_text for c in calls[n]}) for n in sorted(calls)},
            et_calls={name: tuple(sorted(set(calls[name]), key=str)) for name in sorted(calls)},
            delegates=frozenset(delegates),
            delegate_nodes=nodes,
            file_features=dict.fromkeys(sorted(asked), ()),
            memory=tuple(sorted(memory)),
        )


def _read_weights(data: Buffer, path: str) -> Selector:
    with reporting_damage(path, "weights file"):
        buffer = Flatbuffer(data, path)
        buffer.require(sum(struct.unpack_from("<QQ", data, 32)))  # The end of its last segment.
        keys = [entry["key"] for entry in buffer.root(SCHEMA, "FlatTensor")["named_data"]]
    held = [features.WEIGHTS_FILE, *features.keyed(features.FOUND, keys)]
    return Selector(file_features=dict.fromkeys(held, ()))


def _open_program(data: Buffer, path: str) -> Flatbuffer:
    buffer = Flatbuffer(data, path)
    if data[4:8] == _BUNDLE:
        span = buffer.root(SCHEMA, "BundledProgram")["program"]
        buffer = Flatbuffer(data, path, span.start, span.stop)
        buffer.require(span.start + 8)
    identifier = data[buffer.start + 4 : buffer.start + 8]
    if identifier != _PROGRAM:
        raise _unsupported(path, f"the format identifier {quoted(identifier.decode('latin-1'))}")
    return buffer


def _blobs(buffer: Flatbuffer, root: Table) -> dict[tuple[int, int], range]:
    """Where the payloads and weights lie: 0 inline and 1 in a segment, then by their index.

    A file that ends early must not pass just because its tables came first.
    """
    for constant in root["constant_buffer"]:
        buffer.require(constant["storage"].stop)
    blobs = {(0, index): blob["data"] for index, blob in enumerate(root["backend_delegate_data"])}
    if buffer.data[buffer.start + 8 : buffer.start + 10] != b"eh":
        return blobs
    program_size, segment_base = struct.unpack_from("<QQ", buffer.data, buffer.start + 16)
    buffer.require(buffer.start + program_size)
    for index, segment in enumerate(root["segments"]):
        if size := segment["size"]:
            start = buffer.start + segment_base + segment["offset"]
            buffer.require(start + size)
            blobs[1, index] = range(start, start + size)
    return blobs


def _unsupported(path: str, what: str) -> SelbuildError:
    return failure(
        "unsupported-version",
        f"this ExecuTorch file has {what}, which selbuild does not know",
        path,
        "upgrade selbuild if the file comes from a newer ExecuTorch; otherwise export it again",
    )


class _Method:
    """One execution plan. Branches and loops are jumps in its chains, so one pass sees them."""

    def __init__(self, buffer: Flatbuffer, plan: Table, asked: set[str]) -> None:
        self.buffer, self.plan, self.asked = buffer, plan, asked
        # The values that are, or that list, a tensor with no elements.
        self.empty: set[int] = set()
        self.values = [self._member(value, "val", VALUES, "value") for value in plan["values"]]
        self.instructions = [
            self._member(instruction, "instr_args", INSTRUCTIONS, "instruction")
            for chain in plan["chains"]
            for instruction in chain["instructions"]
        ]
        self._argument, self._detail = cache(self._read_argument), cache(self._read_detail)

    def calls(self) -> Iterator[tuple[str, Call]]:
        names = [stored_name(op["name"], op["overload"]) for op in self.plan["operators"]]
        method, seen = self.plan["name"], set()
        for call in (i for i in self.instructions if i.kind in ("KernelCall", "DelegateCall")):
            types = tuple(map(self._argument, values := call["args"]))
            self.buffer.spend(sum(len(type) for type in types if isinstance(type, tuple)))
            if call.kind == "KernelCall":
                if not 0 <= (index := call["op_index"]) < len(names):
                    raise Damaged(f"it calls operator {index} of {len(names)}")
                details = tuple((at, w) for at, w in enumerate(map(self._detail, values)) if w)
                shape = shape_class(names[index], map(self._numbers, values))
                seen.add((names[index], types, details, not self.empty.isdisjoint(values), shape))
        for name, types, details, is_empty, shape in seen:
            yield name, Call(types, details, is_empty, method, shape)
        # Listed and never called: still registered, as ExecuTorch's own reader has it.
        yield from ((name, Call(())) for name in set(names).difference(call[0] for call in seen))

    def _member(self, owner: Table, union: str, members: tuple[str, ...], what: str) -> Table:
        if not 0 < (code := owner[f"{union}_type"]) < len(members):
            raise _unsupported(self.buffer.path, f"{what} kind {code}")
        if members[code] == "Null":  # It need not have a table of its own.
            owner.kind = "Null"
            return owner
        return owner.member(union, members[code])

    def _read_argument(self, index: int) -> Argument:
        value = self._value(index)
        if value.kind in ("TensorList", "OptionalTensorList"):
            members = (self._value(item) for item in value["items"] if item != -1)
            return tuple({self._tensor(m, index): None for m in members if m.kind == "Tensor"})
        is_tensor = value.kind == "Tensor"
        return self._tensor(value, index) if is_tensor else _SCALARS.get(value.kind, "other")

    def _read_detail(self, index: int) -> str | None:
        """An integer that the program computes is stored as 0, so only a negative one is sure."""
        if (value := self.values[index]).kind == "Bool":
            return "true" if value["bool_val"] else "false"
        numbers = self._numbers(index)
        if value.kind == "Tensor":
            return ALL_ONES if {*numbers} == {1} else None
        kind = "int" if value.kind == "Int" else "single" if len(numbers) == 1 else "list"
        word = f"-{kind}" if min(numbers, default=0) < 0 else kind
        return word if word in DETAILS else None

    def _numbers(self, index: int) -> tuple[int, ...]:
        """An integer, a list of them, or the sizes of a tensor that cannot be resized."""
        value = self._value(index)
        if value.kind == "Tensor" and not value["shape_dynamism"]:
            return tuple(value["sizes"])
        items = map(self._value, value["items"]) if value.kind == "IntList" else [value]
        return tuple(item["int_val"] for item in items if item.kind == "Int")

    def _value(self, index: int) -> Table:
        if not 0 <= index < len(self.values):
            raise Damaged(f"it refers to value {index} of {len(self.values)}")
        return self.values[index]

    def _tensor(self, tensor: Table, index: int) -> TensorType:
        if (code := tensor["scalar_type"]) >= len(EXECUTORCH_DTYPES):
            raise _unsupported(self.buffer.path, f"dtype code {code}")
        if len(dim_order := tensor["dim_order"]) > _DAMAGED_RANK:
            raise Damaged(f"it has a tensor of {len(dim_order):,} dimensions")
        if len(dim_order) > MOST_DIMENSIONS:
            self.asked.add(f"a tensor of {len(dim_order)} dimensions")
        if 0 in tensor["sizes"]:
            self.empty.add(index)
        if tensor["shape_dynamism"] == _UNBOUND:
            self.asked.add(features.UNBOUNDED)
        if (extra := tensor["extra_tensor_info"]) and extra["location"]:
            self.asked.update(features.keyed(features.WEIGHTS, [extra["fully_qualified_name"]]))
        return TensorType(EXECUTORCH_DTYPES[code], dim_order)
