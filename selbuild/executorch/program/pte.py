"""ExecuTorch programs, plain or bundled. Only the instruction tables are read, never weights."""

import struct
from collections import defaultdict
from functools import lru_cache

from selbuild.diagnostics import SelbuildError, failure, quoted
from selbuild.executorch.backends import selectable
from selbuild.executorch.cmsis_nn.shapes import shape_class
from selbuild.formats.flatbuffer import Damaged, Flatbuffer, Table, reporting_damage
from selbuild.formats.text import Buffer
from selbuild.model import features
from selbuild.model.call import Argument, Call
from selbuild.model.dtype import EXECUTORCH_DTYPES
from selbuild.model.kernel_key import MOST_DIMENSIONS, TensorType
from selbuild.model.names import is_operator_name
from selbuild.model.operator import shared_operator
from selbuild.model.selector import Selector

# Field numbers and union members of program.fbs and bundled_program_schema.fbs.
FIELDS = {
    "BundledProgram": {"program": 2},
    "Program": {
        "version": 0,
        "execution_plan": 1,
        "constant_buffer": 2,
        "backend_delegate_data": 3,
        "segments": 4,
        "constant_segment": 5,
        "named_data": 7,
    },
    "SubsegmentOffsets": {"offsets": 1},
    "NamedData": {"key": 0},
    "ExtraTensorInfo": {"fully_qualified_name": 1, "location": 2},
    "Buffer": {"storage": 0},
    "BackendDelegateInlineData": {"data": 0},
    "DataSegment": {"offset": 0, "size": 1},
    "ExecutionPlan": {
        "name": 0,
        "values": 2,
        "chains": 5,
        "operators": 6,
        "delegates": 7,
        "inputs": 3,
        "non_const_buffer_sizes": 8,
    },
    "Operator": {"name": 0, "overload": 1},
    "BackendDelegate": {"id": 0, "processed": 1, "compile_specs": 2},
    "BackendDelegateDataReference": {"location": 0, "index": 1},
    "Chain": {"instructions": 2},
    "Instruction": {"instr_args_type": 0, "instr_args": 1},
    "KernelCall": {"op_index": 0, "args": 1},
    "EValue": {"val_type": 0, "val": 1},
    "DelegateCall": {"args": 1},
    "Tensor": {
        "scalar_type": 0,
        "sizes": 2,
        "dim_order": 3,
        "shape_dynamism": 8,
        "extra_tensor_info": 9,
    },
    "Bool": {"bool_val": 0},
    "Int": {"int_val": 0},
    "IntList": {"items": 0},
    "TensorList": {"items": 0},
    "OptionalTensorList": {"items": 0},
}
INSTRUCTIONS = ("NONE", "KernelCall", "DelegateCall", "MoveCall", "JumpFalseCall", "FreeCall")
LOCATIONS = ("INLINE", "SEGMENT")
VALUES = (
    *("NONE", "Null", "Int", "Bool", "Double", "Tensor", "String"),
    *("IntList", "DoubleList", "BoolList", "TensorList", "OptionalTensorList"),
)
_SCALARS: dict[str, Argument] = {"Null": "none", "Int": "int", "Bool": "bool", "Double": "float"}
_PROGRAM, _BUNDLE, _WEIGHTS = b"ET12", b"BP08", b"FT01"
_UNBOUND = 2
_DAMAGED_RANK = 255


def read_pte(data: Buffer, path: str) -> Selector:
    if data[4:8] == _WEIGHTS:
        return _read_weights(data, path)
    with reporting_damage(path, "ExecuTorch program"):
        program = open_program(data, path)
        blobs = _blobs(program)
        calls: defaultdict[str, set[Call]] = defaultdict(set)
        delegates: defaultdict[str, list[Table]] = defaultdict(list)
        plans = list(program.root.tables(FIELDS["Program"]["execution_plan"]))
        if not plans:
            raise Damaged("it has no methods")
        asked = set() if _has_constant_segment(program.root) else {features.OLD_CONSTANTS}
        for plan in plans:
            _Method(program, plan, asked).collect(calls)
            for delegate in plan.tables(FIELDS["ExecutionPlan"]["delegates"]):
                delegates[delegate.string(FIELDS["BackendDelegate"]["id"])].append(delegate)
        nodes: dict[str, dict[str, tuple[str, ...]]] = {}
        for backend in selectable(delegates):
            payloads = {_payload(delegate, blobs) for delegate in delegates[backend.name]}
            found = {n for span in payloads for n in backend.read_payload(program, span)}
            asked |= {n.removeprefix(features.MARK) for n in found if n.startswith(features.MARK)}
            if listed := sorted(n for n in found if not n.startswith(features.MARK)):
                nodes[backend.name] = dict.fromkeys(listed, ())
        inside = program.root.tables(FIELDS["Program"]["named_data"])
        keys = (entry.string(FIELDS["NamedData"]["key"]) for entry in inside)
        asked.difference_update(features.keyed(features.WEIGHTS, keys))
    names = sorted(calls)
    return Selector(
        # Exact roots. A program that trains holds its backward pass as ordinary operators.
        operators={name: shared_operator(name, True, False, False) for name in names},
        et_kernel_metadata={name: sorted({c.key_text for c in calls[name]}) for name in names},
        et_calls={name: tuple(sorted(calls[name], key=str)) for name in names},
        delegates=frozenset(delegates),
        delegate_nodes=nodes,
        file_features=dict.fromkeys(sorted(asked), ()),
    )


