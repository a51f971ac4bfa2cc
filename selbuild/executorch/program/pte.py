"""ExecuTorch programs, plain or bundled. Only the instruction tables are read, never weights."""

import struct
from collections import defaultdict
from functools import lru_cache

from selbuild.diagnostics import SelbuildError, failure, quoted
from selbuild.executorch.backends import selectable
from selbuild.formats.flatbuffer import Damaged, Flatbuffer, Table, reporting_damage
from selbuild.formats.text import Buffer
from selbuild.model.call import Argument, Call
from selbuild.model.dtype import EXECUTORCH_DTYPES
from selbuild.model.kernel_key import TensorType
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
    },
    "Buffer": {"storage": 0},
    "BackendDelegateInlineData": {"data": 0},
    "DataSegment": {"offset": 0, "size": 1},
    "ExecutionPlan": {"name": 0, "values": 2, "chains": 5, "operators": 6, "delegates": 7},
    "Operator": {"name": 0, "overload": 1},
    "BackendDelegate": {"id": 0, "processed": 1},
    "BackendDelegateDataReference": {"location": 0, "index": 1},
    "Chain": {"instructions": 2},
    "Instruction": {"instr_args_type": 0, "instr_args": 1},
    "KernelCall": {"op_index": 0, "args": 1},
    "EValue": {"val_type": 0, "val": 1},
    "Tensor": {"scalar_type": 0, "dim_order": 3},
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
_PROGRAM, _BUNDLE = b"ET12", b"BP08"
_MOST_DIMENSIONS = 255


def read_pte(data: Buffer, path: str) -> Selector:
    with reporting_damage(path, "ExecuTorch program"):
        program = _open_program(data, path)
        blobs = _blobs(program)
        calls: defaultdict[str, set[Call]] = defaultdict(set)
        delegates: defaultdict[str, list[Table]] = defaultdict(list)
        plans = list(program.root.tables(FIELDS["Program"]["execution_plan"]))
        if not plans:
            raise Damaged("it has no methods")
        for plan in plans:
            _Method(program, plan).collect(calls)
            for delegate in plan.tables(FIELDS["ExecutionPlan"]["delegates"]):
                delegates[delegate.string(FIELDS["BackendDelegate"]["id"])].append(delegate)
        nodes: dict[str, dict[str, tuple[str, ...]]] = {}
        for backend in selectable(delegates):
            payloads = {_payload(delegate, blobs) for delegate in delegates[backend.name]}
            if found := {n for span in payloads for n in backend.read_payload(program, span)}:
                nodes[backend.name] = dict.fromkeys(sorted(found), ())
    names = sorted(calls)
    return Selector(
        # Exact roots. A program that trains holds its backward pass as ordinary operators.
        operators={name: shared_operator(name, True, False, False) for name in names},
        et_kernel_metadata={name: sorted({str(c.key) for c in calls[name]}) for name in names},
        et_calls={name: tuple(sorted(calls[name], key=str)) for name in names},
        delegates=frozenset(delegates),
        delegate_nodes=nodes,
    )


def _open_program(data: Buffer, path: str) -> Flatbuffer:
    buffer = Flatbuffer(data, path)
    if data[4:8] == _BUNDLE:
        span = buffer.root.span(FIELDS["BundledProgram"]["program"])
        buffer = Flatbuffer(data, path, span.start, span.stop)
        buffer.require(span.start + 8)
    identifier = data[buffer.start + 4 : buffer.start + 8]
    if identifier.startswith(b"FT"):
        message = "this is a .ptd file, which holds weights and no operators"
        raise failure("not-a-model", message, path, "pass the .pte file that goes with it")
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

    def __init__(self, buffer: Flatbuffer, plan: Table) -> None:
        self.buffer, self.plan = buffer, plan
        self.values = plan.span(FIELDS["ExecutionPlan"]["values"], 4)
        self.arguments: dict[int, Argument] = {}

    def collect(self, calls: defaultdict[str, set[Call]]) -> None:
        fields = FIELDS["ExecutionPlan"]
        self.plan.string(fields["name"])  # Writers put it last, so it shows a lost tail.
        names = [_operator_name(operator) for operator in self.plan.tables(fields["operators"])]
        seen: set[tuple[int, tuple[Argument, ...]]] = set()
        for chain in self.plan.tables(fields["chains"]):
            for instruction in chain.tables(FIELDS["Chain"]["instructions"]):
                code = instruction.number(FIELDS["Instruction"]["instr_args_type"], "B")
                if self._member(INSTRUCTIONS, code, "instruction kind") == "KernelCall":
                    call = instruction.table(FIELDS["Instruction"]["instr_args"])
                    arguments = map(self._argument, call.numbers(FIELDS["KernelCall"]["args"], "i"))
                    seen.add((call.number(FIELDS["KernelCall"]["op_index"], "i"), tuple(arguments)))
        for index, types in seen:
            if not 0 <= index < len(names):
                raise Damaged(f"it calls operator {index} of {len(names)}")
            calls[names[index]].add(Call(arguments=types))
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
                self.arguments[index] = self._tensor(value)
            elif kind in ("TensorList", "OptionalTensorList"):
                items = value.table(FIELDS["EValue"]["val"]).numbers(FIELDS[kind]["items"], "i")
                members = (self._value(item) for item in items if item != -1)
                tensors = (self._tensor(member) for kind, member in members if kind == "Tensor")
                self.arguments[index] = tuple(dict.fromkeys(tensors))
            else:
                self.arguments[index] = _SCALARS.get(kind, "other")
        argument = self.arguments[index]
        self.buffer.spend(len(argument) if isinstance(argument, tuple) else 0)
        return argument

    def _value(self, index: int) -> tuple[str, Table]:
        if not 0 <= index < len(self.values):
            raise Damaged(f"it refers to value {index} of {len(self.values)}")
        value = self.buffer.table_at(self.values[index])
        return self._member(
            VALUES, value.number(FIELDS["EValue"]["val_type"], "B"), "value kind"
        ), value

    def _tensor(self, value: Table) -> TensorType:
        tensor = value.table(FIELDS["EValue"]["val"])
        code = tensor.number(FIELDS["Tensor"]["scalar_type"], "B")
        if code >= len(EXECUTORCH_DTYPES):
            raise _unsupported(self.buffer.path, f"dtype code {code}")
        dim_order = tensor.numbers(FIELDS["Tensor"]["dim_order"], "B")
        if len(dim_order) > _MOST_DIMENSIONS:
            raise Damaged(f"it has a tensor of {len(dim_order):,} dimensions")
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
