"""From a file, a package or a folder to the images that run together."""

import io
import os
import re
import struct
import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePath, PurePosixPath

from selbuild.binary import detect
from selbuild.binary.image import Image, Unsupported
from selbuild.collect import grouped
from selbuild.diagnostics import failure, listed, quoted
from selbuild.formats import limits
from selbuild.formats.archive import Archive
from selbuild.formats.flatbuffer import Damaged
from selbuild.formats.text import Buffer, StrPath, open_buffer, reject_broken_text

# Of all the libraries in one package, once unpacked; and how far beyond the package's own size.
PACKAGE_BYTES = 4 * 2**30
EXPANSION = 100

_ALWAYS_UNPACKED = 16 * 2**20
_ANDROID_ABIS = ("arm64-v8a", "armeabi-v7a", "x86", "x86_64", "riscv64")
_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_APPLE_PLATFORM = re.compile(r"([a-z]+)-.*?(-simulator|-maccatalyst)?")
_UNVERSIONED = re.compile(r"(?:\.\d+)+(?=$|\.dylib)")
# What reaches a device. Beside it lie symbols, and copies for the store or for an app's build.
_INSTALLED = {".aab": r"[^/]+/lib/", ".aar": "(?!prefab/)", ".ipa": "Payload/"}
_WHAT_TO_PASS = "pass an ELF or Mach-O binary, a static archive, an AAR, APK or xcframework"


@dataclass(frozen=True)
class Binary:
    """The images of one program, for one ABI."""

    path: str
    abi: str
    images: tuple[Image, ...]
    # Whether its package or folder holds other ABIs or programs too.
    has_siblings: bool = False
    # An extension, a watch app or a tool that comes with a package, and may run no models.
    is_helper: bool = False

    @property
    def name(self) -> str:
        return f"{self.path} ({self.abi})" if self.has_siblings else self.path

    @property
    def installed(self) -> int:
        return sum(image.file_size for image in self.images)

    @cached_property
    def compressed(self) -> int:
        """Of what is loaded, as a zip would hold it."""
        loaded = (b"".join(section.data for section in image.sections) for image in self.images)
        return sum(len(zlib.compress(data)) for data in loaded)


_Found = list[tuple[PurePath, Image]]


def read_binaries(
    value: StrPath, words: tuple[bytes, ...] = (), files: Sequence[Path] = ()
) -> list[Binary]:
    """Of `PATH` or `PATH#ABI`. `files` are the binaries and packages to read in a folder.

    With `words`, a static archive's members that hold none of them may be left out.
    """
    path, abi = detect.split_abi(os.fspath(value))
    if path.is_dir():
        found = list(_folder(path, words, files))
    elif detect.is_package(path):
        found = _package(path, words)
    else:
        with open_buffer(path) as data:
            found = _by_abi(str(path), ((path, i) for i in read_images(data, str(path), words)))
    if not found:
        raise failure("unknown-format", "it holds no native code", str(path), _WHAT_TO_PASS)
    if not (chosen := [binary for binary in found if abi in (None, binary.abi)]):
        hint = f"it holds {listed(dict.fromkeys(binary.abi for binary in found), 8)}"
        raise failure("usage", f"it has no ABI {quoted(abi or '')}", str(path), hint)
    return chosen


def read_images(data: Buffer, path: str, words: tuple[bytes, ...] = ()) -> list[Image]:
    """Those of one file."""
    if not data[:8].startswith(detect.NATIVE):
        if data[:1024].isascii():
            reject_broken_text(data[:1024].decode(), path)
        raise failure("unknown-format", "this is not a binary", path, _WHAT_TO_PASS)
    with _reporting(path):
        return list(_images(data, PurePath(path).name, words))


@contextmanager
def _reporting(path: str, member: str = "") -> Iterator[None]:
    what = quoted(member) if member else "this binary"
    try:
        yield
    except (Damaged, struct.error, IndexError, ValueError) as problem:
        reason = problem if isinstance(problem, Damaged) else "a table cannot be read"
        message = f"{what} is truncated or damaged: {reason}"
        raise failure("damaged-binary", message, path, "copy or build it again") from None
    except Unsupported as problem:
        reason, hint = problem.args
        raise failure("unsupported-binary", f"cannot read {what}: {reason}", path, hint) from None


def _folder(folder: Path, words: tuple[bytes, ...], files: Iterable[Path]) -> Iterator[Binary]:
    """Each executable and each package is a build, and so are the libraries that none loads."""
    found: _Found = []
    for file in sorted(files, key=lambda file: (file.parent, file)):
        if detect.is_package(file):
            yield from _package(file, words)
        else:
            with open_buffer(file) as data:
                found += ((file, image) for image in read_images(data, str(file), words))
    programs = _programs(found)
    for app, own in programs.items():
        yield from (replace(b, is_helper=_is_nested(app)) for b in _by_abi(str(app), own))
    loaded = {image for own in programs.values() for _, image in own}
    for top, libraries in _versions(folder, [entry for entry in found if entry[1] not in loaded]):
        yield from _by_abi(str(top), libraries)


