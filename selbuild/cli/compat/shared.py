"""What the scripts of both runtimes have in common."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from selbuild.cli.compat.flags import Flags
from selbuild.diagnostics import Diagnostic, error, listed
from selbuild.formats.mentions import Mentions
from selbuild.formats.text import read_text
from selbuild.inputs.overwrite import protect_inputs
from selbuild.inputs.selection import read_selection
from selbuild.model.build import SELECTOR_PATH
from selbuild.model.operator import Operator
from selbuild.model.selection import Selection
from selbuild.model.selector import Selector

# The files to write, and what to report. An error among the latter is a finding.
Result = tuple[Mapping[Path, str], Sequence[Diagnostic]]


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
    """Selects these names and no other overload, as the scripts do."""
    operators = {name: Operator(name=name, include_all_overloads=False) for name in sorted(names)}
    return Selector(operators=operators)
