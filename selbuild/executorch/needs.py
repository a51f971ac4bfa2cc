"""The dtypes that one input needs, by the rules of the build that it is held to."""

from collections.abc import Iterator, Set

from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.dtypes.plan import widened_labels
from selbuild.executorch.dtypes.rules import (
    EVERY_DTYPE,
    UNRESTRICTED,
    OperatorNeeds,
    computes_scalars,
)
from selbuild.executorch.kernels.libraries import kernels_of
from selbuild.executorch.release.stock import is_prim
from selbuild.model.dtype import DType, in_code_order
from selbuild.model.finding import REBUILD, Answer, Finding, Unjudged
from selbuild.model.operator import namespace_of
from selbuild.model.selection import Need, Reason, Source, Unrestricted
from selbuild.runtime import Context

RESTRICT = "pass each model's .pte file instead"
TRACE = "pass a checkout that holds its source with --runtime-src, or trace it with --trace"


def kernel_of(build: ExecuTorchBuild, name: str, context: Context) -> OperatorNeeds:
    """What the build recorded of a kernel, unless this run knows better."""
    kernels, recorded = kernels_of(context), build.kernels.get(name)
    has_newer = context.checkout and not (build.has_own_rules and build.is_fitted)
    if recorded is None or has_newer or (recorded.has_rule and name in kernels.replaced):
        return kernels.known.kernel(name)
    return recorded


def operator_needs(
    build: ExecuTorchBuild, source: Source, context: Context
) -> Iterator[tuple[str, str, OperatorNeeds]]:
    """The name in `source`, the exact name, and what its kernel asks for."""
    selector = source.selector
    entries: dict[str, tuple[str, ...]] = {name: (name,) for name in selector.et_kernel_metadata}
    for entry, names in context.operators(source):
        # With no catalog to list a family, those of its overloads that have kernels stand for it.
        is_unlisted = entry.is_family and names == (entry.name,)
        members = kernels_of(context).known.overloads.get(entry.name) if is_unlisted else None
        entries[entry.name] = tuple(members or names)
    symbolic = computes_scalars(name for names in entries.values() for name in names)
    for written, names in sorted(entries.items()):
        calls = selector.calls(written)
        for name in names:
            yield written, name, kernel_of(build, name, context).called(calls, symbolic)


def dtype_needs(build: ExecuTorchBuild, source: Source, context: Context) -> Iterator[Need]:
    if source.selector.include_all_operators:
        fix = "list the operators that this model calls"
        opening = Unrestricted("every operator and dtype", "include_all_operators is set", fix)
        yield Need("include_all_operators", None, opening=opening)
    traced = build.selector.traced_labels
    for written, name, need in operator_needs(build, source, context):
        dtypes, what = need.dtypes, f"every dtype of {written}"
        if need.is_unrestricted:
            opening = Unrestricted(what, "no kernel key narrows it", RESTRICT)
            yield Need(written, name, dtypes, opening)
        elif not need.has_rule and not traced.issuperset(need.labels | need.other_labels):
            opening = Unrestricted(what, "no dtype rule is known for its kernel", TRACE)
            yield Need(written, name, UNRESTRICTED | dtypes, opening)
        else:
            yield Need(written, name, dtypes, is_selective=bool(need.labels))
    for label, names in source.selector.kernel_metadata.items():
        yield Need(label, label, {DType[name]: Reason.TENSOR for name in names})


def kept_dtypes(build: ExecuTorchBuild, name: str, context: Context) -> tuple[DType, ...] | None:
    """Those that the header allows under each of an operator's labels, and a kernel takes."""
    catalog, kernels = context.catalog, context.catalog.kernels(name)
    if not kernels and not is_prim(name):
        is_covered = namespace_of(name) in map(namespace_of, catalog.implemented)
        if is_covered or name in build.without_kernel:
            return ()
    allowed = build.allowed(EVERY_DTYPE, build.kernels.get(name, OperatorNeeds()).labels)
    if kernels and all(kernel.key is not None for kernel in kernels):
        # The generator registers only the specialised kernels that the selection names.
        keys = build.selector.et_kernel_metadata[name] if build.selector.calls(name) else None
        kept = (k.key for k in kernels if k.key and (keys is None or k.registered_key in keys))
        allowed &= {dtype for key in kept for dtype in key.dtypes}
    return None if allowed == EVERY_DTYPE else in_code_order(allowed)


def dtype_gaps(
    build: ExecuTorchBuild, source: Source, skipped: Set[str], context: Context
) -> Iterator[Answer]:
    """The dtypes that `source` needs and the header refuses, but for the `skipped` operators."""
    if build.dtypes.keeps_everything:
        return
    needs = {}
    for written, name, need in operator_needs(build, source, context):
        needs[name] = need
        if written not in skipped:
            yield from _refused(build, source, written, name, need)
    # As in emit, an operator's name in kernel_metadata stands for its labels.
    widened = widened_labels(source.selector, build.dtypes.labels.keys(), needs | build.kernels)
    for label, dtypes in sorted(widened.items()):
        for dtype in in_code_order(d for d in dtypes if not build.allows(label, d)):
            yield Finding("dtype-missing", label, f"{label} needs {dtype.name}", REBUILD, source)


def _refused(
    build: ExecuTorchBuild, source: Source, written: str, name: str, need: OperatorNeeds
) -> Iterator[Answer]:
    traced = build.selector.traced_labels
    asked = need.by_label(traced)
    if not need.has_rule and traced:
        # Any traced label that no other kernel accounts for may be this one's.
        others = (other.labels for other in build.kernels.values() if other.has_rule)
        asked |= dict.fromkeys(traced.difference(*others), need.dtypes)
        yield Unjudged("dtypes that the trace did not show for", name)
    if not build.dtypes.keeps_others:
        asked = {label: asked[label] for label in need.labels}
        if not need.labels <= build.dtypes.labels.keys():
            yield Unjudged("labels that ExecuTorch's own header lacks, for", name)
    refused = {
        dtype: reason
        for label, dtypes in asked.items()
        for dtype, reason in dtypes.items()
        if not build.allows(label, dtype)
    }
    if Reason.UNRESTRICTED in refused.values():
        message = f"{written} may need any dtype, and the build keeps only some"
        fix = f"{RESTRICT if need.is_unrestricted else TRACE}; or {REBUILD}"
        parts = frozenset(dtype.name for dtype in refused)
        yield Finding("unrestricted", written, message, fix, source, parts=parts)
        return
    for dtype in in_code_order(refused):
        message = f"{name} needs {dtype.name}{refused[dtype].remark}"
        yield Finding("dtype-missing", name, message, REBUILD, source, written)
