"""From a file, a package or a folder to the images that run together."""

from __future__ import annotations

import io
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath

from selbuild.binary import detect
from selbuild.binary.image import Image, Unsupported
from selbuild.diagnostics import Location, failure, quoted
from selbuild.formats import limits
from selbuild.formats.archive import Archive
from selbuild.formats.flatbuffer import Damaged
from selbuild.formats.text import Buffer, open_buffer, reject_broken_text

# Of all the libraries in one package, once unpacked; and how far beyond the package's own size.
PACKAGE_BYTES = 4 * 2**30
EXPANSION = 100

_ALWAYS_UNPACKED = 16 * 2**20
_ANDROID_ABIS = ("arm64-v8a", "armeabi-v7a", "x86", "x86_64", "riscv64")
_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_APPLE_PLATFORM = re.compile(r"([a-z]+)-.*?(-simulator|-maccatalyst)?")
_WHAT_TO_PASS = "pass an ELF or Mach-O binary, a static archive, an AAR, APK or xcframework"


@dataclass(frozen=True)
class Binary:
    """The images of one ABI."""

    path: str
    abi: str
    images: tuple[Image, ...]
    # Whether its package or folder holds other ABIs too.
    has_siblings: bool = False

    @property
    def name(self) -> str:
        return f"{self.path} ({self.abi})" if self.has_siblings else self.path


def read_binaries(path: Path, words: tuple[bytes, ...] = ()) -> list[Binary]:
    """With `words`, a static archive's members that hold none of them may be left out."""
    if path.is_dir():
        found = list(_folder(path, words))
    elif detect.is_package(path):
        found = _by_abi(str(path), _package(path, words))
    else:
        with open_buffer(path) as data, _reporting(str(path)):
            if not data[:8].startswith(detect.NATIVE):
                if data[:1024].isascii():
                    reject_broken_text(data[:1024].decode(), str(path))
                raise failure("unknown-format", "this is not a binary", str(path), _WHAT_TO_PASS)
            found = _by_abi(str(path), ((path, i) for i in _images(data, path.name, words)))
    if not found:
        raise failure("unknown-format", "it holds no native code", str(path), _WHAT_TO_PASS)
    return found


@contextmanager
def _reporting(path: str, member: str = "") -> Iterator[None]:
    what = quoted(member) if member else "this binary"
    try:
        yield
    except (Damaged, struct.error) as problem:
        reason = problem if isinstance(problem, Damaged) else "a table is cut short"
        message = f"{what} is truncated or damaged: {reason}"
        raise failure("damaged-binary", message, path, "copy or build it again") from None
    except Unsupported as problem:
        reason, hint = problem.args
        raise failure("unsupported-binary", f"cannot read {what}: {reason}", path, hint) from None


def _folder(folder: Path, words: tuple[bytes, ...]) -> Iterator[Binary]:
    files = list(detect.files_under(folder))
    packages = [file for file in files if detect.is_package(file)]
    found: list[tuple[Path, Image]] = []
    for file in files:
        if file not in packages:
            with open_buffer(file) as data, _reporting(str(file)):
                found += ((file, image) for image in _images(data, file.name, words))
    yield from _builds_among(folder, found)
    for package in packages:
        yield from _by_abi(str(package), _package(package, words))


def _builds_among(folder: Path, found: list[tuple[Path, Image]]) -> Iterator[Binary]:
    """Each executable at the top is a build; failing those, the libraries together are one."""
    libraries = [(file, image) for file, image in found if image.role != "executable"]
    apps = dict.fromkeys(
        file
        for file, image in found
        if image.role == "executable" and (file.parent == folder or not libraries)
    )
    for app in apps:
        own = [(file, image) for file, image in found if file == app]
        for _, loaded in own:  # It grows by what each member loads.
            own += (e for e in libraries if _loads(loaded, *e) and e not in own)
        yield from _by_abi(str(app), own)
    if apps:
        return
    copies = {(file, file.name, _abi(file, image)) for file, image in libraries}
    if len(copies) == len({copy[1:] for copy in copies}):
        yield from _by_abi(str(folder), libraries)
        return
    # One library twice means several versions of an app, and their union is none of them.
    tops: dict[Path, list[tuple[Path, Image]]] = {}
    for file, image in found:
        top = folder if file.parent == folder else folder / file.relative_to(folder).parts[0]
        tops.setdefault(top, []).append((file, image))
    for top, inside in tops.items():
        yield from _builds_among(top, inside)


