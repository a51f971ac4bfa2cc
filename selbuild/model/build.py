"""What was selected for a runtime. Headers are rendered from it, and the lock is its JSON."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Protocol

from pydantic import Field, PlainSerializer

from selbuild.model.dtype import DType
from selbuild.model.frozen import Frozen
from selbuild.model.operator import DtypeSet
from selbuild.model.selector import Selector

Target = Literal["pytorch", "executorch"]

# Both runtimes' code generators look for the first under this name.
SELECTOR_PATH = "selected_operators.yaml"
LOCK_PATH = "selbuild.lock"

# In the order of a report. `unrestricted` is for a whole kind of thing that a build keeps.
Kind = Literal[
    "unrestricted", "operator", "kernel", "class", "feature", "library", "backend", "node"
]
# Each thing in a build, with its traits: dtypes, or words such as `root`.
Inventory = dict[tuple[Kind, str], tuple[str, ...]]
# The names of the `unrestricted` things.
WHOLE_KINDS: Mapping[Kind, str] = {
    "operator": "every operator",
    "kernel": "every dtype",
    "class": "every custom class",
    "feature": "every build feature",
}


class DtypeTable(Frozen):
    """What `should_include_kernel_dtype` answers, by PyTorch kernel tag or ExecuTorch label."""

    labels: dict[str, DtypeSet] = Field(default_factory=dict)
    keeps_others: bool = Field(default=True, description="The answer for any other label.")

    def allows(self, label: str, dtype: DType) -> bool:
        return dtype in self.labels[label] if label in self.labels else self.keeps_others

    @property
    def keeps_everything(self) -> bool:
        return self.keeps_others and not self.labels


class Build(Frozen):
    """Each runtime has a subclass, which adds what its headers hold."""

    is_binary: ClassVar[bool] = False

    target: Target
    models: tuple[str, ...] = Field(default=(), description="The models that it was made for.")
    selector: Annotated[Selector, PlainSerializer(Selector.to_dict)] = Field(
        description="What the runtime's code generator reads."
    )
    dtypes: DtypeTable = Field(default_factory=DtypeTable)

    @abstractmethod
    def has_operator(self, name: str, *, root: bool = True) -> bool:
        """Whether a model can call `name`; or, if not `root`, whether another operator can."""

    @abstractmethod
    def inventory(self) -> Inventory:
        """All that it holds, for comparing it with another build."""

    def whole_kinds(self, *others: str) -> Inventory:
        """The start of its inventory. `others` are the kinds that only one runtime has."""
        kinds = {"operator"} if self.selector.include_all_operators else set()
        kinds.update(others, ["kernel"] * self.dtypes.keeps_everything)
        return {("unrestricted", name): () for kind, name in WHOLE_KINDS.items() if kind in kinds}

    @property
    def links(self) -> Mapping[Kind, frozenset[str]]:
        """The kernel libraries and backends that the app must link."""
        return {}


class Held(Protocol):
    """What a runtime holds, as a `Build` or a binary shows it. See `Build` for the members."""

    is_binary: ClassVar[bool]

    @property
    def target(self) -> Target: ...

    @property
    def selector(self) -> Selector: ...

    @property
    def links(self) -> Mapping[Kind, frozenset[str]]: ...

    def has_operator(self, name: str) -> bool: ...

    def inventory(self) -> Inventory: ...
