"""Reads a project file into the values of options, as if they were typed in the working folder."""

import glob
import os
import re
from itertools import dropwhile
from pathlib import Path

from selbuild.diagnostics import quoted
from selbuild.formats.document import Document, raise_any, read_document
from selbuild.inputs.classify import PROJECT_FILE
from selbuild.model.build import LOCK_PATH
from selbuild.model.selector import FILE_KEYS
from selbuild.model.settings import Project

_NO_PROJECT = "none"
_PATHS = ("output", "against", "policy", "kernels", "runtime_src", "aten", "derivatives", "depfile")
# Values that are no path, unless a file of that name lies beside the project file.
_WORDS = {"aten": "none", "derivatives": "installed", "kernels": r"\w+", "against": r"\w+==.*"}


def find_project(given: str | None) -> Path | None:
    if given is not None:
        return None if given == _NO_PROJECT else Path(given)
    try:
        levels = len(Path.cwd().parts)
    except OSError:  # The working folder was deleted.
        return None
    # Relative, so that messages and depfiles name no more of the machine than the user did.
    return next(
        filter(os.path.isfile, (Path(*[".."] * n, PROJECT_FILE) for n in range(levels))), None
    )


def read_project(path: Path) -> tuple[dict[str, object], list[Path]]:
    """The options that it sets, and the folders that its globs search. Raises SelbuildError."""
    document = read_document(path)
    if not _is_project(document.data):
        return {}, []
    project = document.validated(Project, document.data)
    values = project.model_dump(exclude_defaults=True)
    for key in values.keys() & _PATHS:
        value = values[key]
        is_one = isinstance(value, str)
        resolved = [_path(path.parent, text, key) for text in ([value] if is_one else value)]
        values[key] = resolved[0] if is_one else resolved
    searched: list[Path] = []
    values["inputs"] = [
        found
        for index, text in enumerate(project.inputs)
        for found in _inputs(path.parent, text, document, index, searched)
    ]
    values["exclude"] = [_exclusion(path.parent, text) for text in project.exclude]
    if "output" in values:
        # The lock stands for its build, and not for whatever else the folder holds.
        lock = Path(values["output"], LOCK_PATH)
        values.setdefault("against", [str(lock if os.path.isfile(lock) else lock.parent)])
    raise_any(document.problems, document.path)
    return values, searched


def _is_project(data: object) -> bool:
    """False for a selector, a list or a policy that happens to have the name."""
    if not isinstance(data, dict):
        return data is None
    has_own_key = any(key in Project.model_fields and key != "version" for key in data)
    return has_own_key or {*FILE_KEYS, "root_operators", "deny", "budgets"}.isdisjoint(data)


def _path(folder: Path, text: str, key: str = "") -> str:
    path = folder / os.path.expanduser(text.replace("\\", "/"))
    is_word = key in _WORDS and re.fullmatch(_WORDS[key], text)
    return text if is_word and not os.path.isfile(path) else os.path.normpath(path)


def _inputs(
    folder: Path, text: str, document: Document, index: int, searched: list[Path]
) -> list[str]:
    """No shell expands a glob here, so this does."""
    mark = "@" * text.startswith("@")
    path = _path(folder, text.removeprefix(mark))
    if os.path.lexists(path) or not glob.has_magic(text):
        # A build may be about to make it, so only reading it can show that it is missing.
        return [mark + path]
    pattern = _path(Path(glob.escape(str(folder))), text.removeprefix(mark))
    found = sorted(glob.glob(pattern, recursive=True))
    # A file that comes to match changes one of these, and so a depfile can watch for it.
    depth = len(list(dropwhile(lambda part: not glob.has_magic(part), Path(text).parts)))
    for parent in [pattern, *Path(pattern).parents][: depth + 1]:
        searched += map(Path, glob.glob(f"{parent}/", recursive=True))
    if not found:
        hint = "paths count from the folder of this file"
        document.error("no-inputs", f"{quoted(text)} matches no file", ("inputs", index), hint)
    return [mark + path for path in found]


def _exclusion(folder: Path, text: str) -> str:
    """A bare name counts anywhere, as it does on the command line."""
    if "/" not in text.replace("\\", "/").rstrip("/"):
        return text
    whole = os.path.abspath(folder)
    return _path(Path(glob.escape(whole) if glob.has_magic(text) else whole), text)
