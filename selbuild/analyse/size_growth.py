"""What grew from one binary to the next."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from selbuild.analyse.size import Sizes
from selbuild.diagnostics import failure
from selbuild.formats.text import read_text


class _Own(BaseModel):
    own: int
    missing: tuple[str, ...] = ()


class Baseline(BaseModel):
    """What is compared: the same fields as in the JSON report."""

    report: Literal["size"]
    version: Literal[1]
    parts: dict[str, int]
    operators: dict[str, _Own]
    models: dict[str, _Own]

    @staticmethod
    def of(sizes: Sizes) -> Baseline:
        operators = {name: _Own(own=cost.own) for name, cost in sizes.operators.items()}
        models = {name: _Own(own=c.own, missing=c.missing) for name, c in sizes.models.items()}
        parts = dict(sizes.parts)
        return Baseline(report="size", version=1, parts=parts, operators=operators, models=models)

    @staticmethod
    def read(path: Path) -> Baseline:
        try:
            return Baseline.model_validate_json(read_text(path))
        except ValidationError:
            message = "this is neither a binary nor a report of 'selbuild size --format json'"
            raise failure("unknown-format", message, str(path)) from None


@dataclass(frozen=True)
class Change:
    name: str
    # None where it is not there.
    old: int | None
    new: int | None

    @property
    def growth(self) -> int:
        return (self.new or 0) - (self.old or 0)


@dataclass(frozen=True)
class Growth:
    baseline: str
    total: Change
    # Only what changed, with what grew most first.
    parts: tuple[Change, ...]
    operators: tuple[Change, ...]
    models: tuple[Change, ...]


def growth(name: str, old: Baseline, new: Baseline) -> Growth:
    def own(costs: Mapping[str, _Own]) -> dict[str, int]:
        # A model's bytes in a binary that cannot run it mean nothing.
        return {key: cost.own for key, cost in costs.items() if not cost.missing}

    return Growth(
        name,
        Change("total", sum(old.parts.values()), sum(new.parts.values())),
        _changes(old.parts, new.parts),
        _changes(own(old.operators), own(new.operators)),
        _changes(own(old.models), own(new.models)),
    )


def _changes(old: Mapping[str, int], new: Mapping[str, int]) -> tuple[Change, ...]:
    changes = (Change(name, old.get(name), new.get(name)) for name in {*old, *new})
    return tuple(sorted((c for c in changes if c.old != c.new), key=lambda c: (-c.growth, c.name)))
