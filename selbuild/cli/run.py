"""One run of a command: its shared options, its results on stdout and its diagnostics on stderr."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable, Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TextIO, cast

import click

from selbuild.diagnostics import Diagnostic, counted, failure
from selbuild.formats.writer import write_files
from selbuild.inputs.classify import PROJECT_FILE
from selbuild.inputs.paths import Exclusions
from selbuild.inputs.selection import read_selection
from selbuild.model.finding import Finding
from selbuild.model.selection import Selection
from selbuild.model.selector import Selector

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

    from selbuild.api.context import Options
    from selbuild.report.document import Document

FINDINGS, COULD_NOT_RUN = 1, 2

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_PROGRESS_AFTER_SECONDS = 0.5

_SHARED = ("target", "aten", "kernels", "runtime_src", "release", "links")
# The parameters that name files which may lie in a folder of inputs or builds, and are neither.
_NO_MODELS = (
    *("kernels", "policy", "aten", "derivatives", "file", "depfile"),
    *("log", "binary", "map_path", "baseline"),
)
_MOST_ROWS = {"text": 25, "markdown": 60}


class Run:
    color, strict = "auto", False

    def __init__(self) -> None:
        self.params: dict[str, Any] = {}
        # The project file that was read, if any, and then the folders that its globs search.
        self.project: list[Path] = []
        self._from_reading: tuple[Diagnostic, ...] = ()

    @property
    def shared(self) -> Options:
        return cast("Options", {name: self.params[name] for name in _SHARED})

    @property
    def most_rows(self) -> int | None:
        return None if self.params["everything"] else _MOST_ROWS.get(self.params["format"])

    def paths(self, parameters: Iterable[str]) -> list[Path]:
        values = (self.params.get(name) or () for name in parameters)
        return [Path(p) for v in values for p in (v if isinstance(v, tuple) else [v])]

    @cached_property
    def exclusions(self) -> Exclusions:
        named = filter(os.path.isfile, self.paths(_NO_MODELS))
        return Exclusions([*self.params.get("exclude", ()), *named])

    def select(self, *, may_be_empty: bool = False, derive: bool = True) -> Selection:
        """Reads the inputs. `warn` or `conclude` reports what there is to say of them."""
        if not self.params["inputs"]:
            if may_be_empty:
                return Selection(Selector())
            project = self.project[0] if self.project else PROJECT_FILE
            hint = f"name your models, or list them under 'inputs' in {project}"
            raise failure("usage", "no INPUT was given", help=hint)
        selection = read_selection(
            self.params["inputs"],
            derivatives=self.params.get("derivatives") if derive else None,
            exclude=self.exclusions,
            keep=self.params.get("keep", ()),
            progress=self.progress,
        )
        self._from_reading = selection.diagnostics
        return selection

    def warn(self, diagnostics: Iterable[Diagnostic] = (), *, notes: bool = True) -> None:
        """Call it once, before writing any file: under `--strict` a warning ends the run."""
        warnings = sum(found.severity == "warning" for found in self._tell(diagnostics, notes))
        if warnings and self.strict:
            self.status(f"selbuild: stopped by --strict after {counted(warnings, 'warning')}")
            self.exit_with_findings()

    def write(self, result: Document | str) -> None:
        format, file = self.params["format"], self.params["file"]
        if isinstance(result, str):
            self.result(result, file)
            return
        renderer = import_module(f"selbuild.report.render.{'rest' if format == 'rst' else format}")
        if format == "text":
            self.show(renderer.render(result), file, f"selbuild {result.command}")
        else:
            self.result(renderer.render(result), file)

    def conclude(
        self, result: Document | str, diagnostics: Iterable[Diagnostic], findings: Iterable[Finding]
    ) -> None:
        """In place of `warn` and `write`. `--strict` waits, so that it hides no finding."""
        severities = {found.severity for found in self._tell(diagnostics)}
        severities.update(finding.severity for finding in findings)
        self.write(result)
        if "error" in severities:
            self.exit_with_findings()
        if self.strict and "warning" in severities:
            self.status("selbuild: --strict fails on the warnings above")
            self.exit_with_findings()

    def _tell(self, diagnostics: Iterable[Diagnostic], notes: bool = True) -> list[Diagnostic]:
        every = dict.fromkeys([*self._from_reading, *self.exclusions.typos(), *diagnostics])
        self.report(told := [found for found in every if notes or found.severity != "note"])
        return told

    def result(self, text: str, file: Path | None = None) -> None:
        """Text for programs: the same UTF-8 bytes in `file` or on stdout, under any locale."""
        if file is not None and str(file) != "-":
            write_files({file: text})
            return
        sys.stdout.flush()
        remaining = memoryview(text.encode(errors="backslashreplace"))
        while remaining:  # An unbuffered stream may take only a part.
            remaining = remaining[sys.stdout.buffer.write(remaining) :]
        sys.stdout.buffer.flush()

    def show(self, renderable: RenderableType, file: Path | None, mark: str) -> None:
        """A report for people. By `mark` a later run knows a file for one that it may replace."""
        to_file = file is not None and str(file) != "-"
        console = self._console(sys.stdout, to_file=to_file)
        with console.capture() as capture:
            console.print(renderable, crop=False)
        text = "".join(f"{line.rstrip()}\n" for line in capture.get().splitlines())
        if to_file:
            self.result(f"{mark}\n\n{text}", file)
        else:
            click.echo(_encodable(text, sys.stdout), nl=False, color=True)

    def status(self, text: str) -> None:
        """A line on stderr about what was done. Pass users' text through `printable`."""
        try:
            click.echo(_encodable(text, sys.stderr), err=True, color=True)
        except OSError:  # The job still counts when nobody can hear of it.
            discard(sys.stderr)

    def report(self, diagnostics: Iterable[Diagnostic]) -> None:
        for diagnostic in dict.fromkeys(diagnostics):
            text, label = str(diagnostic), f"{diagnostic.severity}[{diagnostic.code}]"
            if self._uses_color(sys.stderr):
                style = click.style(label, fg=_COLOURS[diagnostic.severity], bold=True)
                text = text.replace(label, style, 1)
            self.status(text)

    def exit_with_findings(self) -> NoReturn:
        raise click.exceptions.Exit(FINDINGS)

    def progress(self, files: list[str]) -> Iterator[str]:
        """Yields `files`, and shows a bar on a terminal once the run has proved long."""
        remaining, start = iter(files), time.monotonic()
        for done, file in enumerate(remaining, 1):
            yield file
            if sys.stderr.isatty() and time.monotonic() - start > _PROGRESS_AFTER_SECONDS:
                from rich.progress import Progress

                with Progress(console=self._console(sys.stderr), transient=True) as bar:
                    task = bar.add_task("Reading", total=len(files), completed=done)
                    for later in remaining:
                        yield later
                        bar.advance(task)

    def _uses_color(self, stream: TextIO) -> bool:
        if self.color != "auto":
            return self.color == "always"
        return (
            stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        )

    def _console(self, stream: TextIO, *, to_file: bool = False) -> Console:
        from rich.console import Console

        color = self.color == "always" if to_file else self._uses_color(stream)
        # In a pipe the bytes must not depend on the window that the pipe was started from.
        follows_window = (stream.isatty() and not to_file) or os.environ.get("COLUMNS")
        return Console(
            file=stream,
            width=None if follows_window else 80,
            color_system="standard" if color else None,
            no_color=not color,
            markup=False,
            emoji=False,
            highlight=False,
        )


def discard(stream: TextIO) -> None:
    """For a stream that failed. Python flushes again at exit, and would print a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _encodable(text: str, stream: TextIO) -> str:
    encoding = stream.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
