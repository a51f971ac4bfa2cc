"""Placeholder: replaced by the trace reader."""

from selbuild.model.selector import Selector


def is_trace(text: str) -> bool:
    return False


def read_trace(text: str, path: str) -> Selector:
    raise NotImplementedError
