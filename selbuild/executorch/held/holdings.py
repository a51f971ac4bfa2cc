"""What the judge may ask of any evidence about a runtime."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.release.possible import Releases, recorded
from selbuild.model.finding import Answer, Unjudged
from selbuild.model.kernel_key import DEFAULT_KEY
from selbuild.model.operator import Operator
from selbuild.model.selection import Source


class Slot(NamedTuple):
    """One kernel in the registry."""

    # What registers it, for a message.
    by: str
    # What it takes, as the runtime compares it.
    key: str = DEFAULT_KEY


class Wanted(NamedTuple):
    """One operator of an input."""

    source: Source
    entry: Operator
    # The names that the runtime will look up for it.
    names: tuple[str, ...]


class Holdings(ABC):
    """It says what is there, what it cannot show, and how a gap is mended. It gives no verdict."""

    # Whether operators were left out of it. If not, it has every kernel that there is.
    is_selective = True
    # The selection that its kernels were compiled with, where that is known.
    build: ExecuTorchBuild | None = None
    backends: Collection[str] = ()
    # What is left out of each backend that is not whole.
    dropped: Mapping[str, frozenset[str]] = MappingProxyType({})
    # The operators that it registers whether or not a model calls them.
    always_registered: Collection[str] = ()
    # Whether the optimized kernels replace the portable ones, where that is known.
    is_optimized: bool | None = None
    # Whether its Cortex-M core has vector instructions, likewise.
    has_mve: bool | None = None

    @abstractmethod
    def slots(self, name: str) -> Sequence[Slot]:
        """The kernels that it registers for an operator."""

    @abstractmethod
    def without_operator(self, wanted: Wanted, lacking: Sequence[str]) -> Iterable[Answer]:
        """Why it has no slot for `lacking`, or why it may have one all the same."""

    @abstractmethod
    def without_backend(self, source: Source, name: str) -> Answer:
        """Likewise for a backend."""

    def releases(self) -> Releases | None:
        """Those that it may be; none for one that is not known. None leaves it to the options."""
        return recorded(self.build) if self.build else None

    def flaws(self, wanted: Wanted) -> Iterable[Answer]:
        """What only this kind of evidence can show of an operator that has its slots."""
        return ()

    def blind_spots(self, source: Source) -> Iterable[Unjudged]:
        return ()
