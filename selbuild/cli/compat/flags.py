"""A script's command line. It uses argparse as the scripts do, since rules abbreviate flags."""

import argparse
from typing import NoReturn

import click

from selbuild.cli.options import repeated
from selbuild.diagnostics import Diagnostic, SelbuildError, error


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
        raise SelbuildError(error("usage", message, help=f"run '{self.prog} --help'"))

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        raise click.exceptions.Exit(status)
