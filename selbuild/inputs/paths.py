"""INPUT arguments to files: folders, less what `--exclude` leaves out, `@list` files and `-`."""

import glob
import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from selbuild.diagnostics import (
    Diagnostic,
    Location,
    error,
    failure,
    gathered,
    listed,
    note,
    quoted,
    warning,
)
from selbuild.formats import limits
from selbuild.formats.file_kinds import MODEL_SUFFIXES, NO_INPUT, TEXT_SUFFIXES, FileKind
from selbuild.formats.text import (
    STDIN,
    StrPath,
    as_paths,
    as_text,
    decode,
    open_buffer,
    tidied,
    unreadable,
)
from selbuild.inputs.classify import classify
from selbuild.model.build import SELECTOR_PATH

_INPUTS = ("model", "selection")
_HINT = f"a directory gives its models and its {' '.join(TEXT_SUFFIXES)} files"
_HIDDEN = FileKind("doubtful", "hidden", "name it to read it")
_MOST_WARNINGS = 20
# A no-break space, which `\S` would not match, may be part of a name.
_WORD = re.compile(r"\"([^\"]+)\"|'([^']+)'|([^ \t]+)")
_NOT_OURS = frozenset({"unknown-key", "bad-name", "wrong-type"})
_LINE_END = re.compile(r"\r\n?|\n")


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


class InputPaths:
    """The files that some INPUT arguments name, each once."""

    def __init__(self, arguments: Iterable[StrPath], exclusions: Exclusions) -> None:
        # Real path to the path as the user would write it.
        self._files: dict[str, str] = {}
        # The lists and directories that were read to find them.
        self.containers: dict[str, Path] = {}
        self.diagnostics: list[Diagnostic] = []
        self._exclusions = exclusions
        self._folders: dict[Path, dict[Path, FileKind]] = {}
        for argument in arguments:
            with gathered(self.diagnostics):
                if argument == STDIN:
                    self._files[STDIN] = STDIN
                elif isinstance(argument, str) and argument.startswith("@"):
                    self._add_list(argument[1:], 0)
                else:
                    self._add_path(os.fspath(argument))
        names = {Path(path).name for path in self._files.values()} if self._folders else set()
        for top, kinds in self._folders.items():
            self.diagnostics += _left_out(top, kinds, names)

    @property
    def files(self) -> list[str]:
        return sorted(self._files.values())

    def with_way_out(self, path: str, problems: list[Diagnostic]) -> list[Diagnostic]:
        """The problems of a file, and how to exclude it if it may never have been an input."""
        first, *others = problems
        if path != STDIN and first.code in _NOT_OURS:
            is_found = any(Path(path) in kinds for kinds in self._folders.values())
            if is_found or classify(Path(path)).role not in _INPUTS:
                advice = way_out(path, "input")
                first = replace(first, help=f"{first.help} ({advice})" if first.help else advice)
        return [first, *others]

    def _add_path(self, path: str) -> None:
        is_excluded = "\0" not in path and self._exclusions.covers(Path(path))
        if os.path.isdir(path):
            self._add_folder(Path(path))
        # A shell's `*` names everything; but what is named on purpose must not be lost.
        elif not is_excluded or classify(Path(path)).role in _INPUTS:
            self._add_file(f"./{path}" if path == STDIN else path)

    def _add_folder(self, top: Path) -> None:
        kinds = self._folders.setdefault(top, {})
        for path in walk(top, self._exclusions, self.containers, _is_searched):
            if not any(part.startswith(".") for part in path.relative_to(top).parts):
                kinds[path] = classify(path)
            # macOS writes a `._` file beside each real one.
            elif path.suffix.lower() in MODEL_SUFFIXES and not path.name.startswith("._"):
                kinds[path] = _HIDDEN
        inputs = [path for path, kind in kinds.items() if kind.role in _INPUTS]
        # Other generators' headers have no banner.
        is_generated = inputs == [top / SELECTOR_PATH] and any(top.glob("selected_*.h"))
        builds = (
            p for p, k in kinds.items() if k.role in ("lock", "binary") or p.name == SELECTOR_PATH
        )
        if is_generated or (not inputs and any(builds)):
            hint = f"{NO_INPUT}; to read what a build selects, name its {SELECTOR_PATH}"
            raise failure("build-as-input", "it holds a build, and no input", str(top), hint)
        # What is excluded, or was read under another argument, counts as an input here.
        shown = walk(top, Exclusions(), {}, lambda folder: folder.name[0] != ".")
        if not inputs and not any(p.name[0] != "." and classify(p).role in _INPUTS for p in shown):
            raise failure("no-inputs", "it holds no input", str(top), _HINT)
        for path in inputs:
            self._add_file(str(path))

    def _add_file(self, path: str) -> None:
        real = path if "\0" in path else os.path.realpath(path)
        # The least spelling, so that the order of the arguments does not matter.
        self._files[real] = min(path, self._files.get(real, path))

    def _add_list(self, path: str, depth: int) -> None:
        with open_buffer(path) as data:
            decode(data, path)  # It refuses what is not text.
            lines = [line.strip() for line in _LINE_END.split(as_text(data[:]))]
        if depth >= limits.NESTING:
            raise limits.exceeded("levels of @lists", limits.NESTING, path)
        limits.require(len(lines), limits.LISTED_FILES, "listed files", path)
        if os.path.realpath(path) in self.containers:
            return
        self.containers[os.path.realpath(path)] = Path(path)
        entries = [
            (number, line)
            for number, line in enumerate(lines, 1)
            if tidied(line).strip()[:1] not in ("", "#")
        ]
        if not entries:
            raise failure("no-inputs", "this list names no file", path)
        missing = 0
        for number, line in entries:
            for word in _paths_on(line, path):
                found = _find(word.removeprefix("@"), path)
                if found is None:
                    message = f"cannot find '{word[:200]}'"
                    self.diagnostics.append(error("unreadable", message, Location(path, number, 1)))
                    if (missing := missing + 1) >= limits.PROBLEMS_PER_FILE:
                        return
                    continue
                with gathered(self.diagnostics):
                    if word.startswith("@"):
                        self._add_list(found, depth + 1)
                    else:
                        self._add_path(found)


