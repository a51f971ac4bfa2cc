"""What a runtime holds. Headers are rendered from it, and every verdict is a question put to it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field, PlainSerializer

from selbuild.model.dtype import DType
from selbuild.model.frozen import Frozen
from selbuild.model.names import DtypeSet
from selbuild.model.selector import Selector

if TYPE_CHECKING:
    from selbuild.model.judgement import Gap, Need, Opening, Unjudged
    from selbuild.model.selection import Source
    from selbuild.runtime import Context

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
    """Each runtime has a subclass, which adds what its headers hold and answers the questions."""

    # Whether it was read from what the linker made, and is no selection.
    is_binary: ClassVar[bool] = False

    target: Target
    models: tuple[str, ...] = Field(default=(), description="The models that it was made for.")
    selector: Annotated[Selector, PlainSerializer(Selector.to_dict)] = Field(
        description="What the runtime's code generator reads."
    )
    dtypes: DtypeTable = Field(default_factory=DtypeTable)

    @abstractmethod
    def render(self) -> dict[str, str]:
        """The text of each file that the runtime's build reads, by its path in the directory."""

    @abstractmethod
    def advice(self, directory: Path) -> list[str]:
        """Lines that tell the user how to make their build use the files in `directory`."""

    @abstractmethod
    def has_operator(self, name: str, *, root: bool = True) -> bool:
        """Whether a model can call `name`; or, if not `root`, whether another operator can."""

    @abstractmethod
    def judge(self, sources: Iterable[Source], context: Context) -> Iterator[Gap | Unjudged]:
        """All that `sources` need and this build lacks, and what cannot be told."""

    @abstractmethod
    def needs(self, source: Source, context: Context) -> Iterator[Need]:
        """The dtypes that `source` needs, by this build's rules."""

    @abstractmethod
    def inventory(self) -> Inventory:
        """All that it holds, for comparing it with another build."""

    def kept_dtypes(self, operator: str, context: Context) -> tuple[DType, ...] | None:
        """Those that `operator` can run in; None if the build drops none by operator."""
        return None

    def beside(self, selections: Sequence[Build]) -> Build:
        """A binary answers differently once it knows what it may have been built from."""
        return self

    def nodes_named(self, name: str, source: Source) -> Iterable[tuple[str, str]]:
        """Each backend and node of `source` that `name`, such as an operator's, stands for."""
        return ()

    def whole_backends(self, source: Source, context: Context) -> Iterable[Opening]:
        """Why `source` leaves nothing to drop from a backend that can be selected in."""
        return ()

    @property
    def links(self) -> Mapping[Kind, frozenset[str]]:
        """The kernel libraries and backends that the app must link."""
        return {}
