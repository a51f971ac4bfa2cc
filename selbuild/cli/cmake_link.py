"""`selbuild cmake-link`, which the CMake module puts before the command that links an app."""

import subprocess
from itertools import pairwise
from pathlib import Path

import click

from selbuild.cli import options
from selbuild.cli.output import Output
from selbuild.diagnostics import SelbuildError, printable


@options.command("cmake-link", "cmake-link needs.yaml 0 -- c++ app.o -o app")
@click.argument("needs")
@click.argument("slots", type=int)
@click.argument("link", nargs=-1, required=True)
def command(output: Output, needs: str, slots: int, link: tuple[str, ...]) -> None:
    """Run LINK, and fail if what it wrote lacks NEEDS, or overfills a registry of SLOTS."""
    try:
        status = subprocess.call(link)
    except OSError as problem:
        raise click.UsageError(f"cannot run {link[0]}: {problem.strerror}") from None
    if status:
        click.get_current_context().exit(status)
    from selbuild.executorch.cmake.linked_app import judge_app
    from selbuild.inputs.context import make_context
    from selbuild.inputs.selection import read_selection

    for path in [path for option, path in pairwise(link) if option == "-o"][-1:]:
        try:
            sources = read_selection(needs).sources
            context = make_context(sources, target="executorch", aten="none")
            summary, problems = judge_app(Path(path), sources, slots, context)
        except SelbuildError as unread:
            summary, problems = f"{path} is not checked: {unread.diagnostics[0].message}", []
        output.result(printable(f"selbuild: {summary}") + "\n")
        if problems:
            output.report(problems)
            output.exit_with_findings()
