"""Hands the bytes of an input to the reader of their shape."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from selbuild.binary.detect import NATIVE
from selbuild.diagnostics import failure
from selbuild.formats.file_kinds import C_SUFFIXES, ZIP, FileKind, kind_by_signature
from selbuild.formats.resemblance import opens_with_selector_key, starts_as_selection
from selbuild.formats.text import Buffer, decode, log_text, reject_broken_text
from selbuild.formats.trace import read_trace
from selbuild.inputs.classify import KERNEL_LIBRARY, NO_INPUT, POLICY, is_trace_log, model_arrays
from selbuild.model.selection import DependencyGraph, Shape
from selbuild.model.selector import Selector
from selbuild.runtime import OF_BINARIES, runtime_named

if TYPE_CHECKING:
    from selbuild.formats.document import Document

_NO_ARRAY = FileKind(
    "other",
    "source with no array that holds a .pte or .ptl model",
    "if it includes the model from another file, pass that file",
)


class Content(NamedTuple):
    shape: Shape
    selector: Selector
    # The `debug_info` of the operators that have none of their own.
    model: str | None = None
    # The name of the C array that holds the model.
    array: str | None = None


def read_contents(data: Buffer, path: str) -> list[Content | DependencyGraph]:
    """One for each file, or for each model in C source. A reader is imported when it is needed."""
    if kind_by_signature(data):
        return [read_model(data, path)]
    if data[:8].startswith(NATIVE):
        if models := runtime_named(OF_BINARIES).embedded_models(data, path):
            return [Content("pte", selector, array=name) for name, selector in models]
        raise failure("build-as-input", "this is a binary that embeds no model", path, NO_INPUT)
    if opens_with_selector_key(data):
        return [_read_text(decode(data, path), path)]
    if is_trace_log(data):
        text = log_text(data)
        reject_broken_text(text, path)
        return [Content("trace", read_trace(text, path))]
    if arrays := model_arrays(data, path):
        return [read_model(array.read(), path)._replace(array=array.name) for array in arrays]
    return [_read_text(decode(data, path), path)]


def read_model(data: Buffer, path: str) -> Content:
    kind = kind_by_signature(data) or ZIP
    if kind.target is None:
        raise kind.refusal(path)
    runtime = runtime_named(kind.target)
    return Content(runtime.model_shape, runtime.read_model(data, path))


def _read_text(text: str, path: str) -> Content | DependencyGraph:
    from selbuild.formats.document import parse_document
    from selbuild.formats.flat_list import is_plain_list, read_plain_list

    reject_broken_text(text, path)
    if path.lower().endswith(C_SUFFIXES) and not starts_as_selection(text):
        raise _NO_ARRAY.refusal(path)
    if is_plain_list(text):
        return Content("list", read_plain_list(text, path))
    return _read_structured(parse_document(text, path))


def _read_structured(document: Document) -> Content | DependencyGraph:
    from selbuild.formats import model_info
    from selbuild.formats.dependency_graph import read_dependency_graph
    from selbuild.formats.flat_list import read_flat_list
    from selbuild.formats.selector import read_selector, take_sole_model

    data = document.data
    if isinstance(data, dict):
        if "digests" in data and "selector" in data:
            raise failure("build-as-input", "this is a lock, and no input", document.path, NO_INPUT)
        if "deny" in data or "budgets" in data:
            raise POLICY.refusal(document.path)
        if "operators" in data or model_info.OWN_KEYS.isdisjoint(data):
            model = take_sole_model(data)
            return Content("selector", read_selector(document), model)
        return Content("model info", model_info.read_model_info(document))
    keys = (
        data[0].keys() if isinstance(data, list) and data and isinstance(data[0], dict) else set()
    )
    if keys & {"name", "depends"}:
        return read_dependency_graph(document)
    if keys & {"op", "func"}:
        raise KERNEL_LIBRARY.refusal(document.path)
    return Content("list", read_flat_list(document))
