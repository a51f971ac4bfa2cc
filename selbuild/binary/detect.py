"""Whether a path is a binary. This is asked of every BUILD, so it imports no reader."""

import os
import re
from contextlib import suppress
from pathlib import Path, PurePath

ELF, ARCHIVE, THIN_ARCHIVE, ZIP = b"\x7fELF", b"!<arch>\n", b"!<thin>\n", b"PK\x03\x04"
MACHO = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe")
UNIVERSAL = (b"\xca\xfe\xba\xbe\0\0\0", b"\xca\xfe\xba\xbf\0\0\0")
NATIVE = (ELF, ARCHIVE, THIN_ARCHIVE, *MACHO, *UNIVERSAL)

# Models are zip files too, so a package goes by its name.
_PACKAGES = (".aar", ".apk", ".aab", ".ipa", ".whl", ".zip")
_NATIVE_NAME = re.compile(r"^[^.]*$|\.(?:so|a|dylib|elf|axf|out|\d[^.]*)$", re.IGNORECASE)


def head(path: Path) -> bytes:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(8)
    return b""


def is_package(path: Path) -> bool:
    return path.suffix.lower() in _PACKAGES and head(path).startswith(ZIP)


def may_be_native(path: PurePath) -> bool:
    """By its name. Debug symbols and the files that macOS adds to a zip only look the part."""
    if any(part.endswith(".dSYM") or part in ("__MACOSX", "CMakeFiles") for part in path.parts):
        return False
    return _NATIVE_NAME.search(path.name) is not None or path.name == path.parent.stem


def is_binary(path: Path) -> bool:
    """An executable, a library or a package."""
    return head(path).startswith(NATIVE) or is_package(path)


def split_abi(value: str) -> tuple[Path, str | None]:
    """`app.aar#arm64-v8a` names one ABI of a package, unless a file has that very name."""
    path, mark, abi = value.rpartition("#")
    if mark and not os.path.lexists(value) and os.path.exists(path):
        return Path(path), abi
    return Path(value), None
