"""A script's command line, read with argparse as the scripts do, since rules abbreviate flags."""

import argparse
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

import click

from selbuild.cli.options import repeated
from selbuild.diagnostics import Diagnostic, error, failure, listed
from selbuild.formats.text import Mentions, read_text
from selbuild.inputs.overwrite import protect_inputs
from selbuild.inputs.selection import read_selection
from selbuild.model.build import SELECTOR_PATH
from selbuild.model.operator import Operator
from selbuild.model.selection import Selection
from selbuild.model.selector import Selector


def hyphenated(word: str) -> str:
    """`--output-dir=a_b` for `--output_dir=a_b`."""
    flag, equals, value = word.partition("=")
    return flag.replace("_", "-") + equals + value if word.startswith("--") else word


class Flags(argparse.ArgumentParser):
    def __init__(self, script: str, description: str | None, words: list[str]) -> None:
        epilog = "Every flag may be spelled with underscores too."
        super().__init__(f"selbuild compat {script}", description=description, epilog=epilog)
        self._words = words
        self.diagnostics: list[Diagnostic] = []
        self._values: dict[str, object] = {}
        values = self._values

        class Once(argparse.Action):
            def __call__(self, _: object, given: object, value: object, __: object = None) -> None:
                if values.setdefault(flag := self.option_strings[-1], value) != value:
                    raise repeated(flag)
                setattr(given, self.dest, value)

        self.register("action", None, Once)

    def parse(self) -> argparse.Namespace:
        return self.parse_args(self._words)

    @property
    def inputs(self) -> list[str]:
        """The values that may name files to read."""
        read = (value for flag, value in self._values.items() if not flag.startswith("--output"))
        return [str(value).removeprefix("@") for value in read]

    def error(self, message: str) -> NoReturn:
        raise failure("usage", message, help=f"run '{self.prog} --help'")

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        raise click.exceptions.Exit(status)


# The files to write, and what to report. An error among the latter is a finding.
Written = tuple[Mapping[Path, str], Sequence[Diagnostic]]


def add_merge_flags(flags: Flags) -> None:
    flags.add_argument("--output-dir", metavar="DIR", type=Path, required=True)
    flags.add_argument(
        "--model-file-list-path",
        metavar="FILE|@LIST",
        required=True,
        help=f"a selector, or a list of selectors and of directories that hold a {SELECTOR_PATH}",
    )
    flags.add_argument(
        "--allow-include-all-overloads",
        action="store_true",
        help="without it, an operator with include_all_overloads fails the run",
    )


def listed_words(argument: str) -> list[str]:
    """The words in the file that `@file` names."""
    return read_text(Path(argument.removeprefix("@"))).split()


def read_models(argument: str, output_dir: Path) -> Selection:
    words = listed_words(argument) if argument.startswith("@") else [argument]
    paths = list(map(selector_path, words))
    protect_inputs([output_dir / SELECTOR_PATH], paths)
    return read_selection(paths)


def selector_path(word: str) -> Path:
    """The scripts take a directory to mean the selector in it."""
    is_directory = word.endswith("/") or os.path.isdir(word)
    return Path(word, SELECTOR_PATH) if is_directory else Path(word)


def inexact_operators(selection: Selection) -> list[Diagnostic]:
    """An error for each input that needs --allow-include-all-overloads."""
    problems = []
    for source in selection.sources:
        entries = source.selector.operators.values()
        if names := sorted(entry.name for entry in entries if entry.include_all_overloads):
            message = f"include_all_overloads is set for {listed(names)}"
            hint = "set it to false, or pass --allow-include-all-overloads"
            problems.append(
                error("all-overloads", message, Mentions().locate(source, names[0]), hint)
            )
    return problems


def exactly(names: Iterable[str]) -> Selector:
    """Selects these names and no other overload, as roots that are trained. So do the scripts."""
    operators = {name: Operator(name=name, include_all_overloads=False) for name in sorted(names)}
    return Selector(operators=operators)
