"""What the runtime allocates as it loads each method of a program, and as it runs it."""

from collections import Counter
from collections.abc import Mapping, Sequence

from selbuild.executorch.program.pte import FIELDS, INSTRUCTIONS, VALUES, open_program, read_pte
from selbuild.formats.flatbuffer import Damaged, Table, reporting_damage
from selbuild.formats.text import Buffer
from selbuild.model.kernel_key import MOST_DIMENSIONS
from selbuild.model.memory import WIDTHS, ByWidth, MethodMemory
from selbuild.model.selector import Selector

# Kernels may use vector instructions on a planned buffer, and no allocation asks for more.
ALIGNMENT = 16
# What the runtime allocates, with its size on each of WIDTHS: the largest from release 1.1 on.
SIZES = {
    "byte": (1, 1),
    "int32": (4, 4),
    "int64": (8, 8),
    "pointer": (4, 8),
    "value": (16, 16),
    "tensor": (32, 64),
    "list": (12, 24),
    "array": (8, 16),
    "optional": (8, 16),
    "external tensor": (48, 48),
    "delegate": (48, 56),
    "argument type": (12, 24),
}
# Before that, a value held its list or array in itself.
EARLY_SIZES = SIZES | {"value": (24, 32), "list": (0, 0), "array": (0, 0)}
_ALIGNED_TO_8 = ("int64", "value", "external tensor", "delegate")

_PLAN, _TENSOR = FIELDS["ExecutionPlan"], FIELDS["Tensor"]
_KIND, _CONTENT = FIELDS["EValue"]["val_type"], FIELDS["EValue"]["val"]
# Every list has its items first, and a delegate's call has its arguments where a kernel's has.
_ITEMS, _ARGUMENTS = FIELDS["TensorList"]["items"], FIELDS["KernelCall"]["args"]
# Beside a pointer to each item, a list has room for the item itself.
_LIST_ITEMS = {"IntList": "int64", "TensorList": "pointer", "OptionalTensorList": "optional"}
_ARRAYS = ("String", "DoubleList", "BoolList")
# Of the kernels in these namespaces, only those named below take temporary memory.
_KNOWN = ("aten", "executorch_prim", "dim_order_ops", "quantized_decomposed", "cortex_m")
# Until 1.4, which gave them a planned tensor for it as their last input.
_ONCE_TOOK_SCRATCH = ("conv2d", "depthwise_conv2d", "transpose_conv2d", "batch_matmul")
_TOPK_ENTRY = 16
# What the runtime makes for itself when it is given no temporary allocator, in pointers.
_OWN_ALLOCATOR = 8


def read_with_memory(data: Buffer, path: str) -> Selector:
    """What `read_pte` gives of a program, and the memory of each method."""
    selector = read_pte(data, path)
    with reporting_damage(path, "ExecuTorch program"):
        root = open_program(data, path).root
        has_named_data = bool(root.span(FIELDS["Program"]["named_data"], 4))
        plans = root.tables(FIELDS["Program"]["execution_plan"])
        memory = tuple(sorted(_Loader(plan).memory(has_named_data) for plan in plans))
    return selector.model_copy(update={"memory": memory})


