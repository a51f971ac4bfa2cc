"""Tells an input's shape from its content, and hands it to that shape's reader."""

from __future__ import annotations

from typing import NamedTuple

from selbuild.diagnostics import failure
from selbuild.model.selection import DependencyGraph, Shape
from selbuild.model.selector import Selector
from selbuild.read import model_info
from selbuild.read.dependency_graph import is_dependency_graph, read_dependency_graph
from selbuild.read.document import Document, parse_document
from selbuild.read.flat_list import is_plain_list, read_flat_list, read_plain_list
from selbuild.read.selector import read_selector, take_sole_model
from selbuild.read.text import Buffer, decode, reject_broken_text
from selbuild.runtimes.executorch.trace import is_trace, read_trace
from selbuild.runtimes.pytorch.ptl import is_pytorch_file, read_ptl


class Content(NamedTuple):
    shape: Shape
    selector: Selector
    # The `debug_info` of the operators that have none of their own.
    model: str | None = None


def is_executorch_file(data: Buffer) -> bool:
    """Whether it is a program, a bundle or a weights file, of any version."""
    # Text can have such letters too, but not after a root offset, which holds a zero byte.
    return data[4:6] in (b"ET", b"BP", b"FT") and data[6:8].isdigit() and 0 in data[:4]


def read_content(data: Buffer, path: str) -> Content | DependencyGraph:
    if is_executorch_file(data):
        # Only here, because importing flatbuffers imports NumPy wherever that is installed.
        from selbuild.runtimes.executorch.pte import read_pte

        return Content("pte", read_pte(data, path))
    if is_pytorch_file(data):
        return Content("ptl", read_ptl(data, path))
    text = decode(data, path)
    reject_broken_text(text, path)
    if is_trace(text):
        return Content("trace", read_trace(text, path))
    if is_plain_list(text):
        return Content("list", read_plain_list(text, path))
    return _read_structured(parse_document(text, path))


def _read_structured(document: Document) -> Content | DependencyGraph:
    data = document.data
    if isinstance(data, dict):
        if "deny" in data or "budgets" in data:
            message = "this is a policy, which says what is allowed, not what a model needs"
            raise failure("not-a-model", message, document.path, "pass it with --policy")
        if "operators" in data or model_info.OWN_KEYS.isdisjoint(data):
            model = take_sole_model(data)
            return Content("selector", read_selector(document), model)
        return Content("model info", model_info.read_model_info(document))
    if is_dependency_graph(data):
        return read_dependency_graph(document)
    first = data[0] if isinstance(data, list) and data else None
    if isinstance(first, dict) and ("op" in first or "func" in first):
        message = "this is a kernel library, which says what exists, not what a model needs"
        raise failure("not-a-model", message, document.path, "pass it with --kernels")
    return Content("list", read_flat_list(document))
