"""Files to bytes, and bytes to text in whatever encoding an editor or a shell saved them."""

from __future__ import annotations

import codecs
import mmap
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from selbuild.diagnostics import Location, SelbuildError, error, failure
from selbuild.read import limits

Buffer = bytes | mmap.mmap
StrPath = str | os.PathLike[str]

STDIN = "-"
# A pipe cannot be mapped, so a model that arrives through one is held in memory.
_PIPE_BYTES = 512 * 2**20
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONFLICT_MARKER = re.compile(r"^(?:<{7}|>{7})(?: |$)", re.MULTILINE)


def as_paths(paths: StrPath | Iterable[StrPath]) -> tuple[StrPath, ...]:
    """Lets a caller pass one path where several are allowed."""
    return (paths,) if isinstance(paths, str | os.PathLike) else tuple(paths)


def display_path(path: StrPath) -> str:
    return "<stdin>" if path == STDIN else os.fspath(path)


@contextmanager
def open_buffer(path: StrPath) -> Iterator[Buffer]:
    """The bytes of a file, or of `-`. Large files are mapped, so unread parts cost nothing."""
    try:
        if path == STDIN:
            data = _buffer(sys.stdin.buffer, display_path(path)) if sys.stdin else b""
        else:
            with Path(path).open("rb") as file:
                data = _buffer(file, display_path(path))
    except (OSError, ValueError) as problem:
        raise unreadable(path, problem) from None
    try:
        yield data
    finally:
        if isinstance(data, mmap.mmap):
            data.close()


def _buffer(file: BinaryIO, path: str) -> Buffer:
    try:
        status = os.fstat(file.fileno())
    except OSError:  # A stream in memory.
        return file.read()
    if stat.S_ISREG(status.st_mode):
        if status.st_size < 2**20:
            return file.read()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    data = file.read(_PIPE_BYTES + 1)
    if len(data) > _PIPE_BYTES:
        raise limits.exceeded("bytes from a pipe", _PIPE_BYTES, Location(path))
    return data


def unreadable(path: StrPath, problem: Exception) -> SelbuildError:
    reason = getattr(problem, "strerror", None) or problem
    return failure("unreadable", f"cannot read it: {reason}", display_path(path))


def read_text(path: StrPath) -> str:
    with open_buffer(path) as data:
        return decode(data, display_path(path))


def decode(data: Buffer, path: str) -> str:
    """Text with `\\n` line ends and no byte order mark."""
    if len(data) > limits.TEXT_BYTES:
        if b"\0" in data[:4096] and _encoding(data[:4]) == "utf-8":
            raise _not_text(path)
        raise limits.exceeded("bytes of text", limits.TEXT_BYTES, Location(path))
    encoding = _encoding(data[:4])
    try:
        text = data[:].decode(encoding)
    except UnicodeDecodeError:
        # Names are ASCII, so the other bytes are in comments, where a wrong guess is harmless.
        fallback = "cp1252" if encoding == "utf-8" else encoding
        text = data[:].removeprefix(codecs.BOM_UTF8).decode(fallback, "replace")
    # A serial console may send a stray NUL; a binary file has one early on.
    if "\0" in text[:4096].strip("\0"):
        raise _not_text(path)
    text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
    if not text.isascii():
        # Concatenated files hold marks in the middle; web pages leave odd spaces behind.
        text = text.replace("\ufeff", "").replace("\u200b", "").replace("\xa0", " ")
    return text


def _not_text(path: str) -> SelbuildError:
    return failure(
        "unknown-format",
        "this is neither text nor a model that selbuild reads",
        path,
        "pass a .pte, .bpte or .ptl model, a selector or an operator list",
    )


def _encoding(head: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    zeros = [byte == 0 for byte in head]
    if zeros == [False, True, False, True]:
        return "utf-16-le"
    return "utf-16-be" if zeros == [True, False, True, False] else "utf-8"


def reject_broken_text(text: str, path: str) -> None:
    """Names the usual accidents that leave something else in a file's place."""
    if not text.strip():
        raise failure(
            "empty-file",
            "the file is empty",
            path,
            "check the step that writes it; to select nothing on purpose, write 'operators: {}'",
        )
    if text.count("\n") > limits.LINES:
        raise limits.exceeded("lines", limits.LINES, Location(path))
    if text.startswith("version https://git-lfs"):
        raise failure(
            "lfs-pointer",
            "this is a Git LFS pointer, not the file itself",
            path,
            "run 'git lfs pull', and enable LFS in the CI checkout",
        )
    if ("<<<<<<<" in text or ">>>>>>>" in text) and (marker := _CONFLICT_MARKER.search(text)):
        raise SelbuildError(
            error(
                "merge-conflict",
                "the file holds merge-conflict markers",
                location_at(text, marker.start(), path),
                "resolve the conflict, or generate the file again",
            )
        )


def location_at(text: str, offset: int, path: str) -> Location:
    return Location(path, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))
