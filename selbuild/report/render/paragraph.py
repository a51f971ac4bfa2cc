"""Paragraphs that break only between words. A word too long for the window runs past its edge."""

from collections.abc import Collection
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from selbuild.diagnostics import printable
from selbuild.report.document import word_spans


def plain(text: str, style: str = "") -> Text:
    """Users' text, with no markup, emoji code or control character acted on."""
    return Text(printable(text), style)


@dataclass(frozen=True)
class Paragraph:
    """`prefix` starts the first line; the other lines are indented by `indent`, or as far."""

    prefix: str | Text
    text: Text
    indent: int = 0
    # The names in `text`, so that one with a space in it stays on one line too.
    names: Collection[str] = ()

    @property
    def least_width(self) -> int:
        return max(self.indent, len(self.prefix)) + longest_word(self.text, self.names)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width, indent = options.max_width, max(self.indent, len(self.prefix))
        lines = wrapped(self.text, width - len(self.prefix), width - indent, self.names)
        for number, line in enumerate(lines):
            yield unbroken(Text.assemble(" " * indent if number else self.prefix, line))


def wrapped(text: Text, first_width: int, width: int, names: Collection[str] = ()) -> list[Text]:
    if text.cell_len <= first_width:
        return [text]
    characters, room = text.plain, first_width
    # Where each line starts and ends.
    edges, start, end = [], 0, 0
    for word_start, word_end in word_spans(characters, names):
        if end > start and cell_len(characters[start:word_end]) > room:
            edges += [end, word_start]
            start, room = word_start, width
        end = word_end
    return list(text.divide(edges))[::2]


def longest_word(text: Text, names: Collection[str] = ()) -> int:
    characters = text.plain
    return max((cell_len(characters[a:b]) for a, b in word_spans(characters, names)), default=0)


def unbroken(line: Text) -> Text:
    """`line`, which rich will neither wrap nor cut."""
    line.no_wrap, line.overflow = True, "ignore"
    return line
