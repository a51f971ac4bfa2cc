"""Whether a path is a binary. This is asked of every BUILD, so it imports no reader."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from selbuild.formats import limits

ELF, ARCHIVE, THIN_ARCHIVE, ZIP = b"\x7fELF", b"!<arch>\n", b"!<thin>\n", b"PK\x03\x04"
MACHO = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe")
UNIVERSAL = (b"\xca\xfe\xba\xbe\0\0\0", b"\xca\xfe\xba\xbf\0\0\0")
NATIVE = (ELF, ARCHIVE, THIN_ARCHIVE, *MACHO, *UNIVERSAL)

# Models are zip files too, so a package goes by its name.
_PACKAGES = (".aar", ".apk", ".aab", ".ipa", ".whl", ".zip")
_NATIVE_NAME = re.compile(r"^[^.]*$|\.(?:so|a|dylib|elf|axf|out|\d[^.]*)$", re.IGNORECASE)


def head(path: Path) -> bytes:
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(8)
    except (OSError, ValueError):
        return b""


def is_package(path: Path) -> bool:
    return path.suffix.lower() in _PACKAGES and head(path).startswith(ZIP)


def may_be_native(path: PurePath) -> bool:
    """By its name. Debug symbols and the files that macOS adds to a zip only look the part."""
    if any(part.endswith(".dSYM") or part in ("__MACOSX", "CMakeFiles") for part in path.parts):
        return False
    return _NATIVE_NAME.search(path.name) is not None or path.name == path.parent.stem


def files_under(folder: Path) -> Iterator[Path]:
    """The binaries and packages in a folder, each once, in a fixed order."""
    seen: set[Path] = set()
    count = 0
    for directory, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        count += len(names)
        limits.require(count, limits.LISTED_FILES, "files", str(folder))
        for path in (Path(directory, name) for name in sorted(names)):
            is_native = may_be_native(path.relative_to(folder)) and head(path).startswith(NATIVE)
            if (is_native or is_package(path)) and path.resolve() not in seen:
                seen.add(path.resolve())
                yield path


def is_binary(path: Path) -> bool:
    """An executable, a library, a package, or a folder that holds one."""
    if path.is_dir():
        return any(files_under(path))
    return head(path).startswith(NATIVE) or is_package(path)


def split_abi(value: str) -> tuple[Path, str | None]:
    """`app.aar#arm64-v8a` names one ABI of a package, unless a file has that very name."""
    path, mark, abi = value.rpartition("#")
    if mark and not os.path.lexists(value) and os.path.exists(path):
        return Path(path), abi
    return Path(value), None
