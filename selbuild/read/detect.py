"""Tells an input's shape from its content, and hands it to that shape's reader."""

from __future__ import annotations

from selbuild.diagnostics import failure
from selbuild.model.selection import DependencyGraph, Shape
from selbuild.model.selector import Selector
from selbuild.read import model_info
from selbuild.read.dependency_graph import is_dependency_graph, read_dependency_graph
from selbuild.read.document import Document, parse_document
from selbuild.read.flat_list import is_plain_list, read_flat_list, read_plain_list
from selbuild.read.ptl import is_pytorch_file, read_ptl
from selbuild.read.selector import read_selector
from selbuild.read.text import Buffer, decode, reject_broken_text
from selbuild.read.trace import is_trace, read_trace

Content = tuple[Shape, Selector] | DependencyGraph


def is_executorch_file(data: Buffer) -> bool:
    """Whether it is a program, a bundle or a weights file, of any version."""
    # Text can have such letters too, but not after a root offset, which holds a zero byte.
    return data[4:6] in (b"ET", b"BP", b"FT") and data[6:8].isdigit() and 0 in data[:4]


def read_content(data: Buffer, path: str) -> Content:
    if is_executorch_file(data):
        # Only here, because importing flatbuffers imports NumPy wherever that is installed.
        from selbuild.read.pte import read_pte

        return "pte", read_pte(data, path)
    if is_pytorch_file(data):
        return "ptl", read_ptl(data, path)
    text = decode(data, path)
    reject_broken_text(text, path)
    if is_trace(text):
        return "trace", read_trace(text, path)
    if is_plain_list(text):
        return "list", read_plain_list(text, path)
    return _read_structured(parse_document(text, path))


def _read_structured(document: Document) -> Content:
    data = document.data
    if isinstance(data, dict):
        if "operators" in data or model_info.OWN_KEYS.isdisjoint(data):
            return "selector", read_selector(document)
        return "model info", model_info.read_model_info(document)
    if is_dependency_graph(data):
        return read_dependency_graph(document)
    first = data[0] if isinstance(data, list) and data else None
    if isinstance(first, dict) and ("op" in first or "func" in first):
        message = "this is a kernel library, which says what exists, not what a model needs"
        raise failure("not-a-model", message, document.path, "pass it with --kernels")
    return "list", read_flat_list(document)
