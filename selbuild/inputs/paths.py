"""INPUT arguments to files: directories, `@list` files and `-`."""

from __future__ import annotations

import glob
import os
import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from selbuild.diagnostics import Diagnostic, Location, error, gathered, note
from selbuild.formats import limits
from selbuild.formats.text import STDIN, StrPath, as_text, decode, open_buffer, tidied
from selbuild.inputs.exclusions import Exclusions

if TYPE_CHECKING:
    from selbuild.inputs.directories import Directory

# A no-break space, which `\S` would not match, may be part of a name.
_WORD = re.compile(r"\"([^\"]+)\"|'([^']+)'|([^ \t]+)")
_NOT_OURS = frozenset({"unknown-key", "bad-name", "wrong-type"})
_LINE_END = re.compile(r"\r\n?|\n")


class InputPaths:
    """The files that some INPUT arguments name, each once.

    Directories contribute nothing that `exclude` covers, and none of the run's own `outputs`.
    """

    def __init__(
        self,
        arguments: Iterable[StrPath],
        exclude: Iterable[StrPath] = (),
        outputs: Iterable[StrPath] = (),
    ) -> None:
        # Real path to the path as the user would write it.
        self._files: dict[str, str] = {}
        # The lists and directories that were read to find them.
        self.containers: dict[str, Path] = {}
        self.directories: list[Directory] = []
        self.diagnostics: list[Diagnostic] = []
        self._exclusions = Exclusions(exclude)
        self._outputs = {os.path.realpath(output) for output in outputs}
        for argument in arguments:
            if isinstance(argument, str) and (argument == STDIN or argument.startswith("@")):
                self._add_special(argument, 0)
            else:
                self._add_path(os.fspath(argument))
        names = {Path(path).name for path in self._files.values()} if self.directories else set()
        for directory in self.directories:
            self.diagnostics += directory.diagnostics(names)
        if self.directories:
            self.diagnostics += self._exclusions.typos()

    @property
    def files(self) -> list[str]:
        return sorted(self._files.values())

    def with_way_out(self, path: str, problems: list[Diagnostic]) -> list[Diagnostic]:
        """The problems of a file, and how to exclude it if it may never have been an input."""
        first, *others = problems
        if path != STDIN and first.code in _NOT_OURS:
            file = Path(path)
            if any(file in d.inputs for d in self.directories) or not _is_input(file):
                advice = f"if this file is no input, pass --exclude {shlex.quote(path)}"
                first = replace(first, help=f"{first.help} ({advice})" if first.help else advice)
        return [first, *others]

    def _add_special(self, argument: str, depth: int) -> None:
        if argument == STDIN:
            self._files[STDIN] = STDIN
            return
        with gathered(self.diagnostics):
            self._add_list(argument[1:], depth)

    def _add_path(self, path: str) -> None:
        if "\0" not in path and self._exclusions.covers(Path(path)):
            # A shell's `*` names everything; but what is named on purpose must not be lost.
            if not os.path.isdir(path) and not _is_input(Path(path)):  # noqa: PTH112
                return
            message = "it is read although it is excluded, because it is named as an input"
            self.diagnostics.append(note("unused-exclude", message, Location(path)))
        if not os.path.isdir(path):  # noqa: PTH112 - unlike Path.is_dir, it never raises
            self._add_file(f"./{path}" if path == STDIN else path)
        elif self._first_visit(path):
            from selbuild.inputs.directories import Directory

            directory = Directory(Path(path), self._exclusions, self._outputs)
            directory.scan(self._first_visit)
            self.directories.append(directory)
            for file in directory.inputs:
                self._add_file(str(file))

    def _add_file(self, path: str) -> None:
        real = path if "\0" in path else os.path.realpath(path)
        # The least spelling, so that the order of the arguments does not matter.
        self._files[real] = min(path, self._files.get(real, path))

    def _first_visit(self, path: str) -> bool:
        real = os.path.realpath(path)
        return real not in self.containers and bool(self.containers.setdefault(real, Path(path)))

    def _add_list(self, path: str, depth: int) -> None:
        with open_buffer(path) as data:
            decode(data, path)  # It refuses what is not text.
            lines = [line.strip() for line in _LINE_END.split(as_text(data[:]))]
        if depth >= limits.NESTING:
            raise limits.exceeded("levels of @lists", limits.NESTING, Location(path))
        if len(lines) > limits.LISTED_FILES:
            raise limits.exceeded("listed files", limits.LISTED_FILES, Location(path))
        if not self._first_visit(path):
            return
        entries = [
            (number, line)
            for number, line in enumerate(lines, 1)
            if tidied(line).strip()[:1] not in ("", "#")
        ]
        if not entries:
            self.diagnostics.append(error("no-inputs", "this list names no file", Location(path)))
        missing = 0
        for number, line in entries:
            for word in _paths_on(line, path):
                found = _find(word.removeprefix("@"), path)
                if found is None:
                    message = f"cannot find '{word[:200]}'"
                    self.diagnostics.append(error("unreadable", message, Location(path, number, 1)))
                    if (missing := missing + 1) >= limits.PROBLEMS_PER_FILE:
                        return
                elif word.startswith("@"):
                    self._add_special(f"@{found}", depth + 1)
                else:
                    self._add_path(found)


def _is_input(path: Path) -> bool:
    from selbuild.inputs.triage import triage

    return triage(path) is True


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
            if os.path.exists(candidate):  # noqa: PTH110 - it never raises
                return candidate
            # The list is not in Unicode, so a letter is unknown. One file may still fit.
            if "\ufffd" in candidate and "\0" not in candidate:
                fitting = glob.glob(glob.escape(candidate).replace("\ufffd", "?"))  # noqa: PTH207
                if len(fitting) == 1:
                    return fitting[0]
    return None
