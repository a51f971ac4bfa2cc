"""A script's command line. It uses argparse as the scripts do, since rules abbreviate flags."""

from __future__ import annotations

import argparse
from typing import NoReturn

import click

from selbuild.diagnostics import SelbuildError, error


def hyphenated(word: str) -> str:
    """`--output-dir=a_b` for `--output_dir=a_b`."""
    flag, equals, value = word.partition("=")
    return flag.replace("_", "-") + equals + value if word.startswith("--") else word


class Flags(argparse.ArgumentParser):
    def __init__(self, script: str, description: str | None, words: list[str]) -> None:
        epilog = "Every flag may be spelled with underscores too."
        super().__init__(f"selbuild compat {script}", description=description, epilog=epilog)
        self._words = words

    def parse(self) -> argparse.Namespace:
        return self.parse_args(self._words)

    def error(self, message: str) -> NoReturn:
        raise SelbuildError(error("usage", message, help=f"run '{self.prog} --help'"))

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        raise click.exceptions.Exit(status)
