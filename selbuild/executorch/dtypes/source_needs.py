"""What one input needs of each kernel, by the rules of the build that it is held to."""

from __future__ import annotations

from collections.abc import Iterator

from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.dtypes.operator_needs import (
    UNRESTRICTED,
    OperatorNeeds,
    computes_scalars,
)
from selbuild.executorch.kernels.libraries import kernels_of
from selbuild.model.dtype import DType
from selbuild.model.judgement import Need, Opening, Reason
from selbuild.model.selection import Source
from selbuild.runtime import Context

RESTRICT = "pass each model's .pte file instead"
TRACE = "pass a checkout that holds its source with --runtime-src, or trace it with --trace"


def kernel_of(build: ExecuTorchBuild, name: str, context: Context) -> OperatorNeeds:
    """What the build recorded of a kernel, unless this run knows better."""
    kernels, recorded = kernels_of(context), build.kernels.get(name)
    if (
        recorded is None
        or (recorded.has_rule and name in kernels.replaced)
        or (context.checkout and (build.read_from or not build.is_fitted))
    ):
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
        opening = Opening("every operator and dtype", "include_all_operators is set", fix)
        yield Need("include_all_operators", None, opening=opening)
    traced = build.selector.traced_labels
    for written, name, need in operator_needs(build, source, context):
        dtypes, what = need.dtypes, f"every dtype of {written}"
        if need.is_unrestricted:
            yield Need(written, name, dtypes, Opening(what, "no kernel key narrows it", RESTRICT))
        elif not need.has_rule and not traced.issuperset(need.labels | need.other_labels):
            opening = Opening(what, "no dtype rule is known for its kernel", TRACE)
            yield Need(written, name, UNRESTRICTED | dtypes, opening)
        else:
            yield Need(written, name, dtypes, is_selective=bool(need.labels))
    for label, names in source.selector.kernel_metadata.items():
        yield Need(label, label, {DType[name]: Reason.TENSOR for name in names})
