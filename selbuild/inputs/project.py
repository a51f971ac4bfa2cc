"""Reads a project file into the values of options, as if they were typed in the working folder."""

import glob
import os
from pathlib import Path

from selbuild.diagnostics import SelbuildError, quoted
from selbuild.formats.document import Document, read_document
from selbuild.model.project import Project
from selbuild.model.selector import FILE_KEYS

_PATHS = ("output", "against", "policy", "kernels", "runtime_src", "aten", "derivatives", "depfile")
# Values that are no path, unless a file of that name lies beside the project file.
_WORDS = {"aten": "none", "derivatives": "installed"}


def read_project(path: Path) -> dict[str, object]:
    """The options that it sets, by its keys. Raises SelbuildError."""
    document = read_document(path)
    if not is_project(document):
        return {}
    project = document.validated(Project, document.data)
    values = project.model_dump(exclude_defaults=True)
    for key in values.keys() & _PATHS:
        value = values[key]
        is_one = isinstance(value, str)
        resolved = [_path(path.parent, text, key) for text in ([value] if is_one else value)]
        values[key] = resolved[0] if is_one else resolved
    values["inputs"] = [
        found
        for index, text in enumerate(project.inputs)
        for found in _inputs(path.parent, text, document, index)
    ]
    values["exclude"] = [_exclusion(path.parent, text) for text in project.exclude]
    if "output" in values:
        values.setdefault("against", [values["output"]])
    document.raise_problems()
    return values


def is_misnamed(path: Path) -> bool:
    """Whether a file with a project file's name holds something else."""
    try:
        return path.suffix == ".yaml" and not is_project(read_document(path))
    except SelbuildError:
        return False


def is_project(document: Document) -> bool:
    """False for a selector, a list or a policy that happens to have the name."""
    data = document.data
    others = {*FILE_KEYS, "root_operators", "deny", "budgets"}
    return data is None or (isinstance(data, dict) and others.isdisjoint(data))


def _path(folder: Path, text: str, key: str = "") -> str:
    path = folder / os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111 - it never raises
    is_word = _WORDS.get(key) == text or (key == "kernels" and text.isidentifier())
    return text if is_word and not os.path.isfile(path) else os.path.normpath(path)  # noqa: PTH113


def _inputs(folder: Path, text: str, document: Document, index: int) -> list[str]:
    """No shell expands a glob here, so this does."""
    mark = "@" * text.startswith("@")
    path = _path(folder, text.removeprefix(mark))
    if os.path.lexists(path) or not glob.has_magic(text):
        # A build may be about to make it, so only reading it can show that it is missing.
        return [mark + path]
    pattern = _path(Path(glob.escape(str(folder))), text.removeprefix(mark))
    found = sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207 - it may be absolute
    if not found:
        hint = "paths count from the folder of this file"
        document.error("no-inputs", f"{quoted(text)} matches no file", ("inputs", index), hint)
    return [mark + path for path in found]


def _exclusion(folder: Path, text: str) -> str:
    """A bare name counts anywhere, as it does on the command line."""
    if "/" not in text.replace("\\", "/").rstrip("/"):
        return text
    whole = os.path.abspath(folder)  # noqa: PTH100 - it drops `..`
    return _path(Path(glob.escape(whole) if glob.has_magic(text) else whole), text)
