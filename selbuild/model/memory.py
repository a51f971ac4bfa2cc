"""The RAM that an app must hand to ExecuTorch for a program's methods."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote, unquote

from selbuild.collect import grouped

WIDTHS = (32, 64)
ByWidth = tuple[int, int]

_N = "([0-9]{1,19})"
_TEXT = re.compile(
    rf"planned {_N} method {_N}/{_N} early {_N}/{_N} lookups {_N}/{_N} temporary {_N}/{_N}"
    r" in (\S*)(?: besides (\S*))?(?: for (.+))?",
    re.DOTALL,
)


class Pools(NamedTuple):
    """Bytes. `planned` is exact, and the others are upper bounds."""

    planned: int = 0
    method: int = 0
    temporary: int = 0
    # What the method allocator needs in an app that has no temporary one.
    method_without_temporary: int = 0


class MethodMemory(NamedTuple):
    # Empty until a merge records it.
    model: str
    name: str
    planned: int
    # What lasts as long as the method does: from release 1.1 on, and before.
    lasting: ByWidth
    early: ByWidth
    # What it takes to look up every kernel, if nothing is given back in between.
    lookups: ByWidth
    temporary: ByWidth
    # The backends and kernels that may allocate more for themselves.
    uncounted: tuple[str, ...]

    def of(self, model: str = "") -> "MethodMemory":
        """With `model` recorded, unless one already is."""
        return self._replace(model=self.model or model)

    def pools(self, width: int, release: str | None = None) -> Pools:
        at = WIDTHS.index(width)
        lasting = (self.early if is_early(release) else self.lasting)[at]
        alone = lasting + self.lookups[at]
        # Before 1.0, kernels were always looked up in the method's pool.
        method = alone if release and release.startswith("0.") else lasting
        return Pools(self.planned, method, self.temporary[at], alone)

    def __str__(self) -> str:
        sizes = (self.lasting, self.early, self.lookups, self.temporary)
        text = "planned {} method {} early {} lookups {} temporary {} in {}".format(
            self.planned, *(f"{narrow}/{wide}" for narrow, wide in sizes), quote(self.name)
        )
        if self.uncounted:
            text += " besides " + ",".join(quote(name, ":") for name in self.uncounted)
        return f"{text} for {self.model}" if self.model else text


def parse_memory(text: str) -> MethodMemory | None:
    """The inverse of `str`."""
    if (match := _TEXT.fullmatch(text)) is None:
        return None
    *numbers, name, others, model = match.groups()
    planned, *sizes = map(int, numbers)
    lasting, early, lookups, temporary = zip(sizes[::2], sizes[1::2], strict=True)
    uncounted = () if others is None else tuple(map(unquote, others.split(",")))
    return MethodMemory(
        model or "", unquote(name), planned, lasting, early, lookups, temporary, uncounted
    )


def is_early(release: str | None) -> bool:
    return release is not None and (release == "1.0" or release.startswith("0."))


def by_model(methods: Iterable[MethodMemory]) -> dict[str, list[MethodMemory]]:
    return grouped((method.model, method) for method in methods)


def together(methods: Iterable[MethodMemory], width: int, release: str | None = None) -> Pools:
    """For methods that are all loaded at once, and run one at a time."""
    each = [method.pools(width, release) for method in methods]
    total = Pools(*map(sum, zip(*each, strict=True)))
    return total._replace(temporary=largest(each).temporary)


def largest(pools: Iterable[Pools]) -> Pools:
    return Pools(*map(max, zip(*pools, strict=True)))


def uncounted_in(methods: Iterable[MethodMemory]) -> tuple[str, ...]:
    return tuple(sorted({name for method in methods for name in method.uncounted}))