def _package(path: Path, words: tuple[bytes, ...]) -> list[Binary]:
    found: _Found = []
    with open_buffer(path) as data, _reporting(str(path)):
        archive = Archive(data, str(path))
        installed = _INSTALLED.get(path.suffix.lower(), "")
        entries = {PurePosixPath(name): name for name in archive.names if re.match(installed, name)}
        names = {entries[entry]: entry for entry in sorted(entries) if detect.may_be_native(entry)}
        most = min(PACKAGE_BYTES, _ALWAYS_UNPACKED + EXPANSION * len(data))
        unpacked = sum(map(archive.size, names))
        limits.require(unpacked, most, "bytes of libraries once unpacked", str(path))
        for name, entry in names.items():
            if (content := archive.read(name, archive.size(name))).startswith(detect.NATIVE):
                with _reporting(str(path), name):
                    found += ((entry, image) for image in _images(content, entry.name, words))
    programs = _programs(found)
    groups = {app: own for app, own in programs.items() if _bundles(app) and not _is_nested(app)}
    if not groups:
        libraries = [entry for entry in found if entry[0] not in programs]
        groups = dict(_versions(PurePosixPath(), libraries)) or programs
    binaries = [
        replace(
            b, abi=b.abi if [key] == [*groups] else f"{key}:{b.abi}", is_helper=key not in groups
        )
        for key, own in (groups | programs).items()
        for b in _by_abi(str(path), own)
    ]
    return [replace(binary, has_siblings=len(binaries) > 1) for binary in binaries]


def _programs(found: _Found) -> dict[PurePath, _Found]:
    """Each executable, with the libraries that it loads, or that only its own bundle holds."""
    programs = grouped((entry[0], entry) for entry in found if entry[1].role == "executable")
    libraries = [entry for entry in found if entry[1].role == "library"]
    for app, own in programs.items():
        nearest = sorted(libraries, key=lambda e: -len({*e[0].parents} & {*app.parents}))
        for _, loaded in own:  # It grows by what each member loads.
            for name in loaded.needed:
                fitting = [entry for entry in nearest if _is_loaded_as(name, loaded, *entry)]
                own += (entry for entry in fitting[:1] if entry not in own)
    linked = {image for own in programs.values() for _, image in own}
    for app, own in programs.items():
        own += (
            e for e in libraries if e[1] not in linked and _bundles(e[0]) == _bundles(app) != []
        )
    return programs


def _is_loaded_as(name: str, loader: Image, file: PurePath, library: Image) -> bool:
    # A library's versioned names are links to one file, and only one of them is listed.
    wanted, found = _UNVERSIONED.sub("", name), _UNVERSIONED.sub("", file.name)
    return library.machine == loader.machine and wanted == found


def _bundles(file: PurePath) -> list[PurePath]:
    return [folder for folder in file.parents if folder.suffix in (".app", ".appex")]


def _is_nested(file: PurePath) -> bool:
    return len(_bundles(file)) > 1


def _versions(folder: PurePath, found: _Found) -> Iterator[tuple[PurePath, _Found]]:
    """One library twice means several versions of an app, and their union is none of them."""
    copies = {(file, file.name, _abi(file, image)) for file, image in found}
    if len(copies) == len({copy[1:] for copy in copies}):
        yield from [(folder, found)] if found else []
        return
    inner = (file.relative_to(folder).parts[:-1] for file, _ in found)
    tops = (folder.joinpath(*parts[:1]) for parts in inner)
    for top, inside in grouped(zip(tops, found, strict=True)).items():
        yield from _versions(top, inside)


def _by_abi(path: str, found: Iterable[tuple[PurePath, Image]]) -> list[Binary]:
    groups = grouped((_abi(file, image), image) for file, image in found)
    return [Binary(path, abi, tuple(groups[abi]), len(groups) > 1) for abi in sorted(groups)]


def _abi(file: PurePath, image: Image) -> str:
    for folder, inside in zip(file.parts, file.parts[1:], strict=False):
        if folder.endswith(".xcframework") and (match := _APPLE_PLATFORM.fullmatch(inside)):
            return f"{match[1]}-{image.machine}{match[2] or ''}"
    return file.parent.name if file.parent.name in _ANDROID_ABIS else image.machine


def _images(data: Buffer, name: str, words: tuple[bytes, ...]) -> Iterator[Image]:
    if not data[:8].startswith(detect.UNIVERSAL):
        yield from _members(data, name, words)
        return
    # LIEF reads a universal binary only if it holds no static archives.
    record, end = struct.Struct(">8xQQ8x" if data[3] & 1 else ">8xII4x"), 1
    for offset, size in sorted(record.iter_unpack(data[8 : 8 + data[7] * record.size])):
        if offset < end or offset + size > len(data):
            raise Damaged("an architecture lies past its end, or on top of another")
        end = offset + size
        yield from _members(data[offset:end], name, words)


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
    if data[:4] not in (detect.ELF, *detect.MACHO):
        raise Damaged("one of its architectures is not a binary")
    # Importing LIEF takes most of a second.
    import lief

    from selbuild.binary import elf, macho

    # Its bindings would list their own types on stderr when the output's reader goes away.
    lief.disable_leak_warning()
    with lief.logging.level_scope(lief.logging.LEVEL.OFF), warnings.catch_warnings():
        # It warns of each type that it has no name for.
        warnings.simplefilter("ignore")
        image = (elf.read_elf if data[:4] == detect.ELF else macho.read_macho)(data[:], name)
    image.file_size = len(data)
    return image
