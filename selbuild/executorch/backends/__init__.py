"""The backends that selbuild selects inside. A new one is a folder, and a line in backends.txt.

A payload is read as *nodes*, which are text. A backend is made of *parts*, such as functions or
shaders, and each node may reach some. A part that no node reaches is dropped.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from selbuild.executorch.release.stock import BACKENDS
from selbuild.formats.flatbuffer import Damaged, Flatbuffer, Table
from selbuild.model import features
from selbuild.runtime import Context

if TYPE_CHECKING:
    from selbuild.binary.image import Image

# The parts that each node may reach, on any device. None where no rule covers it.
Reach = Mapping[str, frozenset[str] | None]


class Backend(Protocol):
    """Importing a member must be quick, since every run does."""

    # As programs name it, and as people do.
    name: str
    title: str
    # The emitted list of dropped parts, and the code of the note that says why it is empty.
    dropped_file: str
    whole_code: str
    # A pattern for the starts of its symbols.
    symbols: str
    # Text that a binary holds once parts are dropped, if it needs stubs for that.
    stub_text: bytes = b"selbuild: no stub"
    # A pattern for what a device logs when a dropped part is asked for, which is group `subject`.
    log_line: str
    # What it may refuse of a kind of node that it has, where selbuild cannot tell.
    unjudged: str = ""

    @property
    def whole(self) -> str:
        """What reports call a build of it from which nothing is dropped."""
        return f"all of {self.title}"

    def read_payload(self, program: Flatbuffer, span: range, /) -> Iterable[str]:
        """Its nodes. What cannot be read gives a node that no rule covers."""

    def kind(self, node: str, /) -> str | None:
        """The name under which the backend looks it up. None if it does not, or for no node."""

    def kinds_in(self, checkout: Path) -> frozenset[str]:
        """All that a checkout's backend has. Empty if its sources cannot tell."""

    def aliases(self, node: str, /) -> Iterable[str]:
        """Other names that a user may ask for a node by: operators, kinds and dtypes."""

    def uncovered(self, context: Context) -> str | None:
        """Why the rules do not hold for the release or the checkout, if they do not."""

    def files_read(self, context: Context) -> Iterable[Path]:
        """The checkout's files that the rules depend on."""

    def parts(self, context: Context) -> frozenset[str]:
        """All that may be dropped. What is not here is always kept."""

    def reached(self, nodes: Collection[str], context: Context) -> Reach: ...

    def most_telling(self, parts: Collection[str]) -> str:
        """The one to name in a message."""

    def files(self, dropped: Sequence[str], release: str | None) -> dict[str, str]:
        """What a build needs, besides or in place of `dropped_file`; always the same paths.

        `release` is the one whose stored rules chose `dropped`, unless a checkout's did.
        """

    def advice(self, directory: Path, count: int) -> list[str]:
        """How a build without CMake uses those files."""

    def dropped_in(self, images: Sequence["Image"], stubs: frozenset[str]) -> frozenset[str]:
        """The parts that a binary lacks. `stubs` are the texts beside each use of `stub_text`."""

    def possible_releases(self, dropped: frozenset[str]) -> Sequence[str] | None:
        """Those that a binary may be of; none if it is whole. None if `dropped_in` is exact."""
        return None


class Graph(Flatbuffer):
    """The flatbuffer at `place`, which lies in the payload at `span` and has one of `versions`."""

    def __init__(self, program: Flatbuffer, span: range, place: range, *versions: bytes) -> None:
        if (
            place.stop > span.stop
            or program.data[place.start + 4 : place.start + 8] not in versions
        ):
            raise Damaged("it is not a graph of a known version")
        super().__init__(program.data, program.path, place.start, place.stop)
        self._program = program

    def spend(self, reads: int) -> None:
        self._program.spend(reads)  # Payloads may overlap, so they share one budget.


def weights(constants: Iterable[Table]) -> set[str]:
    """The features that stand for those of `constants` which lie outside the payload."""
    keys = filter(None, (constant["named_key"] for constant in constants))
    return {features.MARK + feature for feature in features.keyed(features.WEIGHTS, keys)}


def selectable(names: Collection[str] = BACKENDS) -> list[Backend]:
    """Those of `names` that selbuild selects inside."""
    folders = (stock.folder for name, stock in BACKENDS.items() if name in names and stock.folder)
    return [import_module(f"{__name__}.{folder}.backend").BACKEND for folder in folders]