def _read_weights(data: Buffer, path: str) -> Selector:
    """A `.ptd` file, by the field numbers of flat_tensor.fbs."""
    with reporting_damage(path, "weights file"):
        buffer = Flatbuffer(data, path)
        buffer.require(sum(struct.unpack_from("<QQ", data, 32)))  # The end of its last segment.
        keys = [entry.string(0) for entry in buffer.root.tables(2)]
    held = [features.WEIGHTS_FILE, *features.keyed(features.FOUND, keys)]
    return Selector(file_features=dict.fromkeys(held, ()))


def _has_constant_segment(root: Table) -> bool:
    field, offsets = FIELDS["Program"]["constant_segment"], FIELDS["SubsegmentOffsets"]["offsets"]
    return bool(root.number(field, "I") and root.table(field).span(offsets, 8))


def open_program(data: Buffer, path: str) -> Flatbuffer:
    buffer = Flatbuffer(data, path)
    if data[4:8] == _BUNDLE:
        span = buffer.root.span(FIELDS["BundledProgram"]["program"])
        buffer = Flatbuffer(data, path, span.start, span.stop)
        buffer.require(span.start + 8)
    identifier = data[buffer.start + 4 : buffer.start + 8]
    if identifier != _PROGRAM:
        raise _unsupported(path, f"the format identifier {quoted(identifier.decode('latin-1'))}")
    if version := buffer.root.number(FIELDS["Program"]["version"], "I"):
        raise _unsupported(path, f"schema version {version}")
    return buffer


def _blobs(buffer: Flatbuffer) -> dict[str, list[range]]:
    """Where the payloads and weights lie, by each of `LOCATIONS`.

    A file that ends early must not pass just because its tables came first.
    """
    root, fields = buffer.root, FIELDS["Program"]
    for constant in root.tables(fields["constant_buffer"]):
        constant.span(FIELDS["Buffer"]["storage"])
    inline = root.tables(fields["backend_delegate_data"])
    data = FIELDS["BackendDelegateInlineData"]["data"]
    blobs = {"INLINE": [blob.span(data) for blob in inline], "SEGMENT": []}
    if buffer.data[buffer.start + 8 : buffer.start + 10] != b"eh":
        return blobs
    program_size, segment_base = struct.unpack_from("<QQ", buffer.data, buffer.start + 16)
    buffer.require(buffer.start + program_size)
    for segment in root.tables(fields["segments"]):
        start = buffer.start + segment_base + segment.number(FIELDS["DataSegment"]["offset"], "Q")
        if size := segment.number(FIELDS["DataSegment"]["size"], "Q"):
            buffer.require(start + size)
        blobs["SEGMENT"].append(range(start, start + size) if size else range(0))
    return blobs


