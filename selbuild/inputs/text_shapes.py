"""The inputs that are text: traces, C source, lists, selectors, model info and graphs."""

import re

from selbuild.diagnostics import Location
from selbuild.executorch.dtypes.trace import is_trace, read_trace
from selbuild.formats import limits, model_info
from selbuild.formats.c_array import Array, find_arrays
from selbuild.formats.dependency_graph import is_dependency_graph, read_dependency_graph
from selbuild.formats.document import Document, parse_document
from selbuild.formats.flat_list import is_plain_list, read_flat_list, read_plain_list
from selbuild.formats.other_models import Kind, not_a_model
from selbuild.formats.resemblance import starts_as_selection
from selbuild.formats.selector import read_selector, take_sole_model
from selbuild.formats.text import (
    Buffer,
    decode,
    log_text,
    reject_broken_text,
    reject_merge_conflict,
)
from selbuild.inputs.detect import Content, is_model_head, read_model
from selbuild.inputs.suffixes import C_SUFFIXES
from selbuild.model.selection import DependencyGraph

POLICY = Kind(
    "a policy, which says what is allowed, not what a model needs", "pass it with --policy"
)
_LIBRARY = Kind(
    "a kernel library, which says what exists, not what a model needs", "pass it with --kernels"
)
_POLICY_KEY = re.compile(r'^(?:deny|budgets):|"(?:deny|budgets)": *\{', re.MULTILINE)
_LIBRARY_ENTRY = re.compile(r"^- (?:op|func): ", re.MULTILINE)


def is_trace_log(data: Buffer) -> bool:
    """A selector or a list may quote a trace in a comment."""
    if len(data) > limits.TEXT_BYTES or (data.find(b"-trace/") < 0 and 0 not in data[:8]):
        return False
    text = log_text(data)
    return is_trace(text) and not starts_as_selection(text)


def source_text(data: Buffer, path: str) -> str:
    """Like `decode`, with room for a model in C source."""
    return decode(data, path, limits.SOURCE_BYTES)


def model_arrays(text: str, path: str) -> list[Array]:
    return [
        array
        for array in find_arrays(text, path)
        if is_model_head(head := array.head) and head[4:6] != b"FT"
    ]


def other_document(head: str) -> Kind | None:
    """For the start of a file that one of selbuild's options takes."""
    if ("deny" in head or "budgets" in head) and _POLICY_KEY.search(head):
        return POLICY
    is_library = ("- op: " in head or "- func: " in head) and _LIBRARY_ENTRY.search(head)
    return _LIBRARY if is_library else None


def read_text_contents(data: Buffer, path: str) -> list[Content | DependencyGraph]:
    if is_trace_log(data):
        text = log_text(data)
        reject_broken_text(text, path)
        return [Content("trace", read_trace(text, path))]
    text = source_text(data, path)
    if arrays := model_arrays(text, path):
        reject_merge_conflict(text, path)
        return [read_model(array.read(), path)._replace(array=array.name) for array in arrays]
    if len(data) > limits.TEXT_BYTES:
        raise limits.exceeded("bytes of text", limits.TEXT_BYTES, Location(path))
    reject_broken_text(text, path)
    if path.lower().endswith(C_SUFFIXES) and not starts_as_selection(text):
        hint = "if it includes the model from another file, pass that file"
        raise not_a_model(Kind("source with no array that holds a .pte or .ptl model", hint), path)
    if is_plain_list(text):
        return [Content("list", read_plain_list(text, path))]
    return [_read_structured(parse_document(text, path))]


def _read_structured(document: Document) -> Content | DependencyGraph:
    data = document.data
    if isinstance(data, dict):
        if "deny" in data or "budgets" in data:
            raise not_a_model(POLICY, document.path)
        if "operators" in data or model_info.OWN_KEYS.isdisjoint(data):
            model = take_sole_model(data)
            return Content("selector", read_selector(document), model)
        return Content("model info", model_info.read_model_info(document))
    if is_dependency_graph(data):
        return read_dependency_graph(document)
    first = data[0] if isinstance(data, list) and data else None
    if isinstance(first, dict) and ("op" in first or "func" in first):
        raise not_a_model(_LIBRARY, document.path)
    return Content("list", read_flat_list(document))