def _is_searched(folder: Path) -> bool:
    """Not the large hidden trees that tools keep."""
    is_hidden = folder.name.startswith(".")
    return not is_hidden or (folder.name != ".git" and not os.path.exists(folder / "pyvenv.cfg"))


def _left_out(top: Path, kinds: Mapping[Path, FileKind], given: set[str]) -> Iterator[Diagnostic]:
    """A word about every file that a folder does not give. `given` are the inputs' file names."""
    doubts, others = [], []
    for path, kind in sorted(kinds.items()):
        if kind.role == "other" or kind.stands_for in given:
            others.append(path.relative_to(top).as_posix())
        elif kind.description and kind.role not in _INPUTS:
            message = f"this is {kind.description}"
            place, hint = Location(str(path)), f"{kind.remedy}; {way_out(path, 'input')}"
            if kind.role == "unread":
                yield error("not-a-model", message, place, hint)
            else:
                doubts.append(
                    warning("skipped-files", f"skipped {path.name}: {message}", place, hint)
                )
    yield from doubts[:_MOST_WARNINGS]
    place = Location(str(top))
    if rest := len(doubts[_MOST_WARNINGS:]):
        yield warning("skipped-files", f"skipped {rest:,} more", place, "--exclude takes a glob")
    if others:
        yield note("skipped-files", f"skipped {listed(others)}", place, _HINT)


def _paths_on(line: str, list_path: str) -> Iterable[str]:
    """A line is one path, spaces and all, if that exists; upstream splits on whitespace."""
    if _find(line.removeprefix("@"), list_path):
        yield line
        return
    for word in map("".join, _WORD.findall(line)):
        is_whole = "\xa0" not in word or _find(word.removeprefix("@"), list_path)
        yield from [word] if is_whole else word.split()


def _find(entry: str, list_path: str) -> str | None:
    """From the working directory, as upstream reads a list; failing that, from beside the list."""
    spellings = filter(None, dict.fromkeys((entry, tidied(entry), entry.replace("\\", "/"))))
    for spelling in spellings:
        for candidate in (spelling, str(Path(list_path).parent / spelling)):
            if os.path.exists(candidate):
                return candidate
            # The list is not in Unicode, so a letter is unknown. One file may still fit.
            if "\ufffd" in candidate and "\0" not in candidate:
                fitting = glob.glob(glob.escape(candidate).replace("\ufffd", "?"))
                if len(fitting) == 1:
                    return fitting[0]
    return None
