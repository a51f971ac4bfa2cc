"""What an ExecuTorch runtime holds."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from selbuild.executorch.backends.xnnpack import BACKEND as XNNPACK
from selbuild.executorch.backends.xnnpack import WHOLE as WHOLE_XNNPACK
from selbuild.executorch.backends.xnnpack.link_files import DROPPED, link_advice, link_files
from selbuild.executorch.dtypes import header as dtype_header
from selbuild.executorch.dtypes.operator_needs import EVERY_DTYPE, OperatorNeeds
from selbuild.executorch.kernels.prim_header import PRIM_OPS_PATH, prim_ops_header
from selbuild.executorch.kernels.prim_ops import is_prim
from selbuild.executorch.kernels.registry_header import MAX_KERNEL_NUM_PATH, max_kernel_num_header
from selbuild.formats.selector_file import dumps
from selbuild.model.build import SELECTOR_PATH, WHOLE_KINDS, Build, Inventory, Kind
from selbuild.model.dtype import EXECUTORCH_DTYPES, DType, dtype_names, in_code_order
from selbuild.model.frozen import SortedSet
from selbuild.model.judgement import Gap, Need, Opening, Unjudged
from selbuild.model.operator import namespace_of
from selbuild.model.selection import Source
from selbuild.runtime import Context

HEADERS = (dtype_header.OP_VARIANTS_PATH, PRIM_OPS_PATH, MAX_KERNEL_NUM_PATH, DROPPED)


class ExecuTorchBuild(Build):
    """An ExecuTorch runtime."""

    target: Literal["executorch"]
    libraries: SortedSet[str] = Field(description="The kernel libraries that the app must link.")
    backends: SortedSet[str] = Field(description="The backends that the app must link.")
    prim_operators: SortedSet[str] | None = Field(description="Null where all are kept.")
    registry_size: int | None = Field(description="Null where the registry has its default size.")
    kernels: dict[str, OperatorNeeds] = Field(
        description="For each operator: its labels, its dtypes, and the rule that chose them."
    )
    is_fitted: bool = Field(default=False, description="The rules were fitted to a checkout.")
    is_tracing: bool = Field(default=False, description="The dtype header records what is asked.")
    without_kernel: SortedSet[str] = Field(
        default=frozenset(), description="Selected operators that no library has a kernel for."
    )
    unconfirmed: SortedSet[str] = Field(
        default=frozenset(), description="Selected operators whose kernels were not seen."
    )
    xnnpack_dropped: SortedSet[str] = Field(
        default=frozenset(), description="The functions that are left out of XNNPACK."
    )
    # What it was read from, where that was not its lock.
    read_from: SkipJsonSchema[Literal["headers", "selector"] | None] = None

    def render(self) -> dict[str, str]:
        return {
            SELECTOR_PATH: dumps(self.selector),
            dtype_header.OP_VARIANTS_PATH: dtype_header.trace_header()
            if self.is_tracing
            else dtype_header.op_variants_header(self.dtypes, self.kernels),
            PRIM_OPS_PATH: prim_ops_header(self.prim_operators),
            MAX_KERNEL_NUM_PATH: max_kernel_num_header(self.registry_size),
            **link_files(self.xnnpack_dropped),
        }

    def advice(self, directory: Path) -> list[str]:
        selector = shlex.quote(str(directory / SELECTOR_PATH))
        lines = [
            f"To use them, give ExecuTorch's code generator {selector}",
            "and compile the kernels with",
            f"  {shlex.join(dtype_header.compile_flags(str(directory)))}",
        ]
        if self.xnnpack_dropped:
            lines += link_advice(directory, len(self.xnnpack_dropped))
        if self.is_tracing:
            lines.append("Then run every model, and pass the log to selbuild as one more input.")
        return [*lines, "With CMake, the module in 'selbuild cmake-dir' does this for you."]

    @property
    def links(self) -> Mapping[Kind, frozenset[str]]:
        return {"library": self.libraries, "backend": self.backends}

    def has_operator(self, name: str, *, root: bool = True) -> bool:
        if is_prim(name):
            return self.prim_operators is None or name in self.prim_operators
        # The generator registers only roots that have kernel keys.
        keys = self.selector.et_kernel_metadata.get(name, self.selector.include_all_operators)
        return self.selector.is_root_operator(name) and bool(keys)

    def allows(self, label: str, dtype: DType) -> bool:
        # ExecuTorch's own header refuses all other labels, but most of its kernels never ask it.
        return label not in self.dtypes.labels or dtype in self.dtypes.labels[label]

    def judge(self, sources: Iterable[Source], context: Context) -> Iterator[Gap | Unjudged]:
        from selbuild.executorch.judge import Coverage

        return Coverage(self, context).judge(sources)

    def needs(self, source: Source, context: Context) -> Iterator[Need]:
        from selbuild.executorch.dtypes.source_needs import dtype_needs

        return dtype_needs(self, source, context)

    def nodes_named(self, name: str, source: Source) -> Iterable[tuple[str, str]]:
        from selbuild.executorch.backends.xnnpack.queries import nodes_named

        return [(XNNPACK, node) for node in nodes_named(name, source.selector.nodes(XNNPACK))]

    def whole_backends(self, source: Source, context: Context) -> Iterable[Opening]:
        from selbuild.executorch.backends.xnnpack.coverage import openings

        return openings(source.selector, context.checkout)

    def inventory(self) -> Inventory:
        whole = {
            "operator": self.selector.include_all_operators,
            "kernel": self.dtypes.keeps_everything,
        }
        things: Inventory = {
            ("unrestricted", WHOLE_KINDS[k]): () for k in WHOLE_KINDS if whole.get(k)
        }
        for name, need in self.kernels.items():
            if self.has_operator(name):
                kept = self._allowed(need.dtypes, need.labels)
                things["operator", name] = (
                    ("any dtype",) if kept == EVERY_DTYPE else dtype_names(kept)
                )
        for label, names in self.selector.kernel_metadata.items():
            things["kernel", label] = dtype_names(self._allowed((DType[n] for n in names), [label]))
        things |= {(kind, name): () for kind, names in self.links.items() for name in names}
        if XNNPACK in self.backends and not self.xnnpack_dropped:
            things["unrestricted", WHOLE_XNNPACK] = ()
        return things | {("node", n): () for n in self.selector.delegate_nodes.get(XNNPACK, ())}

    def kept_dtypes(self, operator: str, context: Context) -> tuple[DType, ...] | None:
        """Those that the header allows under each of the operator's labels, and a kernel takes."""
        catalog, kernels = context.catalog, context.catalog.kernels(operator)
        if not kernels and not is_prim(operator):
            namespace = namespace_of(operator)
            if operator in self.without_kernel or namespace in map(
                namespace_of, catalog.implemented
            ):
                return ()
        allowed = self._allowed(EVERY_DTYPE, self.kernels.get(operator, OperatorNeeds()).labels)
        if kernels and all(kernel.key is not None for kernel in kernels):
            # The generator registers only the specialised kernels that the selection names.
            keys = (
                self.selector.et_kernel_metadata[operator]
                if self.selector.calls(operator)
                else None
            )
            kept = (k.key for k in kernels if k.key and (keys is None or k.registered_key in keys))
            allowed &= {dtype for key in kept for dtype in key.dtypes}
        return None if len(allowed) == len(EXECUTORCH_DTYPES) else in_code_order(allowed)

    def _allowed(self, dtypes: Iterable[DType], labels: Iterable[str]) -> set[DType]:
        return {dtype for dtype in dtypes if all(self.allows(label, dtype) for label in labels)}
