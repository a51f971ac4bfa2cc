"""Selector files: torchgen's format, as it and model_tracer write it."""

from typing import Any

from selbuild.formats import limits
from selbuild.formats.document import Document
from selbuild.model.frozen import as_list
from selbuild.model.selector import FILE_KEYS, Selector


def read_selector(document: Document) -> Selector:
    if not isinstance(data := document.data, dict):
        return document.validated(Selector, data)
    # The model has more fields than a file may.
    for key in (key for key in data if key not in FILE_KEYS and key != "$schema"):
        document.unknown_key((key,), FILE_KEYS)
    if isinstance(operators := data.get("operators"), dict):
        limits.require(len(operators), limits.OPERATORS, "operators", document.path)
    keys = data.get("et_kernel_metadata")
    _require_few_tensors(list(keys.values()) if isinstance(keys, dict) else [], ";", document.path)
    _require_few_tensors([data.get("debug_info")], "(", document.path)
    return document.validated(Selector, {key: data[key] for key in data.keys() & FILE_KEYS})


def take_sole_model(data: dict[str, Any]) -> str | None:
    """Removes and returns the one `debug_info` entry that all operators have, if there is one.

    Without it, a model's entries equal those of other models and are not built again.
    """
    section = data.get("operators")
    entries = list(section.values()) if isinstance(section, dict) else []
    if not entries or not all(type(entry) is dict for entry in entries):
        return None
    shared = entries[0].get("debug_info")
    if type(shared) is not list or len(shared) != 1 or not isinstance(shared[0], str):
        return None
    if any(entry.get("debug_info") != shared for entry in entries):
        return None
    for entry in entries:
        entry.pop("debug_info", None)  # Aliases can make two entries one object.
    return shared[0]


def _require_few_tensors(lists: list[Any], mark: str, path: str) -> None:
    """`mark` is the character that each tensor has once."""
    texts = (text for value in map(as_list, lists) if type(value) is list for text in value)
    limits.require(
        sum(text.count(mark) for text in texts if isinstance(text, str)),
        limits.TENSORS,
        "tensors in keys or calls",
        path,
    )
