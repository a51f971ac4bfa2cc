"""The paths and globs of `--exclude`."""

import glob
import os
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from selbuild.diagnostics import Diagnostic, quoted, warning
from selbuild.formats.text import StrPath, as_paths


class Exclusions:
    """A `str` is a path or a glob, as a user typed it. Any other value is just a path."""

    def __init__(self, entries: StrPath | Iterable[StrPath]) -> None:
        entries = as_paths(entries)
        self._paths = {Path(os.path.realpath(entry)) for entry in entries if entry != ""}
        self._patterns = [entry for entry in entries if isinstance(entry, str)]
        self._unused = dict.fromkeys(self._patterns)

    def covers(self, path: Path, top: Path | None = None) -> bool:
        """Whether `path`, found in the input directory `top`, is excluded."""
        if not self._paths:
            return False
        # A pattern counts from the working directory or from `top`; a bare name counts anywhere.
        relative = path.relative_to(top) if top else Path(path.name)
        spellings = {path.name, relative.as_posix(), _from_here(path)}
        spellings.add(Path(os.path.abspath(path)).as_posix())  # noqa: PTH100 - it drops `..`
        used = [
            pattern
            for pattern in self._patterns
            if any(_matches(spelling, Path(pattern).as_posix()) for spelling in spellings)
        ]
        for pattern in used:
            self._unused.pop(pattern, None)
        return bool(used) or Path(os.path.realpath(path)) in self._paths

    def typos(self) -> Iterator[Diagnostic]:
        """A warning for each pattern that fits neither an input nor any other file."""
        for pattern in self._unused:
            found = glob.iglob(pattern, recursive=True)  # noqa: PTH207 - it may be absolute
            if not os.path.lexists(pattern) and not any(found):
                message = f"the exclusion {quoted(pattern)} matches no input"
                yield warning("unused-exclude", message, help="correct it, or remove it")


def _matches(spelling: str, pattern: str) -> bool:
    # `**/` also stands for no directory at all.
    forms = (pattern, pattern.replace("**/", ""))
    return spelling == pattern or any(fnmatchcase(spelling, form) for form in forms)


def _from_here(path: Path) -> str:
    try:
        return Path(os.path.relpath(path)).as_posix()
    except ValueError:  # On another drive.
        return path.as_posix()
