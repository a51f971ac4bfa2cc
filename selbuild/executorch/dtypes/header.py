"""ExecuTorch's `selected_op_variants.h`: the one that drops dtypes, and the one that traces them.

Compile every kernel source, with the wheel's headers or a checkout's, with `compile_flags(DIR)`:

    -DEXECUTORCH_SELECTIVE_BUILD_DTYPE -DSELBUILD_ALL_KERNELS_ASK
    -I DIR -include DIR/selected_op_variants.h          (MSVC: /FI)

The first definition and the include path are ExecuTorch's own switch, which reaches only the
kernels that happen to include its `selective_build.h` first. The other two reach the rest, and
work without a checkout. Both headers are inert in C files.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping

from selbuild.executorch.dtypes.operator_needs import EVERY_DTYPE, OperatorNeeds
from selbuild.executorch.dtypes.trace import TRACE_MARK
from selbuild.formats.cpp import BANNER, string_literal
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
    bounds = {"first": first[0] * 1000 + first[1], "last": last[0] * 1000 + last[1]}
    mark = OPEN_MARK if kept.keeps_everything else TABLE_MARK
    body = _KEEP_EVERYTHING if kept.keeps_everything else _table(kept.labels, needs)
    guard = _RELEASE_GUARD.format(**bounds)
    return _header(mark, f"{guard}{_KEEP_EVERYTHING}\n#else\n{digest_code}{body}\n#endif\n")


def _table(
    labels: Mapping[str, frozenset[DType]],
    needs: Mapping[str, OperatorNeeds],
    *,
    is_private: bool = False,
) -> str:
    users = defaultdict(list)
    for name, need in needs.items():
        for label in need.labels:
            users[label].append(name)
    unasked = Counter(dtypes for label, dtypes in labels.items() if label not in users)
    spare = max(unasked, key=unasked.__getitem__, default=frozenset[DType]())
    rows = []
    for label, dtypes in sorted(labels.items(), key=lambda row: row[0].encode()):
        value = SPARE if dtypes == spare and not users[label] else _expression(dtypes)
        # Without a lock, `check` learns from these the labels of the checkout that it fits.
        comment = f"  // {', '.join(users[label])}" if users[label] else ""
        rows.append(f"    {{{string_literal(label)}, {value}}},{comment}")
    named = (dtypes for dtypes in labels.values() if dtypes != EVERY_DTYPE)
    constants = (
        f"constexpr Dtypes {dtype.name} = 1ULL << {dtype.value};"
        for dtype in in_code_order(frozenset().union(*named))
    )
    table = _TABLE.format(
        constants="".join(f"{constant}\n" for constant in constants),
        any=ANY,
        none=NONE,
        spare=SPARE,
        spare_dtypes=_expression(spare),
        linkage="static" if is_private else "inline",
        rows="\n".join(rows),
    )
    return table + _LOOKUP.replace("@LINKAGE@", "[[maybe_unused]] static " if is_private else "")


def preamble(rows: Mapping[str, frozenset[DType]] | None) -> str:
    """The header for the top of one source, with only the rows that it asks for; None traces.

    Its names are private to that source. An inline function that several sources share is compiled
    with several tables, and the linker keeps any one copy. That is safe, because each row is the
    same wherever it appears, and a label without a row keeps every dtype.
    """
    switches = "".join(f"#undef {name}\n#define {name}\n" for name in DEFINITIONS)
    if rows is None:
        return switches + trace_header()
    body = _table(rows, {}, is_private=True) if rows else _KEEP_EVERYTHING
    return switches + _header(TABLE_MARK if rows else OPEN_MARK, body)


def trace_header() -> str:
    names = "".join(f'      "{dtype.name}",\n' for dtype in EXECUTORCH_DTYPES)
    return _header(OPEN_MARK, _TRACE.replace("@NAMES@\n", names).replace("@MARK@", TRACE_MARK))


def _expression(dtypes: frozenset[DType]) -> str:
    if dtypes == EVERY_DTYPE:
        return ANY
    return " | ".join(dtype.name for dtype in in_code_order(dtypes)) or NONE


def _header(mark: str, body: str) -> str:
    return f"{BANNER}{mark}\n{_OPENING}{body}{_CLOSING}"


# An include guard, because `#pragma once` does not see that a copy of the file is the same file.
_OPENING = """\
//
// Compile the kernels with:
//   -DEXECUTORCH_SELECTIVE_BUILD_DTYPE -DSELBUILD_ALL_KERNELS_ASK
//   -I DIR -include DIR/selected_op_variants.h

