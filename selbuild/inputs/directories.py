"""The inputs in a directory, and a word about every file that is left out."""

import os
import shlex
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from selbuild.diagnostics import Diagnostic, Location, error, listed, note, warning
from selbuild.formats.text import unreadable
from selbuild.inputs.exclusions import Exclusions
from selbuild.inputs.own_files import PROJECT_FILES, is_emitted_file
from selbuild.inputs.suffixes import MODEL_SUFFIXES, TEXT_SUFFIXES
from selbuild.inputs.triage import Doubt, triage
from selbuild.model.build import SELECTOR_PATH

_HINT = f"a directory gives its models and its {' '.join(TEXT_SUFFIXES)} files"
_HIDDEN = Doubt("is hidden", "name it as an input to read it")
_MOST_WARNINGS = 20


@dataclass
class Directory:
    top: Path
    exclusions: Exclusions
    # The real paths of the files and directories that this run writes.
    outputs: Collection[str]
    inputs: list[Path] = field(default_factory=list)
    # The outputs that lie in it already.
    old_outputs: list[Path] = field(default_factory=list)
    _emitted: list[Path] = field(default_factory=list)
    _doubts: dict[Path, Doubt] = field(default_factory=dict)
    _others: list[Path] = field(default_factory=list)
    _problems: list[Diagnostic] = field(default_factory=list)
    _may_be_empty: bool = False

    def scan(self, is_first_visit: Callable[[str], bool]) -> None:
        pending = [self.top]
        while pending:
            directory = pending.pop()
            try:
                entries = sorted(directory.iterdir())
            except OSError as problem:
                self._problems += unreadable(directory, problem).diagnostics
                continue
            for entry in entries:
                if self.exclusions.covers(entry, self.top):
                    self._may_be_empty = True
                elif entry.name.startswith("."):
                    self._doubts |= dict.fromkeys(self._hidden_models(entry), _HIDDEN)
                elif not os.path.isdir(entry):  # noqa: PTH112 - it never raises
                    self._add(entry)
                elif is_first_visit(str(entry)):
                    pending.append(entry)
                else:
                    self._may_be_empty = True
        # Read back beside its models, a selector would keep their old operators forever.
        for selector in self._emitted[:] if not self.inputs else [self.top / SELECTOR_PATH]:
            if selector in self._emitted:
                self._emitted.remove(selector)
                self.inputs.append(selector)

    def _add(self, path: Path) -> None:
        if path.name in PROJECT_FILES:
            from selbuild.inputs.project import is_misnamed

            if not is_misnamed(path):
                return
        if self.outputs and os.path.realpath(path) in self.outputs:
            self.old_outputs.append(path)
        elif is_emitted_file(path):
            if path.name == SELECTOR_PATH and os.path.realpath(path.parent) not in self.outputs:
                self._emitted.append(path)
        elif isinstance(verdict := triage(path), Doubt):
            self._doubts[path] = verdict
        else:
            (self.inputs if verdict else self._others).append(path)

    def _hidden_models(self, entry: Path) -> Iterator[Path]:
        """By name alone, and not in the large trees that tools keep."""
        found = [entry]
        if entry.name != ".git" and not os.path.exists(entry / "pyvenv.cfg"):  # noqa: PTH110
            found += (Path(place, name) for place, _, names in os.walk(entry) for name in names)
        for path in found:
            # macOS writes a `._` file beside each real one.
            is_model = path.suffix.lower() in MODEL_SUFFIXES and not path.name.startswith("._")
            if is_model and not self.exclusions.covers(path, self.top):
                yield path

    def diagnostics(self, input_names: Collection[str]) -> Iterator[Diagnostic]:
        """`input_names` are the file names of all the run's inputs."""
        yield from self._problems
        place = Location(str(self.top))
        doubted = sorted(p for p, doubt in self._doubts.items() if doubt.embeds not in input_names)
        for path in doubted[:_MOST_WARNINGS]:
            doubt = self._doubts[path]
            hint = f"{doubt.remedy}; if it is no input, pass --exclude {shlex.quote(str(path))}"
            message = f"skipped {path.name}: it {doubt.reason}"
            yield warning("skipped-files", message, Location(str(path)), hint)
        if rest := doubted[_MOST_WARNINGS:]:
            message = f"also skipped {self._listed(rest)}, which may be models"
            yield warning("skipped-files", message, place, "--exclude takes a glob")
        others = [*self._others, *self._doubts.keys() - doubted]
        if not (self.inputs or self._may_be_empty):
            yield error("no-inputs", "it holds no input", place, _HINT)
        elif others:
            yield note("skipped-files", f"skipped {self._listed(others)}", place, _HINT)
        if self._emitted:
            message = f"skipped {self._listed(self._emitted)}, which selbuild emitted"
            yield note("skipped-files", message, place, _HIDDEN.remedy)

    def _listed(self, paths: list[Path]) -> str:
        return listed(sorted(path.relative_to(self.top).as_posix() for path in paths))
