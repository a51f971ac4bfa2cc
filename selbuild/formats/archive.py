"""Zip archives that may be damaged, or made to expand without bound."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from selbuild.formats import limits
from selbuild.formats.flatbuffer import Damaged
from selbuild.formats.pickles import Span
from selbuild.formats.text import Buffer

DIRECTORY_BYTES = 16 * 2**20
ENTRY_BYTES = 64 * 2**20

_CHUNK = 2**20
# The signature, and the sizes of the name and the padding that come before the content.
_LOCAL_HEADER = struct.Struct("<4s22xHH")


class Archive:
    """Use it inside `reporting_damage`."""

    def __init__(self, data: Buffer, path: str) -> None:
        self._data, self._path = data, path
        with _as_damage("its zip directory cannot be read"):
            self._zip = zipfile.ZipFile(_BufferFile(data, path))
        self.names = self._zip.namelist()

    def size(self, name: str) -> int:
        """As the directory states it. No more than that is ever unpacked."""
        return self._zip.getinfo(name).file_size

    def read(self, name: str, most: int | None = None) -> bytes:
        """An entry's content, checked against its checksum."""
        most = ENTRY_BYTES if most is None else most
        # zipfile puts no bound on one step of the other methods, and no device reads them.
        if self._zip.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Damaged("it is compressed by a method other than deflate")
        content = bytearray()
        with _as_damage("a zip entry cannot be read"), self._zip.open(name) as entry:
            while chunk := entry.read(_CHUNK):
                content += chunk
                limits.require(len(content), most, "bytes in a zip entry", self._path)
        return bytes(content)

    def span(self, name: str) -> Span:
        """An entry's content. One that is not compressed stays in place, whatever its size."""
        entry = self._zip.getinfo(name)
        if entry.compress_type != zipfile.ZIP_STORED:
            content = self.read(name)
            return Span(content, 0, len(content))
        header_end = entry.header_offset + _LOCAL_HEADER.size
        signature, *sizes = _LOCAL_HEADER.unpack(self._data[entry.header_offset : header_end])
        start = header_end + sum(sizes)
        if signature != b"PK\x03\x04" or not 0 < start <= len(self._data) - entry.file_size:
            raise Damaged("a zip entry is not where the directory says")
        return Span(self._data, start, start + entry.file_size)


@contextmanager
def _as_damage(reason: str) -> Iterator[None]:
    try:
        yield
    # RuntimeError is for encryption and other features that zipfile lacks.
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        raise Damaged(reason) from None


class _BufferFile(io.RawIOBase):
    """A buffer as a file; zipfile cannot use a memory map before Python 3.13."""

    def __init__(self, data: Buffer, path: str) -> None:
        self._data, self._path, self._position = data, path, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, len(self._data))[whence]
        if position < 0:
            raise OSError("before the start")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        start = min(self._position, len(self._data))
        end = len(self._data) if size < 0 else min(start + size, len(self._data))
        # Only the directory is read in so large a piece, and each of its entries becomes an object.
        limits.require(end - start, DIRECTORY_BYTES, "bytes of zip directory", self._path)
        self._position = end
        return self._data[start:end]
