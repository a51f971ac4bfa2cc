"""What a misspelled operator name may have meant."""

import difflib
from collections.abc import Mapping, Sequence

from selbuild.model.operator import base_name

_MOST = 3
_LONGEST_COMPARED = 200


def near_names(name: str, families: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    """`families` maps base names to their overloads. The best guess comes first."""
    name = name[:_LONGEST_COMPARED]
    base = base_name(name)
    if base in families:
        return tuple(_by_overload(name, [n for n in families[base] if n != name])[:_MOST])
    bases = _near_bases(base, list(families))
    if name == base:
        return tuple(bases)
    guesses = [_by_overload(name, families[near])[0] for near in bases]
    # A name that differs in its base alone needs one slip, not two.
    return tuple(sorted(guesses, key=lambda guess: _overload(guess) != _overload(name)))


def _near_bases(base: str, known: list[str]) -> list[str]:
    # The shared `aten::` would make any two short names look alike.
    namespace, _, word = base.lower().rpartition("::")
    by_word = {n.rpartition("::")[2].lower(): n for n in known if n.startswith(f"{namespace}::")}
    close = [by_word[near] for near in difflib.get_close_matches(word, by_word, _MOST, 0.7)]
    elsewhere = [n for n in known if n.lower().endswith(f"::{word}") and n not in close]
    return [*close[:1], *elsewhere, *close[1:]][:_MOST]


def _overload(name: str) -> str:
    return name.partition(".")[2].lower()


def _by_overload(name: str, candidates: Sequence[str]) -> list[str]:
    def distance(candidate: str) -> float:
        return -difflib.SequenceMatcher(None, _overload(name), _overload(candidate)).ratio()

    return sorted(candidates, key=distance)
