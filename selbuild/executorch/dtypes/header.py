"""ExecuTorch's `selected_op_variants.h`: the one that drops dtypes, and the one that traces them.

Compile every kernel source, with the wheel's headers or a checkout's, with `compile_flags(DIR)`:

    -DEXECUTORCH_SELECTIVE_BUILD_DTYPE -DSELBUILD_ALL_KERNELS_ASK
    -I DIR -include DIR/selected_op_variants.h          (MSVC: /FI)

The first definition and the include path are ExecuTorch's own switch, which reaches only the
kernels that happen to include its `selective_build.h` first. The other two reach the rest, and
work without a checkout. Both headers are inert in C files.
"""

from collections import Counter
from collections.abc import Mapping

from selbuild.collect import grouped
from selbuild.executorch.dtypes.rules import EVERY_DTYPE, OperatorNeeds
from selbuild.formats.cpp import BANNER, string_literal
from selbuild.formats.packaged import template
from selbuild.formats.selector import TRACE_MARK
from selbuild.model.build import DtypeTable
from selbuild.model.dtype import EXECUTORCH_DTYPES, DType, in_code_order

OP_VARIANTS_PATH = "selected_op_variants.h"
# The second line of a header: what kind it is, and the version of its layout.
TABLE_MARK = "// selbuild-op-variants/1 table"
OPEN_MARK = "// selbuild-op-variants/1 keeps everything"
ANY, NONE, SPARE = "kAny", "kNone", "kUsedByModels"
DEFINITIONS = ("EXECUTORCH_SELECTIVE_BUILD_DTYPE", "SELBUILD_ALL_KERNELS_ASK")


def compile_flags(directory: str) -> list[str]:
    """The g++ and clang flags that turn on the header in `directory`, for every kernel."""
    header = f"{directory.rstrip('/')}/{OP_VARIANTS_PATH}"
    return [*(f"-D{name}" for name in DEFINITIONS), f"-I{directory}", "-include", header]


def op_variants_header(
    kept: DtypeTable,
    needs: Mapping[str, OperatorNeeds],
    first: tuple[int, int] = (0, 0),
    last: tuple[int, int] = (999, 999),
    digest_code: str = "",
) -> str:
    """The table holds for the releases from `first` to `last`, and so does the lock's digest."""
    mark = OPEN_MARK if kept.keeps_everything else TABLE_MARK
    body = _cpp("everything") if kept.keeps_everything else _table(kept.labels, needs)
    guarded = _cpp(
        "release_guard",
        first=first[0] * 1000 + first[1],
        last=last[0] * 1000 + last[1],
        everything=_cpp("everything"),
        body=digest_code + body,
    )
    return _header(mark, guarded)


def _table(
    labels: Mapping[str, frozenset[DType]],
    needs: Mapping[str, OperatorNeeds],
    *,
    is_private: bool = False,
) -> str:
    users = grouped((label, name) for name, need in needs.items() for label in need.labels)
    unasked = Counter(dtypes for label, dtypes in labels.items() if label not in users)
    spare = max(unasked, key=unasked.__getitem__, default=frozenset[DType]())
    rows = []
    for label, dtypes in sorted(labels.items(), key=lambda row: row[0].encode()):
        value = SPARE if dtypes == spare and label not in users else _expression(dtypes)
        # Without a lock, `check` learns from these the labels of the checkout that it fits.
        comment = f"  // {', '.join(users[label])}" if label in users else ""
        rows.append(f"    {{{string_literal(label)}, {value}}},{comment}")
    named = (dtypes for dtypes in labels.values() if dtypes != EVERY_DTYPE)
    constants = (
        f"constexpr Dtypes {dtype.name} = 1ULL << {dtype.value};"
        for dtype in in_code_order(frozenset().union(*named))
    )
    # Each case of each ET_SWITCH gets its own copy of the lookup, so that is short and free of
    # loops: a binary search, unrolled. A chain of comparisons folds too, but compiles far slower.
    return _cpp(
        "table",
        constants="".join(f"{constant}\n" for constant in constants),
        spare=_expression(spare),
        linkage="static" if is_private else "inline",
        function_linkage="[[maybe_unused]] static " if is_private else "",
        rows="\n".join(rows),
    )


def preamble(rows: Mapping[str, frozenset[DType]] | None) -> str:
    """The header for the top of one source, with only the rows that it asks for; None traces.

    Its names are private to that source. An inline function that several sources share is compiled
    with several tables, and the linker keeps any one copy. That is safe, because each row is the
    same wherever it appears, and a label without a row keeps every dtype.
    """
    switches = "".join(f"#undef {name}\n#define {name}\n" for name in DEFINITIONS)
    if rows is None:
        return switches + trace_header()
    body = _table(rows, {}, is_private=True) if rows else _cpp("everything")
    return switches + _header(TABLE_MARK if rows else OPEN_MARK, body)


def trace_header() -> str:
    names = "\n".join(f'      "{dtype.name}",' for dtype in EXECUTORCH_DTYPES)
    return _header(OPEN_MARK, _cpp("trace", names=names, mark=TRACE_MARK))


def _expression(dtypes: frozenset[DType]) -> str:
    if dtypes == EVERY_DTYPE:
        return ANY
    return " | ".join(dtype.name for dtype in in_code_order(dtypes)) or NONE


def _header(mark: str, body: str) -> str:
    # The frame has an include guard, since `#pragma once` does not know a copy for the same file.
    # Its refusal is worded as ExecuTorch's own hook logs it, so that one reader serves both.
    return f"{BANNER}{mark}\n{_cpp('frame', body=body)}"


def _cpp(name: str, **values: object) -> str:
    return template(__file__, f"cpp/{name}.h.in", **values)
