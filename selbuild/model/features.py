"""What a program's file asks of a runtime besides operators and nodes, as selectors spell it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from urllib.parse import quote

from selbuild.model.selection import Source

# What a payload's reader puts before a feature, to tell it from a node.
MARK = "has "
OLD_CONSTANTS = "constants in the old constant_buffer"
UNBOUNDED = "a tensor whose size has no upper bound"
# Each is followed by a key. A program's `WEIGHTS` lie in another file, and `FOUND` in one given.
WEIGHTS, FOUND = "weights ", "found "
# Marks a weights file, and then each model that was read beside one.
WEIGHTS_FILE = "a weights file"


def keyed(kind: str, keys: Iterable[str]) -> list[str]:
    return [kind + quote(key, safe="/:") for key in keys]


def with_weights(sources: Sequence[Source]) -> list[Source]:
    """The inputs that are no weights files, each told which of its weights those files hold."""
    files = [source for source in sources if _is_weights_file(source)]
    held = {feature for source in files for feature in source.selector.file_features}

    def told(source: Source) -> Source:
        features = source.selector.file_features
        wanted = {f.removeprefix(WEIGHTS): m for f, m in features.items() if f.startswith(WEIGHTS)}
        found = {FOUND + key: models for key, models in wanted.items() if FOUND + key in held}
        found[WEIGHTS_FILE] = tuple(sorted({name for models in wanted.values() for name in models}))
        selector = source.selector.model_copy(update={"file_features": features | found})
        return replace(source, selector=selector) if wanted else source

    return [told(s) for s in sources if not _is_weights_file(s)] if files else list(sources)


def _is_weights_file(source: Source) -> bool:
    return source.shape == "pte" and WEIGHTS_FILE in source.selector.file_features
