"""What a PyTorch build keeps for a selection."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from selbuild.diagnostics import Diagnostic, counted, listed, note, quoted, warning
from selbuild.model.dtype import DType, in_code_order
from selbuild.model.operator import namespace_of
from selbuild.model.selector import Selector
from selbuild.union import lacks_dtype_data

# The runtime searches a list in a constant expression. With default limits g++ 12 and clang 14
# manage this many characters; clang gives up before 105,000.
LONGEST_LIST = 70_000
# Whatever survives being stringified by the preprocessor and split at semicolons.
_LISTABLE = re.compile(r"[^\x00-\x1f\x7f-\U0010ffff;\"\\?]+")


@dataclass(frozen=True)
class PyTorchBuild:
    """Each list is None where the build keeps everything."""

    # For torchgen.
    selector: Selector
    operators: tuple[str, ...] | None
    custom_classes: tuple[str, ...] | None
    build_features: tuple[str, ...] | None
    kernel_dtypes: Mapping[str, tuple[DType, ...]] | None
    diagnostics: tuple[Diagnostic, ...]


def needs_every_dtype(selector: Selector) -> bool:
    """Whether a PyTorch build for `selector` can drop no dtype."""
    return (
        selector.include_all_operators
        or selector.include_all_non_op_selectives
        or lacks_dtype_data(selector)
    )


def resolve_pytorch(selector: Selector) -> PyTorchBuild:
    """`selector` is merged, and its overload families are written out."""
    diagnostics: list[Diagnostic] = []
    keeps_all = selector.include_all_operators or selector.include_all_non_op_selectives
    untraced = lacks_dtype_data(selector) and not keeps_all
    if untraced:
        message = "no input has kernel_metadata, so every dtype is kept"
        diagnostics.append(note("no-dtype-data", message, help="pass the models' traced selectors"))
    if selector.et_kernel_metadata:
        message = "some inputs were made for ExecuTorch; PyTorch does not use their kernel keys"
        diagnostics.append(warning("other-runtime", message, help="check --target"))

    def allowlist(names: Iterable[str], what: str) -> tuple[str, ...] | None:
        ordered = tuple(sorted(set(names)))
        # An untraced selector that names none says nothing about them.
        if keeps_all or (untraced and not ordered):
            return None
        return _listable(ordered, what, diagnostics)

    # The runtime checks a class by its bare name.
    classes = {bare for name in selector.custom_classes for bare in (name, name.split(".")[-1])}
    dtypes = {
        tag: in_code_order(DType[name] for name in names)
        for tag, names in sorted(selector.kernel_metadata.items())
    }
    operators = None
    if not selector.include_all_operators:
        operators = _listable(_registered(selector, diagnostics), "operator", diagnostics)
    return PyTorchBuild(
        selector=selector.model_copy(
            update={
                # A tracing build makes its own header from this file, and stops on debug_info.
                "include_all_non_op_selectives": selector.include_all_non_op_selectives or untraced,
                "debug_info": None,
                "et_kernel_metadata": {},
                "et_calls": {},
                "delegates": frozenset(),
            }
        ),
        operators=operators,
        custom_classes=allowlist(filter(None, classes), "custom class"),
        build_features=allowlist(selector.build_features, "build feature"),
        kernel_dtypes=None if needs_every_dtype(selector) else dtypes,
        diagnostics=tuple(diagnostics),
    )


def _registered(selector: Selector, diagnostics: list[Diagnostic]) -> tuple[str, ...]:
    """The roots, and the other operators that exist only if this list names them.

    torchgen registers every selected ATen operator, root or not. Other libraries register through
    the list alone, and a root that calls one of theirs through the dispatcher would not find it.
    """
    roots = {name for name, operator in selector.operators.items() if operator.is_root_operator}
    called = sorted(
        name for name in selector.operators.keys() - roots if namespace_of(name) != "aten"
    )
    if called:
        message = (
            f"listed {counted(len(called), 'non-root operator')} outside aten, "
            f"or the dispatcher would not find them: {listed(called)}"
        )
        diagnostics.append(note("kept-for-safety", message))
    return tuple(sorted([*roots, *called]))


def _listable(
    names: tuple[str, ...], what: str, diagnostics: list[Diagnostic]
) -> tuple[str, ...] | None:
    if odd := next((name for name in names if not _LISTABLE.fullmatch(name)), None):
        reason = f"a preprocessor list cannot hold {quoted(odd)}"
    elif sum(len(name) + 1 for name in names) > LONGEST_LIST:
        reason = f"compilers cannot search a list of {len(names):,} names"
    else:
        return names
    diagnostics.append(warning("kept-for-safety", f"the header keeps every {what}: {reason}"))
    return None
