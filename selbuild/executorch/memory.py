"""The RAM that the runtime allocates for a method, and the header that tells an app."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from selbuild.formats.cpp import BANNER, string_literal
from selbuild.formats.flatbuffer import Damaged, Table
from selbuild.formats.packaged import template
from selbuild.model.call import MOST_DIMENSIONS
from selbuild.model.memory import (
    WIDTHS,
    ByWidth,
    MethodMemory,
    by_model,
    is_early,
    largest,
    together,
    uncounted_in,
)
from selbuild.model.selection import as_source, model_names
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
# A key of SIZES with the length of one array of it, to the number of such arrays.
_Arrays = Counter[tuple[str, int]]

MEMORY_PATH = "selbuild_memory.h"
_LARGEST = "LARGEST"


def method_memory(
    plan: Table, values: Sequence[Table], instructions: Sequence[Table], has_named_data: bool
) -> MethodMemory:
    """Follows `Method::init`."""
    lasting = _of_values(values)
    lasting["byte", len(plan["inputs"])] += 1
    lasting["pointer", 3] += has_named_data  # Joins it to that of a .ptd file.
    lasting["delegate", len(delegates := plan["delegates"])] += 1
    lasting.update(("pointer", 3 * len(delegate["compile_specs"])) for delegate in delegates)
    calls = [(i, i["args"]) for i in instructions if i.kind in ("KernelCall", "DelegateCall")]
    # Each chain's record; a function and a span for each instruction; each argument.
    pointers = 4 * len(plan["chains"]) + 3 * len(instructions) + sum(len(a) for _, a in calls)
    lasting["pointer", pointers] += 1
    ranks = {index: len(v["sizes"]) for index, v in enumerate(values) if v.kind == "Tensor"}
    names = [operator["name"] for operator in plan["operators"]]
    passing: _Arrays = Counter({("pointer", _OWN_ALLOCATOR): 1})
    uncounted, most, scratch = {delegate["id"] for delegate in delegates}, 0, 1
    for name, arguments in ((names[i["op_index"]], a) for i, a in calls if i.kind == "KernelCall"):
        most = max(most, len(arguments))
        passing["argument type", len(arguments)] += 1
        passing["byte", sum([ranks.get(index, 0) for index in arguments])] += 1
        kinds = [values[index].kind for index in arguments[:3]]
        if name == "aten::topk" and kinds[::2] == ["Tensor", "Int"]:
            sizes, dimension = values[arguments[0]]["sizes"] or (1,), values[arguments[2]]
            scratch = max(scratch, _TOPK_ENTRY * sizes[dimension["int_val"] % len(sizes)])
        elif name.partition("::")[0] not in _KNOWN or (
            name.removeprefix("cortex_m::quantized_") in _ONCE_TOOK_SCRATCH
            and ranks.keys().isdisjoint(arguments[-3:-2])
        ):
            uncounted.add(name)
    # The first stands for the constants.
    if min(buffers := plan["non_const_buffer_sizes"][1:], default=0) < 0:
        raise Damaged("it plans a buffer of negative size")
    # The runtime passes over a temporary allocator that has no room for the highest ranks.
    lookup = (most * (size + MOST_DIMENSIONS) for size in SIZES["argument type"])
    narrow, wide = (_rounded(max(size, scratch)) for size in lookup)
    return MethodMemory(
        model="",
        name=plan["name"],
        planned=sum(map(_rounded, buffers)),
        lasting=_total(lasting, SIZES),
        early=_total(lasting, EARLY_SIZES),
        lookups=_total(passing, SIZES),
        temporary=(narrow, wide),
        uncounted=tuple(sorted(uncounted)),
    )


def _of_values(values: Sequence[Table]) -> _Arrays:
    arrays, external = Counter({("value", len(values)): 1}), 0
    for value in values:
        if value.kind == "Tensor":
            arrays["tensor", 1] += 1
            arrays["int32", rank := len(value["sizes"])] += 1
            arrays["byte", 5 * rank] += bool(value["shape_dynamism"])  # Its own sizes and order.
            external += value["extra_tensor_info"] is not None
        elif value.kind in _LIST_ITEMS:
            length = len(value["items"])
            arrays.update([("list", 1), ("pointer", length), (_LIST_ITEMS[value.kind], length)])
        elif value.kind in _ARRAYS:
            arrays["array", 1] += 1
    arrays["external tensor", external] += bool(external)
    return arrays


def _total(arrays: _Arrays, sizes: Mapping[str, ByWidth]) -> ByWidth:
    """With the most padding that any order of them could need."""
    totals = [0, 0]
    for (thing, length), count in arrays.items():
        for at, word in enumerate(width // 8 for width in WIDTHS):
            padding = 8 - word if thing in _ALIGNED_TO_8 else 0
            totals[at] += count * (_rounded(sizes[thing][at] * length, word) + padding)
    return _rounded(totals[0]), _rounded(totals[1])


def _rounded(size: int, step: int = ALIGNMENT) -> int:
    return size + -size % step


def memory_header(selector: Selector, release: str | None) -> str:
    models = by_model(selector.memory)
    # Names that are spelled alike in C share their constants, which then fit each of them.
    loads: defaultdict[str, list[Sequence[MethodMemory]]] = defaultdict(list)
    for model, methods in models.items():
        loads[_LARGEST].append(methods)
        loads[_identifier(model)].append(methods)
        for method in methods:
            loads[_identifier(f"{model}_{method.name}")].append([method])
    sizes = EARLY_SIZES if is_early(release) else SIZES
    most = {thing: _by_width(*sizes[thing]) for thing in ("value", "tensor")}
    lines = [BANNER + template(__file__, f"{MEMORY_PATH}.in", ALIGNMENT=ALIGNMENT, **most)]
    names = model_names([as_source(selector)])
    if unknown := [name for name in names if name and name not in models]:
        loads.pop(_LARGEST, None)
        lines.append("// There is no LARGEST, since only a .pte file says what it needs. Not one:")
        lines += [*(f"//   {string_literal(name)}" for name in unknown), ""]
    for name, alternatives in loads.items():
        lines += [*_constants(f"SELBUILD_{name}", alternatives, release), ""]
    return "\n".join(lines)


def _constants(
    prefix: str, loads: Sequence[Sequence[MethodMemory]], release: str | None
) -> Iterator[str]:
    narrow, wide = (largest(together(load, w, release) for load in loads) for w in WIDTHS)
    for pool, *sizes in zip(narrow._fields, narrow, wide, strict=True):
        yield f"#define {prefix}_{pool.upper()}_BYTES {_by_width(*sizes)}"
    uncounted = uncounted_in(method for load in loads for method in load)
    yield f"#define {prefix}_IS_COMPLETE {int(not uncounted)}"
    for name in uncounted:
        yield f"// Not counted: what {string_literal(name)} allocates for itself."


def _by_width(narrow: int, wide: int) -> str:
    return str(wide) if narrow == wide else f"SELBUILD_BY_WIDTH({narrow}, {wide})"


def _identifier(name: str) -> str:
    return "_".join(re.findall("[A-Za-z0-9]+", name)).upper() or "MODEL"
