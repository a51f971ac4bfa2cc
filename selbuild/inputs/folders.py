"""The files below a folder, less what `--exclude` leaves out."""

import glob
import os
import shlex
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from selbuild.diagnostics import Diagnostic, quoted, warning
from selbuild.formats.text import StrPath, as_paths, unreadable


class Exclusions:
    """A `str` is a path or a glob, as a user typed it. Any other value is just a path."""

    def __init__(self, entries: StrPath | Iterable[StrPath] = ()) -> None:
        entries = as_paths(entries)
        self._paths = {os.path.realpath(entry) for entry in entries if entry != ""}
        self._patterns = [entry for entry in entries if isinstance(entry, str)]
        self._unused = dict.fromkeys(self._patterns)
        self._has_walked = False

    def covers(self, path: Path, top: Path | None = None) -> bool:
        """Whether `path`, found in the folder `top`, is excluded."""
        if not self._paths:
            return False
        self._has_walked |= top is not None
        used = [pattern for pattern in self._patterns if _fits(pattern, path, top or path.parent)]
        for pattern in used:
            self._unused.pop(pattern, None)
        return bool(used) or os.path.realpath(path) in self._paths

    def typos(self) -> Iterator[Diagnostic]:
        """A warning for each pattern that fits nothing in the folders, nor any other file."""
        for pattern in self._unused if self._has_walked else ():
            if not os.path.lexists(pattern) and not any(glob.iglob(pattern, recursive=True)):
                message = f"the exclusion {quoted(pattern)} matches no input"
                yield warning("unused-exclude", message, help="correct it, or remove it")


# Whoever makes an `Exclusions` reports its typos, once all folders are read.
Exclude = StrPath | Iterable[StrPath] | Exclusions


def as_exclusions(exclude: Exclude) -> Exclusions:
    return exclude if isinstance(exclude, Exclusions) else Exclusions(exclude)


def way_out(path: StrPath, role: str) -> str:
    return f"if it is no {role}, pass --exclude {shlex.quote(str(path))}"


def walk(
    top: Path, exclusions: Exclusions, seen: dict[str, Path], enters: Callable[[Path], bool]
) -> Iterator[Path]:
    """The files at any depth. `seen` gains each folder by its real path, so that links end."""
    pending = [top]
    while pending:
        folder = pending.pop()
        if seen.setdefault(os.path.realpath(folder), folder) is not folder:
            continue
        try:
            entries = sorted(folder.iterdir())
        except OSError as problem:
            raise unreadable(folder, problem) from None
        for entry in entries:
            if exclusions.covers(entry, top):
                continue
            if not os.path.isdir(entry):
                yield entry
            elif enters(entry):
                pending.append(entry)


def _fits(pattern: str, path: Path, top: Path) -> bool:
    """A pattern counts from the working directory or from `top`; a bare name counts anywhere."""
    whole = Path(os.path.abspath(path))
    spellings = [Path(path.name), path.relative_to(top), whole]
    if whole.drive == Path.cwd().drive:
        spellings.append(Path(os.path.relpath(path)))
    pattern = Path(pattern).as_posix()
    # `**/` also stands for no directory at all.
    forms = (pattern, pattern.replace("**/", ""), glob.escape(pattern))
    return any(fnmatchcase(spelling.as_posix(), form) for spelling in spellings for form in forms)
