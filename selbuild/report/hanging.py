"""A paragraph with a hanging indent, which rich lacks short of a table per paragraph."""

from __future__ import annotations

from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text


@dataclass(frozen=True)
class Hanging:
    """`prefix` starts the first line; the other lines are indented by `indent`, or as far."""

    prefix: str
    text: Text
    indent: int = 0

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        indent = max(self.indent, len(self.prefix))
        if len(self.prefix) + self.text.cell_len <= options.max_width:
            yield Text.assemble(self.prefix, self.text)
            return
        # One column is spare, for the space that rich leaves at the end of a wrapped line.
        lines = self.text.wrap(console, max(options.max_width - indent - 1, 8), overflow="fold")
        for number, line in enumerate(lines):
            yield Text.assemble(" " * indent if number else self.prefix, line)
