"""Results to stdout and diagnostics to stderr, with colour as the user chose it."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TextIO

import click

from selbuild.diagnostics import Diagnostic

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

FINDINGS, COULD_NOT_RUN = 1, 2

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_PROGRESS_AFTER_SECONDS = 0.5


class Output:
    color, strict = "auto", False

    def result(self, text: str, file: Path | None = None) -> None:
        """Text for programs: the same UTF-8 bytes in `file` or on stdout, under any locale."""
        if file is not None and str(file) != "-":
            from selbuild.formats.writer import write_files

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
