"""Releases: their numbers, and what each offers. docs/maintaining.md says how `known/` is made."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from selbuild.diagnostics import failure, quoted
from selbuild.formats.text import read_text

VERSION_FILE = "version.txt"
_SPELLING = re.compile(r"(?:executorch==|v)?([0-9]{1,3})\.([0-9]{1,3})(?:\.[0-9][\w.+-]*)?", re.I)

# By section: each kernel library and each backend, and these. Then by name.
Facts = Mapping[str, Mapping[str, Any]]
PRIMS, FILES, MARKS, KERNEL_LABELS = "prim operators", "file features", "log texts", "labels"
# In a section whose list may be incomplete.
OTHERS = "*"

KNOWN = Path(__file__).with_name("known")


def parse_release(spelling: str) -> str | None:
    """`1.5` for that, `1.5.1`, `v1.5.0` or `1.5.0a0`."""
    match = _SPELLING.fullmatch(spelling.strip())
    return match and f"{int(match[1])}.{int(match[2])}"


def numbers(release: str) -> tuple[int, int]:
    major, minor = release.split(".")
    return int(major), int(minor)


def settled_release(named: str | None, checkout: Path | None) -> str | None:
    """Raises SelbuildError if the one that the user names is no release, or not the checkout's."""
    file = checkout and checkout / VERSION_FILE
    own = parse_release(read_text(file)) if file and file.is_file() else None
    if named is None:
        return own
    if (release := parse_release(named)) is None:
        message = f"{quoted(named)} is not a release of ExecuTorch"
        raise failure("usage", message, help="write its number, as in --release 1.5")
    if own not in (None, release):
        message = f"--release is {release}, and the checkout is {own}"
        raise failure("usage", message, help="leave it out: a checkout implies it")
    return release


@dataclass(frozen=True, eq=False)
class Release:
    name: str
    facts: Facts

    def section(self, name: str) -> Mapping[str, Any]:
        return self.facts.get(name, {})

    def libraries_with(self, operator: str) -> list[str]:
        return [n for n, facts in self.facts.items() if operator in facts and n != KERNEL_LABELS]

    def offers(self, section: str, name: str) -> bool | None:
        """None where that is not known."""
        names = self.facts.get(section, {OTHERS: {}})
        return name in names or (None if OTHERS in names else False)


def changes(old: Facts, new: Facts) -> dict[str, dict[str, Any]]:
    """What `changed` needs to make `new` of `old`. Null stands for what went."""
    found: dict[str, dict[str, Any]] = {}
    for section in sorted({*old, *new}):
        before, after = old.get(section, {}), new.get(section, {})
        for name in sorted({*before, *after}):
            if before.get(name) != after.get(name):
                found.setdefault(section, {})[name] = after.get(name)
    return found


def changed(old: Facts, news: Facts) -> Facts:
    facts = dict(old)
    for section, names in news.items():
        joined = {**old.get(section, {}), **names}
        facts[section] = {name: fact for name, fact in joined.items() if fact is not None}
    return facts


@cache
def known_releases() -> Mapping[str, Release]:
    """Oldest first. Each file holds the changes since the release before it."""
    releases: dict[str, Release] = {}
    facts: Facts = {}
    for file in sorted(KNOWN.glob("*.json"), key=lambda file: numbers(file.stem)):
        facts = changed(facts, json.loads(file.read_bytes()))
        releases[file.stem] = Release(file.stem, facts)
    return releases


def in_any_release(section: str) -> dict[str, Any]:
    """Each with its newest fact."""
    return {n: fact for r in known_releases().values() for n, fact in r.section(section).items()}