class _Loader:
    """Follows `Method::init`."""

    def __init__(self, plan: Table) -> None:
        self.plan = plan
        # A key of SIZES with the length of one array of it, to the number of such arrays.
        self.lasting: Counter[tuple[str, int]] = Counter()
        self.passing: Counter[tuple[str, int]] = Counter({("pointer", _OWN_ALLOCATOR): 1})
        self.uncounted: set[str] = set()
        self.scratch = 0
        self.values = list(plan.tables(_PLAN["values"]))
        self.ranks: dict[int, int] = {}

    def memory(self, has_named_data: bool) -> MethodMemory:
        plan, lasting = self.plan, self.lasting
        self._values()
        lasting["byte", len(plan.span(_PLAN["inputs"], 4))] += 1
        lasting["pointer", 3] += has_named_data  # Joins it to that of a .ptd file.
        delegates = list(plan.tables(_PLAN["delegates"]))
        lasting["delegate", len(delegates)] += 1
        for delegate in delegates:
            specs = delegate.span(FIELDS["BackendDelegate"]["compile_specs"], 4)
            lasting["pointer", 3 * len(specs)] += 1
            self.uncounted.add(delegate.string(FIELDS["BackendDelegate"]["id"]))
        most_arguments = self._chains()
        # The first stands for the constants.
        buffers = plan.numbers(_PLAN["non_const_buffer_sizes"], "q")[1:]
        if min(buffers, default=0) < 0:
            raise Damaged("it plans a buffer of negative size")
        # The runtime passes over a temporary allocator that has no room for the highest ranks.
        lookup = (most_arguments * (size + MOST_DIMENSIONS) for size in SIZES["argument type"])
        narrow, wide = (_rounded(max(size, self.scratch, 1)) for size in lookup)
        return MethodMemory(
            model="",
            name=plan.string(_PLAN["name"]),
            planned=sum(map(_rounded, buffers)),
            lasting=_total(lasting, SIZES),
            early=_total(lasting, EARLY_SIZES),
            lookups=_total(self.passing, SIZES),
            temporary=(narrow, wide),
            uncounted=tuple(sorted(self.uncounted)),
        )

    def _values(self) -> None:
        lasting, kinds = self.lasting, dict(enumerate(VALUES))
        lasting["value", len(self.values)] += 1
        external = 0
        for index, value in enumerate(self.values):
            kind = kinds.get(value.number(_KIND, "B"))
            if kind == "Tensor":
                tensor = value.table(_CONTENT)
                self.ranks[index] = rank = len(tensor.span(_TENSOR["sizes"], 4))
                lasting["tensor", 1] += 1
                lasting["int32", rank] += 1
                if tensor.number(_TENSOR["shape_dynamism"], "B"):
                    lasting["byte", 5 * rank] += 1  # Its own sizes and dim order.
                external += bool(tensor.number(_TENSOR["extra_tensor_info"], "I"))
            elif kind in _LIST_ITEMS:
                length = len(value.table(_CONTENT).span(_ITEMS))
                lasting.update([("list", 1), ("pointer", length), (_LIST_ITEMS[kind], length)])
            elif kind in _ARRAYS:
                lasting["array", 1] += 1
        lasting["external tensor", external] += bool(external)

    def _chains(self) -> int:
        """Returns the most arguments of any kernel."""
        operators = self.plan.tables(_PLAN["operators"])
        names = [operator.string(FIELDS["Operator"]["name"]) for operator in operators]
        most, ranks = 0, self.ranks
        for chain in self.plan.tables(_PLAN["chains"]):
            # The chain's record; then a function and a span for each instruction.
            pointers = 4
            for instruction in chain.tables(FIELDS["Chain"]["instructions"]):
                pointers += 3
                code = instruction.number(FIELDS["Instruction"]["instr_args_type"], "B")
                if INSTRUCTIONS[code] not in ("KernelCall", "DelegateCall"):
                    continue
                call = instruction.table(FIELDS["Instruction"]["instr_args"])
                arguments = call.numbers(_ARGUMENTS, "i")
                pointers += len(arguments)
                if INSTRUCTIONS[code] == "KernelCall":
                    most = max(most, len(arguments))
                    self.passing["argument type", len(arguments)] += 1
                    self.passing["byte", sum([ranks.get(index, 0) for index in arguments])] += 1
                    self._run(names[call.number(FIELDS["KernelCall"]["op_index"], "i")], arguments)
            self.lasting["pointer", pointers] += 1
        return most

    def _run(self, name: str, arguments: Sequence[int]) -> None:
        if name == "aten::topk" and len(arguments) > 2 and arguments[0] in self.ranks:
            tensor, dimension = (self.values[arguments[n]].table(_CONTENT) for n in (0, 2))
            sizes = tensor.numbers(_TENSOR["sizes"], "i") or (1,)
            length = sizes[dimension.number(FIELDS["Int"]["int_val"], "q") % len(sizes)]
            self.scratch = max(self.scratch, _TOPK_ENTRY * length)
        elif name.partition("::")[0] not in _KNOWN or (
            name.removeprefix("cortex_m::quantized_") in _ONCE_TOOK_SCRATCH
            and self.ranks.keys().isdisjoint(arguments[-3:-2])
        ):
            self.uncounted.add(name)


def _total(arrays: Mapping[tuple[str, int], int], sizes: Mapping[str, ByWidth]) -> ByWidth:
    """With the most padding that any order of them could need."""
    totals = [0, 0]
    for (thing, length), count in arrays.items():
        for at, word in enumerate(width // 8 for width in WIDTHS):
            padding = 8 - word if thing in _ALIGNED_TO_8 else 0
            totals[at] += count * (_rounded(sizes[thing][at] * length, word) + padding)
    return _rounded(totals[0]), _rounded(totals[1])


def _rounded(size: int, step: int = ALIGNMENT) -> int:
    return size + -size % step
