"""What was selected for an ExecuTorch runtime, and the digest that ties a binary to it."""

import json
from collections.abc import Iterable, Mapping
from typing import Literal

from pydantic import Field, JsonValue
from pydantic.json_schema import SkipJsonSchema

from selbuild.executorch.backends import selectable
from selbuild.executorch.dtypes.plan import LABELS
from selbuild.executorch.dtypes.rules import EVERY_DTYPE, OperatorNeeds
from selbuild.executorch.release.stock import is_prim, is_stock_operator
from selbuild.formats.file_kinds import LOCK_MARK
from selbuild.formats.packaged import template
from selbuild.formats.text import digest_of
from selbuild.model.build import Build, Inventory, Kind
from selbuild.model.dtype import DType, dtype_names
from selbuild.model.frozen import SortedSet


class ExecuTorchBuild(Build):
    """An ExecuTorch runtime."""

    target: Literal["executorch"]
    release: str | None = Field(
        default=None, pattern=r"^[0-9]{1,3}\.[0-9]{1,3}$", description="Null where none was given."
    )
    own_facts: dict[str, dict[str, dict[str, JsonValue] | None]] = Field(
        default_factory=dict, description="Where its checkout differs from that release."
    )
    digest: str | None = Field(default=None, description="A binary built from it carries this.")
    libraries: SortedSet[str] = Field(description="The kernel libraries that the app must link.")
    backends: SortedSet[str] = Field(description="The backends that the app must link.")
    prim_operators: SortedSet[str] | None = Field(description="Null where all are kept.")
    registry_size: int | None = Field(description="Null where the registry has its default size.")
    kernels: dict[str, OperatorNeeds] = Field(
        description="For each operator: its labels, its dtypes, and the rule that chose them."
    )
    has_mve: bool | None = Field(default=None, description="Of a Cortex-M core, where it is known.")
    is_fitted: bool = Field(default=False, description="The rules were fitted to a checkout.")
    is_tracing: bool = Field(default=False, description="The dtype header records what is asked.")
    without_kernel: SortedSet[str] = Field(
        default=frozenset(), description="Selected operators that no library has a kernel for."
    )
    unconfirmed: SortedSet[str] = Field(
        default=frozenset(), description="Selected operators whose kernels were not seen."
    )
    dropped: dict[str, SortedSet[str]] = Field(
        default_factory=dict, description="What is left out of each backend that is not whole."
    )
    read_from: SkipJsonSchema[Literal["lock", "inputs", "headers", "selector"]] = Field(
        default="lock", exclude=True
    )

    @property
    def links(self) -> Mapping[Kind, frozenset[str]]:
        return {"library": self.libraries, "backend": self.backends}

    @property
    def has_own_rules(self) -> bool:
        """Whether `kernels` is as it was planned, and not worked out again from headers."""
        return self.read_from in ("lock", "inputs")

    def has_operator(self, name: str, *, root: bool = True) -> bool:
        if is_prim(name):
            return self.prim_operators is None or name in self.prim_operators
        # The generator registers only roots that have kernel keys.
        keys = self.selector.et_kernel_metadata.get(name, self.selector.include_all_operators)
        return self.selector.is_root_operator(name) and bool(keys)

    def has_own_kernel(self, name: str) -> bool:
        """Whether a library of the user's was seen to hold it, in place of any of ExecuTorch's."""
        if name not in self.kernels or name in self.unconfirmed | self.without_kernel:
            return False
        # A kernel of ExecuTorch's whose labels are known has a rule, unless it was replaced.
        is_replaced = name in LABELS and not self.kernels[name].has_rule
        is_listed = is_stock_operator(name) or any(name in s for s in self.own_facts.values())
        return self.has_own_rules and (is_replaced or not is_listed)

    def allows(self, label: str, dtype: DType) -> bool:
        # ExecuTorch's own header refuses all other labels, but most of its kernels never ask it.
        return label not in self.dtypes.labels or dtype in self.dtypes.labels[label]

    def allowed(self, dtypes: Iterable[DType], labels: Iterable[str]) -> set[DType]:
        return {dtype for dtype in dtypes if all(self.allows(label, dtype) for label in labels)}

    def inventory(self) -> Inventory:
        things = self.whole_kinds()
        for name, need in self.kernels.items():
            if self.has_operator(name):
                kept = self.allowed(need.dtypes, need.labels)
                things["operator", name] = (
                    ("any dtype",) if kept == EVERY_DTYPE else dtype_names(kept)
                )
        for label, names in self.selector.kernel_metadata.items():
            things["kernel", label] = dtype_names(self.allowed((DType[n] for n in names), [label]))
        things |= {(kind, name): () for kind, names in self.links.items() for name in names}
        for backend in selectable(self.backends - self.dropped.keys()):
            things["unrestricted", backend.whole] = ()
        nodes = (node for nodes in self.selector.delegate_nodes.values() for node in nodes)
        return things | {("node", node): () for node in nodes}


def sealed(build: ExecuTorchBuild) -> ExecuTorchBuild:
    """`build` with its digest. A model that needs nothing new leaves it, and so the header."""
    held = build.model_dump(mode="json", exclude={"digest", "models", "selector", "kernels"})
    text = json.dumps([held, sorted(build.selector.operators)], sort_keys=True)
    return build.model_copy(update={"digest": digest_of(text)})


def digest_code(build: ExecuTorchBuild) -> str:
    """C++ for the top of any source. What it adds survives stripping and section collection.

    Each source that includes it shares one copy. An object that was compiled for another lock
    brings a second, and then no lock speaks for the binary.
    """
    code = template(__file__, "lock_digest.h.in", MARK=LOCK_MARK, ID=build.digest)
    return code if build.digest else ""
