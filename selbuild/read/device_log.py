"""Finds the runtimes' own failure messages in a log, whatever the logger put around them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from selbuild.diagnostics import Location, SelbuildError
from selbuild.model.build import Target
from selbuild.model.dtype import DType
from selbuild.model.names import NAME_PATTERN
from selbuild.read import limits
from selbuild.read.text import Buffer, StrPath, decode, display_path, open_buffer

FailureKind = Literal[
    "operator",  # A model calls it, and it is not registered.
    "family",  # No overload of this base name is registered.
    "callee",  # Another operator calls it, and it is not registered.
    "kernel",  # PyTorch knows the operator and has no kernel for the backend in `detail`.
    "dtype",
    "unhandled-dtype",
    "class",
    "feature",
    "backend",
    "duplicate",
    "registry-full",
]

# Distinct failures; a device repeats the same few.
_MOST_FAILURES = 10_000
_MOST_MESSAGES = 500_000

# Matching a name takes memory for each of its parts.
_SHORT = r"(?![\w:.]{500})"
_OPERATOR = rf"{_SHORT}(?P<subject>{NAME_PATTERN})"
_CLASS = rf"{_SHORT}(?P<subject>\w+(?:\.\w+)+)"
_CLASSES = r"__torch__\.torch\.classes\."
# A label is any C string. It ends with the line, or where a logger's or a wrapper's text resumes.
_LABEL = r"(?P<subject>[^\s\"\\]{1,200}(?: (?!Exception raised|\()[^\s\"\\]{1,200}){0,8})"

# Each starts with plain text, which keeps the search of a large log quick.
_MESSAGES: tuple[tuple[Target, FailureKind, str], ...] = (
    ("executorch", "operator", rf"Missing operator: \[\d+\] {_OPERATOR}"),
    ("executorch", "operator", rf"kernel '{_OPERATOR}' not found"),
    ("executorch", "dtype", rf"dtype '(?P<dtype>\w+)' not selected for operator {_LABEL}"),
    ("executorch", "unhandled-dtype", rf"Unhandled dtype (?P<dtype>\w+) for {_LABEL}"),
    ("executorch", "backend", r"Backend (?P<subject>\S{1,200}) is not registered"),
    ("executorch", "duplicate", rf"Re-registering {_OPERATOR}"),
    (
        "executorch",
        "registry-full",
        r"The total number of kernels to be registered is larger than the limit "
        r"(?P<detail>\d{1,9}\. \d{1,9} kernels are already registered "
        r"and we're trying to register another \d{1,9})",
    ),
    ("pytorch", "operator", r"Following ops cannot be found: \[(?P<list>[\w:., ]{0,200000}\]?)"),
    ("pytorch", "callee", rf"Could not find schema for {_OPERATOR}"),
    ("pytorch", "family", rf"Unknown builtin op: {_OPERATOR}"),
    (
        "pytorch",
        "kernel",
        rf"Could not run '{_OPERATOR}' with arguments from the '(?P<detail>\w+)' backend",
    ),
    ("pytorch", "dtype", rf"dtype '(?P<dtype>\w+)' not selected for kernel tag {_LABEL}"),
    ("pytorch", "class", rf"Unknown custom class type {_CLASS}"),
    ("pytorch", "class", rf"The implementation of class {_CLASSES}{_CLASS} cannot be found"),
    ("pytorch", "class", rf"Unknown type name '{_CLASSES}{_CLASS}'"),
    ("pytorch", "class", rf"Couldn't resolve type '{_CLASSES}{_CLASS}'"),
    ("pytorch", "class", rf"Tried to instantiate class '{_CLASS}'"),
    ("pytorch", "feature", r"Required feature '(?P<subject>[^'\n]{1,200})' is not available"),
    ("pytorch", "duplicate", rf"Tried to register an operator \({_OPERATOR}"),
    ("pytorch", "duplicate", rf"Custom class with name {_CLASSES}{_CLASS} is already registered"),
    (
        "pytorch",
        "duplicate",
        r"Only a single TORCH_LIBRARY can be used to register the namespace (?P<subject>\w+)",
    ),
)
# ExecuTorch logs a dtype's code in one message and its name in another.
_DTYPES = {word: dtype for dtype in DType for word in (dtype.name, str(dtype.value))}
_TERMINAL_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}m")
# JSON, and Python's repr of an exception, escape the quotes in a message.
_ESCAPED_QUOTE = re.compile(r"\\(?:'|u0027)")


@dataclass(frozen=True)
class Failure:
    runtime: Target
    kind: FailureKind
    # An operator, a kernel label, a class, a feature or a backend.
    subject: str
    dtype: DType | None = None
    detail: str = ""


def read_log(path: StrPath) -> dict[Failure, Location]:
    """Each distinct failure with its first place, in the log's order."""
    name = display_path(path)
    with open_buffer(path) as data:
        text = _ESCAPED_QUOTE.sub("'", _TERMINAL_COLOUR.sub("", _text(data, name)))
    offsets: dict[Failure, int] = {}
    for failure, offset in _failures(text, name):
        offsets[failure] = min(offset, offsets.get(failure, offset))
        if len(offsets) > _MOST_FAILURES:
            raise limits.exceeded("distinct failures", _MOST_FAILURES, Location(name))
    places, line, previous = {}, 1, 0
    for failure, offset in sorted(offsets.items(), key=lambda item: item[1]):
        line, previous = line + text.count("\n", previous, offset), offset
        places[failure] = Location(name, line)
    return places


def _text(data: Buffer, path: str) -> str:
    try:
        return decode(data, path).replace("\0", "")
    except SelbuildError:
        # A board sends a few zero bytes as it resets; a binary file is full of them.
        head = data[:4096]
        if len(data) > limits.TEXT_BYTES or head.count(0) > max(8, len(head) // 20):
            raise
        return decode(data[:].replace(b"\0", b""), path)


def _failures(text: str, path: str) -> Iterator[tuple[Failure, int]]:
    matches = (
        (runtime, kind, match)
        for runtime, kind, pattern in _MESSAGES
        for match in re.finditer(pattern, text, re.ASCII)
    )
    seen = set()
    for count, (runtime, kind, match) in enumerate(matches):
        if count >= _MOST_MESSAGES:
            raise limits.exceeded("failure messages", _MOST_MESSAGES, Location(path))
        if match[0] in seen:
            continue
        seen.add(match[0])
        fields = match.groupdict()
        dtype = _DTYPES.get(fields.get("dtype", ""))
        if "dtype" in fields and dtype is None:
            continue
        for subject in _subjects(fields):
            yield Failure(runtime, kind, subject, dtype, fields.get("detail", "")), match.start()


def _subjects(fields: dict[str, str]) -> list[str]:
    if "list" not in fields:
        return [fields.get("subject", "")]
    # A name that nothing follows may have been cut short by the logger.
    words = dict.fromkeys(word.strip() for word in re.split(r"[,\]]", fields["list"])[:-1])
    return [word for word in words if re.fullmatch(_OPERATOR, word)]
