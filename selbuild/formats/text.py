"""Files to bytes and to text, in whatever encoding they were saved; and places in that text."""

import hashlib
import json
import mmap
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from selbuild.diagnostics import Location, SelbuildError, failure
from selbuild.formats import limits
from selbuild.model.selection import Source

Buffer = bytes | mmap.mmap
StrPath = str | os.PathLike[str]

STDIN = "-"
LFS_POINTER = "version https://git-lfs"
# A pipe cannot be mapped, so a model that arrives through one is held in memory.
_PIPE_BYTES = 512 * 2**20
_CONFLICT_MARKER = re.compile(r"^(?:<{7}|>{7})(?: |$)", re.MULTILINE)

_KEPT_TEXTS = 32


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
    limits.require(len(data), _PIPE_BYTES, "bytes from a pipe", path)
    return data


def unreadable(path: StrPath, problem: Exception) -> SelbuildError:
    reason = getattr(problem, "strerror", None) or problem
    return failure("unreadable", f"cannot read it: {reason}", display_path(path))


def read_text(path: StrPath) -> str:
    with open_buffer(path) as data:
        return decode(data, display_path(path))


def head_text(file: Path | Buffer) -> str:
    """The start of a file, `tidied`; empty unless it is a regular file that can be read."""
    if isinstance(file, Path):
        try:
            with open_buffer(file) if file.is_file() else nullcontext(b"") as data:
                return head_text(data)
        except (SelbuildError, OSError):
            return ""
    return tidied(as_text(file[: 2**16]))


def as_text(data: bytes) -> str:
    """Bytes that are not Unicode, such as a comment in a legacy encoding, become U+FFFD."""
    return data.decode(json.detect_encoding(data), "replace")


def decode(data: Buffer, path: str) -> str:
    """The text of a file, `tidied`. Raises SelbuildError for a binary or a huge one."""
    if is_binary(data):
        message = "this is neither text nor a model that selbuild reads"
        hint = "pass a .pte, .bpte or .ptl model, a selector or an operator list"
        raise failure("unknown-format", message, path, hint)
    limits.require(len(data), limits.TEXT_BYTES, "bytes of text", path)
    return tidied(as_text(data[:]))


def log_text(data: Buffer) -> str:
    """The text of a device's log. A serial console sends stray NULs, most of all at a reset."""
    return tidied(as_text(data[:].replace(b"\0", b"").lstrip(b"\xff\xfe")))


def is_binary(data: Buffer) -> bool:
    return "\0" in as_text(data[:4096]).strip("\0")


def tidied(text: str) -> str:
    """With `\\n` line ends, and without what joined files and web pages leave behind."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
    return text.replace("\ufeff", "").replace("\u200b", "").replace("\xa0", " ")


def reject_broken_text(text: str, path: str) -> None:
    """Names the usual accidents that leave something else in a file's place."""
    if not text.strip():
        hint = "check the step that writes it; a selector that selects nothing says 'operators: {}'"
        raise failure("empty-file", "the file is empty", path, hint)
    limits.require(text.count("\n"), limits.LINES, "lines", path)
    if text.startswith(LFS_POINTER):
        hint = "run 'git lfs pull', and enable LFS in the CI checkout"
        raise failure("lfs-pointer", "this is a Git LFS pointer, not the file itself", path, hint)
    reject_merge_conflict(text, path)


def reject_merge_conflict(text: str, path: str) -> None:
    if ("<<<<<<<" in text or ">>>>>>>" in text) and (marker := _CONFLICT_MARKER.search(text)):
        message, hint = "the file holds merge-conflict markers", "resolve it, or generate it again"
        place = location_at(text, marker.start(), path)
        raise failure("merge-conflict", message, place, hint)


def location_at(text: str, offset: int, path: str) -> Location:
    return Location(path, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


class Mentions:
    """Keeps the files that it has read lately, so make a new one for each report."""

    def __init__(self) -> None:
        self._text_of = lru_cache(_KEPT_TEXTS)(_text_of)

    def locate(self, source: Source, name: str) -> Location:
        """Where a text input first mentions `name`; otherwise just the file."""
        text = self._text_of(source.path) if name and source.shape not in ("pte", "ptl") else ""
        for spelling in dict.fromkeys((name, name.replace("::", ".", 1))):
            # The name comes first in the pattern, so that it is searched for as plain text.
            escaped = re.escape(spelling)
            pattern = rf"{escaped}(?<![\w:]{escaped})(?:\.default)?(?![\w.])"
            if spelling in text and name and (found := re.search(pattern, text)):
                return location_at(text, found.start(), source.path)
        return Location(source.path)


def _text_of(path: str) -> str:
    try:
        # A pipe cannot be read twice.
        return read_text(path) if Path(path).is_file() else ""
    except SelbuildError:
        return ""