#if defined(__cplusplus) && !defined(SELBUILD_SELECTED_OP_VARIANTS_H)
#define SELBUILD_SELECTED_OP_VARIANTS_H

#include <executorch/runtime/core/exec_aten/exec_aten.h>
"""

_RELEASE_GUARD = """
#if __has_include(<executorch/runtime/core/version.h>)
#include <executorch/runtime/core/version.h>
#endif

// Another release's kernels may ask for other dtypes, so it keeps them all.
#if defined(ET_VERSION_MAJOR) && (ET_VERSION_MAJOR * 1000 + ET_VERSION_MINOR < {first} || \\
                                  ET_VERSION_MAJOR * 1000 + ET_VERSION_MINOR > {last})
"""

_KEEP_EVERYTHING = """
constexpr bool should_include_kernel_dtype(const char*, executorch::aten::ScalarType) {
  return true;
}
"""

_TABLE = """
#include <cstddef>
#include <string_view>

namespace selbuild::op_variants {{

using Dtypes = unsigned long long;  // One bit for each ScalarType.
{constants}[[maybe_unused]] constexpr Dtypes {none} = 0;
constexpr Dtypes {any} = ~0ULL;
// For the labels of operators that no model uses, in case a kernel that is used borrows one.
[[maybe_unused]]
constexpr Dtypes {spare} = {spare_dtypes};

struct Row {{
  const char* label;
  Dtypes kept;
}};

// In strcmp order. A label that is not here keeps every dtype.
{linkage} constexpr Row kRows[] = {{
{rows}
}};
"""

# Each case of each ET_SWITCH gets its own copy of the lookup, so the copy must be short and free of
# loops: a binary search, unrolled. A chain of comparisons folds too, but compiles far more slowly.
_LOOKUP = """
// ET_SWITCH holds its label in an ordinary variable, so a case disappears only if the lookup is
// inlined and folded. At -Os neither g++ nor clang does that unasked.
#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define SELBUILD_FOLD __attribute__((always_inline)) constexpr
#define SELBUILD_COMPARE(a, b) __builtin_strcmp(a, b)
#else
#define SELBUILD_FOLD constexpr
#define SELBUILD_COMPARE(a, b) std::string_view(a).compare(b)
#endif

template <std::size_t Count>
@LINKAGE@SELBUILD_FOLD Dtypes kept(const char* label, std::size_t first) {
  if constexpr (Count == 1) {
    return SELBUILD_COMPARE(label, kRows[first].label) == 0 ? kRows[first].kept : kAny;
  } else {
    const bool later = SELBUILD_COMPARE(label, kRows[first + Count / 2].label) >= 0;
    return kept<Count - Count / 2>(label, first + later * (Count / 2));
  }
}

}  // namespace selbuild::op_variants

@LINKAGE@SELBUILD_FOLD bool should_include_kernel_dtype(
    const char* label,
    executorch::aten::ScalarType dtype) {
  namespace table = ::selbuild::op_variants;
  constexpr std::size_t count = sizeof(table::kRows) / sizeof(table::Row);
  return (table::kept<count>(label, 0) >> (static_cast<unsigned>(dtype) & 63U)) & 1U;
}

#undef SELBUILD_FOLD
#undef SELBUILD_COMPARE
"""

_TRACE = r"""
// This build refuses nothing. It logs each (label, dtype) that a kernel asks for, once.

#include <atomic>
#include <cstdio>
#include <cstring>

// To log elsewhere, define this as a macro or function that takes printf's arguments.
#ifndef SELBUILD_TRACE_PRINTF
#define SELBUILD_TRACE_PRINTF(...) (std::fprintf(stderr, __VA_ARGS__), std::fflush(stderr))
#endif

namespace selbuild::trace {

// Errs towards true: when the memory is full or busy, the cost is a repeated line.
inline bool is_new(const char* label, unsigned code) {
  struct Seen {
    char label[60];
    unsigned dtypes;
  };
  static Seen memory[256];
  static std::atomic_flag busy = ATOMIC_FLAG_INIT;
  const std::size_t size = std::strlen(label) + 1;
  if (size > sizeof(Seen::label) || code >= 32 || busy.test_and_set()) {
    return true;
  }
  bool result = true;
  for (Seen& seen : memory) {
    if (seen.dtypes == 0 || std::strcmp(seen.label, label) == 0) {
      std::memcpy(seen.label, label, size);
      result = (seen.dtypes & 1U << code) == 0;
      seen.dtypes |= 1U << code;
      break;
    }
  }
  busy.clear();
  return result;
}

inline void record(const char* label, unsigned code) {
  static const char* const names[] = {
@NAMES@
  };
  if (is_new(label, code)) {
    const char* name = code < sizeof(names) / sizeof(*names) ? names[code] : "Unknown";
    SELBUILD_TRACE_PRINTF("@MARK@ dtype=%s label=\"%s\"\n", name, label);
  }
}

}  // namespace selbuild::trace

constexpr bool should_include_kernel_dtype(const char* label, executorch::aten::ScalarType dtype) {
  // Elementwise kernels ask at compile time whether to add a fast path, which asks nothing more.
  // Without it they take the general path, which asks for every dtype that they touch.
  if (__builtin_is_constant_evaluated()) {
    return false;
  }
  ::selbuild::trace::record(label, static_cast<unsigned>(dtype));
  return true;
}
"""

# The message is the one that ExecuTorch's own hook logs, so that one reader serves both.
_CLOSING = r"""
// ET_SWITCH asks only if its hook is defined before scalar_type_util.h is read.
#if defined(SELBUILD_ALL_KERNELS_ASK)
#if __has_include(<executorch/kernels/portable/cpu/selective_build.h>)
// With the switch on, that file would look for this one by a path that differs between releases.
// With it off, it defines a stand-in for the function above, which must not take its name.
#undef EXECUTORCH_SELECTIVE_BUILD_DTYPE
#define should_include_kernel_dtype selbuild_unused_stand_in
#include <executorch/kernels/portable/cpu/selective_build.h>
#undef should_include_kernel_dtype
#define EXECUTORCH_SELECTIVE_BUILD_DTYPE
#ifdef ET_INTERNAL_CHECK_SELECTIVE_BUILD  // Not yet, if that file is what included this one.
#undef ET_INTERNAL_CHECK_SELECTIVE_BUILD
#define SELBUILD_OWN_HOOK
#endif
#elif !defined(ET_INTERNAL_CHECK_SELECTIVE_BUILD)  // The wheel has no hook.
#define SELBUILD_OWN_HOOK
#endif
#endif

#ifdef SELBUILD_OWN_HOOK
#include <executorch/runtime/platform/abort.h>
#include <executorch/runtime/platform/log.h>

namespace selbuild {

// ExecuTorch's hook logs in place, which leaves a long function name behind in each dropped case.
#ifdef __GNUC__
[[gnu::noinline, gnu::cold]]
#endif
[[noreturn]] inline void refuse([[maybe_unused]] const char* label, [[maybe_unused]] int dtype) {
  ET_LOG(Error, "dtype '%d' not selected for operator %s", dtype, label);
  ::executorch::runtime::runtime_abort();
}

}  // namespace selbuild

#define ET_INTERNAL_CHECK_SELECTIVE_BUILD(dtype)        \
  (::should_include_kernel_dtype(et_switch_name, dtype) \
       ? void()                                         \
       : ::selbuild::refuse(et_switch_name, static_cast<int>(dtype)))
#endif

#endif  // SELBUILD_SELECTED_OP_VARIANTS_H
"""
