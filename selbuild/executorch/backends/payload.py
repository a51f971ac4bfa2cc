"""What the readers of all payloads share."""

from collections.abc import Iterable

from selbuild.formats.flatbuffer import Damaged, Flatbuffer, Table
from selbuild.model import features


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
