"""INPUT arguments to files: directories, `@list` files and `-`."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from selbuild.diagnostics import Diagnostic, Location, SelbuildError, error, listed, note
from selbuild.inputs.detect import is_executorch_file
from selbuild.read import limits
from selbuild.read.text import STDIN, StrPath, open_buffer, read_text, unreadable
from selbuild.runtimes.pytorch.ptl import is_lite_model

SUFFIXES = (".pte", ".bpte", ".ptl", ".yaml", ".yml", ".json", ".txt", ".list", ".trace", ".log")
_WORD = re.compile(r"\"([^\"]+)\"|'([^']+)'|(\S+)")


class InputPaths:
    """The files that some INPUT arguments name, each once."""

    def __init__(self, arguments: Iterable[StrPath], outputs: Collection[StrPath] = ()) -> None:
        # Real path to the path as the user would write it.
        self._files: dict[str, str] = {}
        # The lists and directories that were read to find them.
        self.containers: dict[str, Path] = {}
        self.diagnostics: list[Diagnostic] = []
        # Reading an old output back from an input directory would keep its operators forever.
        self._outputs = {os.path.realpath(output) for output in outputs}
        for argument in arguments:
            if isinstance(argument, str) and (argument == STDIN or argument.startswith("@")):
                self._add_special(argument, 0)
            else:
                self._add_path(os.fspath(argument))

    @property
    def files(self) -> list[str]:
        return sorted(self._files.values())

    def _add_special(self, argument: str, depth: int) -> None:
        if argument == STDIN:
            self._files[STDIN] = STDIN
            return
        try:
            self._add_list(argument[1:], depth)
        except SelbuildError as problem:
            self.diagnostics += problem.diagnostics

    def _add_path(self, path: str) -> None:
        if os.path.isdir(path):  # noqa: PTH112 - unlike Path.is_dir, it never raises
            self._add_directory(path)
        else:
            self._add_file(f"./{path}" if path == STDIN else path)

    def _add_file(self, path: str) -> None:
        real = path if "\0" in path else os.path.realpath(path)
        # The least spelling, so that the order of the arguments does not matter.
        self._files[real] = min(path, self._files.get(real, path))

    def _first_visit(self, path: str) -> bool:
        real = os.path.realpath(path)
        return real not in self.containers and bool(self.containers.setdefault(real, Path(path)))

    def _add_list(self, path: str, depth: int) -> None:
        lines = [line.strip() for line in read_text(path).split("\n")]
        if depth >= limits.NESTING:
            raise limits.exceeded("levels of @lists", limits.NESTING, Location(path))
        if len(lines) > limits.LISTED_FILES:
            raise limits.exceeded("listed files", limits.LISTED_FILES, Location(path))
        if not self._first_visit(path):
            return
        entries = [(n, line) for n, line in enumerate(lines, 1) if line and line[0] != "#"]
        if not entries:
            self.diagnostics.append(error("no-inputs", "this list names no file", Location(path)))
        missing = 0
        for number, line in entries:
            # A line is one path, spaces and all, if that exists; upstream splits on whitespace.
            words = [line] if _find(line, path) else map("".join, _WORD.findall(line))
            for word in words:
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

    def _add_directory(self, top: str) -> None:
        if not self._first_visit(top):
            return
        skipped, found, pending = [], False, [Path(top)]
        while pending:
            directory = pending.pop()
            try:
                entries = sorted(directory.iterdir())
            except OSError as problem:
                self.diagnostics += unreadable(directory, problem).diagnostics
                continue
            for entry in entries:
                if entry.name.startswith(".") or os.path.realpath(entry) in self._outputs:
                    continue
                if os.path.isdir(entry):  # noqa: PTH112
                    if self._first_visit(str(entry)):
                        pending.append(entry)
                    else:
                        found = True
                elif entry.suffix.lower() in SUFFIXES or _is_model(entry):
                    self._add_file(str(entry))
                    found = True
                else:
                    skipped.append(entry.relative_to(top).as_posix())
        hint = f"a directory gives its models and its {' '.join(SUFFIXES[3:])} files"
        if not found:
            self.diagnostics.append(error("no-inputs", "it holds no input", Location(top), hint))
        elif skipped:
            message = f"skipped {listed(sorted(skipped))}"
            self.diagnostics.append(note("skipped-files", message, Location(top), hint))


def _find(entry: str, list_path: str) -> str | None:
    """From the working directory, as upstream reads a list; failing that, from beside the list."""
    candidates = (entry, str(Path(list_path).parent / entry))
    return next(filter(os.path.exists, candidates), None) if entry else None


def _is_model(path: Path) -> bool:
    """A model under any name counts, because leaving it out would crash it on the device."""
    if not path.is_file():
        return False
    try:
        with open_buffer(path) as data:
            return (is_executorch_file(data) and data[4:6] != b"FT") or is_lite_model(data)
    except SelbuildError:
        return True  # Reading it as an input reports why.