def _payload(delegate: Table, blobs: dict[str, list[range]]) -> range:
    """Empty, and so unreadable, if it lies where selbuild does not look."""
    reference = delegate.table(FIELDS["BackendDelegate"]["processed"])
    fields = FIELDS["BackendDelegateDataReference"]
    location = reference.number(fields["location"], "B")
    index = reference.number(fields["index"], "I")
    spans = blobs[LOCATIONS[location]] if location < len(LOCATIONS) else []
    return spans[index] if index < len(spans) else range(0)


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
        self.flags: dict[int, bool] = {}
        self.values = plan.span(FIELDS["ExecutionPlan"]["values"], 4)
        self.arguments: dict[int, Argument] = {}

    def collect(self, calls: defaultdict[str, set[Call]]) -> None:
        fields = FIELDS["ExecutionPlan"]
        method = self.plan.string(fields["name"])
        names = [_operator_name(operator) for operator in self.plan.tables(fields["operators"])]
        seen: set[tuple[str, tuple[Argument, ...], tuple[bool, ...], bool, str]] = set()
        for chain in self.plan.tables(fields["chains"]):
            for instruction in chain.tables(FIELDS["Chain"]["instructions"]):
                code = instruction.number(FIELDS["Instruction"]["instr_args_type"], "B")
                kind = self._member(INSTRUCTIONS, code, "instruction kind")
                if kind in ("KernelCall", "DelegateCall"):
                    call = instruction.table(FIELDS["Instruction"]["instr_args"])
                    values = call.numbers(FIELDS[kind]["args"], "i")
                    types = tuple(map(self._argument, values))
                    if kind == "KernelCall":
                        index = call.number(FIELDS[kind]["op_index"], "i")
                        if not 0 <= index < len(names):
                            raise Damaged(f"it calls operator {index} of {len(names)}")
                        flags = tuple(self.flags[value] for value in values if value in self.flags)
                        shape = shape_class(names[index], map(self._numbers, values))
                        is_empty = not self.empty.isdisjoint(values)
                        seen.add((names[index], types, flags, is_empty, shape))
        for name, types, flags, empty, shape in seen:
            calls[name].add(
                Call(
                    arguments=types, flags=flags, has_empty_tensor=empty, method=method, shape=shape
                )
            )
        for name in names:
            # Listed and never called: still registered, as ExecuTorch's own reader has it.
            calls[name] = calls[name] or {Call(arguments=())}

    def _member(self, members: tuple[str, ...], code: int, what: str) -> str:
        if not 0 < code < len(members):
            raise _unsupported(self.buffer.path, f"{what} {code}")
        return members[code]

    def _argument(self, index: int) -> Argument:
        if index not in self.arguments:
            kind, value = self._value(index)
            if kind == "Tensor":
                self.arguments[index] = self._tensor(value, index)
            elif kind in ("TensorList", "OptionalTensorList"):
                items = value.table(FIELDS["EValue"]["val"]).numbers(FIELDS[kind]["items"], "i")
                members = (self._value(item) for item in items if item != -1)
                tensors = (self._tensor(item, index) for kind, item in members if kind == "Tensor")
                self.arguments[index] = tuple(dict.fromkeys(tensors))
            else:
                self.arguments[index] = _SCALARS.get(kind, "other")
            if kind == "Bool":
                flag = value.table(FIELDS["EValue"]["val"]).number(FIELDS[kind]["bool_val"], "?")
                self.flags[index] = bool(flag)
        argument = self.arguments[index]
        self.buffer.spend(len(argument) if isinstance(argument, tuple) else 0)
        return argument

    def _numbers(self, index: int) -> tuple[int, ...]:
        """An integer, a list of them, or the sizes of a tensor that cannot be resized."""
        kind, value = self._value(index)
        if kind not in ("Int", "IntList", "Tensor"):
            return ()
        body = value.table(FIELDS["EValue"]["val"])
        if kind == "Int":
            return (body.number(FIELDS[kind]["int_val"], "q"),)
        if kind == "IntList":
            items = (self._value(item) for item in body.numbers(FIELDS[kind]["items"], "q"))
            bodies = (item.table(FIELDS["EValue"]["val"]) for of, item in items if of == "Int")
            return tuple(item.number(FIELDS["Int"]["int_val"], "q") for item in bodies)
        is_fixed = not body.number(FIELDS[kind]["shape_dynamism"], "B")
        return body.numbers(FIELDS[kind]["sizes"], "i") if is_fixed else ()

    def _value(self, index: int) -> tuple[str, Table]:
        if not 0 <= index < len(self.values):
            raise Damaged(f"it refers to value {index} of {len(self.values)}")
        value = self.buffer.table_at(self.values[index])
        return self._member(
            VALUES, value.number(FIELDS["EValue"]["val_type"], "B"), "value kind"
        ), value

    def _tensor(self, value: Table, index: int) -> TensorType:
        tensor, fields = value.table(FIELDS["EValue"]["val"]), FIELDS["Tensor"]
        code = tensor.number(fields["scalar_type"], "B")
        if code >= len(EXECUTORCH_DTYPES):
            raise _unsupported(self.buffer.path, f"dtype code {code}")
        dim_order = tensor.numbers(fields["dim_order"], "B")
        if len(dim_order) > _DAMAGED_RANK:
            raise Damaged(f"it has a tensor of {len(dim_order):,} dimensions")
        if len(dim_order) > MOST_DIMENSIONS:
            self.asked.add(f"a tensor of {len(dim_order)} dimensions")
        if 0 in tensor.numbers(fields["sizes"], "i"):
            self.empty.add(index)
        if tensor.number(fields["shape_dynamism"], "B") == _UNBOUND:
            self.asked.add(features.UNBOUNDED)
        if tensor.number(fields["extra_tensor_info"], "I"):
            extra, fields = tensor.table(fields["extra_tensor_info"]), FIELDS["ExtraTensorInfo"]
            if extra.number(fields["location"], "B"):
                key = extra.string(fields["fully_qualified_name"])
                self.asked.update(features.keyed(features.WEIGHTS, [key]))
        return _tensor_type(code, dim_order)


@lru_cache(maxsize=1024)
def _tensor_type(code: int, dim_order: tuple[int, ...]) -> TensorType:
    return TensorType(dtype=EXECUTORCH_DTYPES[code], dim_order=dim_order)


def _operator_name(operator: Table) -> str:
    name, overload = (operator.string(field) for field in FIELDS["Operator"].values())
    name = f"{name}.{overload}" if overload else name
    if not is_operator_name(name):
        raise Damaged(f"{quoted(name)} is not an operator name")
    return name