def _loads(image: Image, file: PurePath, library: Image) -> bool:
    # A library's versioned names are links to one file, and only one of them is listed.
    stems = {name.partition(".")[0] for name in image.needed}
    same_machine = library.machine == image.machine and library.role == "library"
    return same_machine and file.name.partition(".")[0] in stems


def _package(path: Path, words: tuple[bytes, ...]) -> Iterator[tuple[PurePath, Image]]:
    with open_buffer(path) as data, _reporting(str(path)):
        archive = Archive(data, str(path))
        names = sorted({n for n in archive.names if detect.may_be_native(PurePosixPath(n))})
        most = min(PACKAGE_BYTES, _ALWAYS_UNPACKED + EXPANSION * len(data))
        if sum(map(archive.size, names)) > most:
            raise limits.exceeded("bytes of libraries once unpacked", most, Location(str(path)))
        for name in names:
            content, entry = archive.read(name, archive.size(name)), PurePosixPath(name)
            if content.startswith(detect.NATIVE):
                with _reporting(str(path), name):
                    yield from ((entry, image) for image in _images(content, entry.name, words))


def _by_abi(path: str, found: Iterable[tuple[PurePath, Image]]) -> list[Binary]:
    groups: dict[str, list[Image]] = {}
    for file, image in found:
        groups.setdefault(_abi(file, image), []).append(image)
    return [Binary(path, abi, tuple(groups[abi]), len(groups) > 1) for abi in sorted(groups)]


def _abi(file: PurePath, image: Image) -> str:
    for folder, inside in zip(file.parts, file.parts[1:], strict=False):
        if folder.endswith(".xcframework") and (match := _APPLE_PLATFORM.fullmatch(inside)):
            return f"{match[1]}-{image.machine}{match[2] or ''}"
    return file.parent.name if file.parent.name in _ANDROID_ABIS else image.machine


def _images(data: Buffer, name: str, words: tuple[bytes, ...]) -> Iterator[Image]:
    if data[:8].startswith(detect.UNIVERSAL):
        from selbuild.binary.macho import slices

        for part in slices(data):
            yield from _members(part, name, words)
    else:
        yield from _members(data, name, words)


def _members(data: Buffer, name: str, words: tuple[bytes, ...]) -> Iterator[Image]:
    if data[:8] == detect.THIN_ARCHIVE:
        raise Unsupported("it is a thin archive, which only names files", "pass the linked app")
    if data[:8] != detect.ARCHIVE:
        yield _image(data, name)
        return
    is_first = True
    for member, content in _archived(data):
        is_object = content.startswith((detect.ELF, *detect.MACHO, *_BITCODE))
        # The first is read in any case, to learn the machine.
        if is_object and (is_first or not words or any(word in content for word in words)):
            is_first = False
            yield _image(content, f"{name}({member})")


def _archived(data: Buffer) -> Iterator[tuple[str, bytes]]:
    import arpy

    try:
        archive = arpy.Archive(fileobj=io.BytesIO(data) if isinstance(data, bytes) else data)
        while header := archive.read_next_header():
            end = header.file_offset + header.size
            if not header.offset < header.file_offset <= end <= len(data):
                raise Damaged("a member lies past its end")
            if isinstance(header.name, bytes):
                member = header.name.rstrip(b"\0").decode(errors="replace")
                yield member, data[header.file_offset : end]
    except (arpy.ArchiveFormatError, ValueError):
        raise Damaged("its list of members cannot be read") from None


def _image(data: Buffer, name: str) -> Image:
    if data[:4] in _BITCODE:
        raise Unsupported("it holds LLVM bitcode, and no machine code", "pass the linked app")
    if data[:4] == detect.ELF:
        from selbuild.binary.elf import read_elf

        return read_elf(data, name)
    if data[:4] not in detect.MACHO:
        raise Damaged("one of its architectures is not a binary")
    from selbuild.binary.macho import read_macho

    return read_macho(data, name)
