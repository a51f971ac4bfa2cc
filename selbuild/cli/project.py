"""Gives a command the options of the project file, which its own arguments overrule."""

import os
from pathlib import Path

import click

PROJECT_FILE = "selbuild.yaml"
_NO_PROJECT = "none"
# The parameters whose names are not the keys'.
_KEYS = {"directory": "output"}

project_option = click.option(
    "--project",
    metavar="FILE|none",
    expose_value=False,
    help=f"The project file. The default is {PROJECT_FILE}, in this folder or above.",
)


def _find(given: str | None) -> Path | None:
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


def project_defaults(context: click.Context, given: str | None) -> dict[str, object]:
    """By the names of the command's parameters. `given` is the value of `--project`."""
    keys = {str(p.name): _KEYS.get(str(p.name), str(p.name)) for p in context.command.params}
    path = _find(given) if "project" in keys else None
    if path is None:
        return {}
    from selbuild.inputs.project import read_project

    values, searched = read_project(path)
    context.meta[__name__] = [path, *searched]
    return {name: values[key] for name, key in keys.items() if values.get(key) not in (None, [])}


def project_files() -> list[Path]:
    """The one that the running command read, if any, and then the folders that its globs search."""
    return list(click.get_current_context().meta.get(__name__, ()))
