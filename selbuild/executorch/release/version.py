"""Which release a run is for. Patch releases are not told apart."""

import re
from pathlib import Path

from selbuild.diagnostics import failure, quoted
from selbuild.formats.text import read_text

VERSION_FILE = "version.txt"
_SPELLING = re.compile(r"(?:executorch==|v)?([0-9]{1,3})\.([0-9]{1,3})(?:\.[0-9][\w.+-]*)?", re.I)


def parse_release(spelling: str) -> str | None:
    """`1.5` for that, `1.5.1`, `v1.5.0` or `1.5.0a0`."""
    match = _SPELLING.fullmatch(spelling.strip())
    return match and f"{int(match[1])}.{int(match[2])}"


def numbers(release: str) -> tuple[int, int]:
    major, minor = release.split(".")
    return int(major), int(minor)


def settled_release(named: str | None, checkout: Path | None) -> str | None:
    """Raises SelbuildError if the one that the user names is no release, or not the checkout's."""
    file = checkout and checkout / VERSION_FILE
    own = parse_release(read_text(file)) if file and file.is_file() else None
    if named is None:
        return own
    release = parse_release(named)
    if release is None:
        message = f"{quoted(named)} is not a release of ExecuTorch"
        raise failure("usage", message, help="write its number, as in --release 1.5")
    if own not in (None, release):
        message = f"--release is {release}, and the checkout is {own}"
        raise failure("usage", message, help="leave it out: a checkout implies it")
    return release
