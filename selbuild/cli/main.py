"""The program: finds the command, and turns every way of ending into a message and a code."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from selbuild.cli import compat, emit, reports
from selbuild.cli.options import color_option, strict_option
from selbuild.cli.run import COULD_NOT_RUN, Run, discard
from selbuild.diagnostics import SelbuildError, did_you_mean, error, failure, quoted

_INTERRUPTED, _PIPE_CLOSED = 130, 141
# In the order of --help. Only CMake runs cmake-link.
_SHOWN = "merge emit inspect check diff diagnose size why training schema ops compat cmake-dir"


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _SHOWN.split()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        defined = (value for module in (emit, reports, compat) for value in vars(module).values())
        commands = {value.name: value for value in defined if isinstance(value, click.Command)}
        if cmd_name in commands or ctx.resilient_parsing or cmd_name.startswith("-"):
            return commands.get(cmd_name)
        hint = did_you_mean(cmd_name, self.list_commands(ctx)) or "run 'selbuild --help'"
        raise failure("usage", f"no command {quoted(cmd_name)}", help=hint)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would exit with 1, which means findings.
            discard(sys.stdout)
            ctx.exit(_PIPE_CLOSED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="selbuild", message="selbuild %(version)s")
@color_option
@strict_option
def cli() -> None:
    """Build the smallest runtime that still runs every one of your models.

    An INPUT is a .pte, .bpte or .ptl model, a selector, an operator list, a trace or a dependency
    graph; a directory of them; - for standard input; or @FILE for a list of paths.

    \b
    Exit codes: 0 clean or only warnings, 1 findings, 2 could not run.
    Completion: eval "$(_SELBUILD_COMPLETE=bash_source selbuild)"  (or zsh_, fish_)
    """


def run(arguments: Sequence[str] | None = None) -> int:
    """Runs one command line and returns its exit code."""
    output = Run()
    try:
        code = cli.main(arguments, "selbuild", standalone_mode=False, obj=output)
    except SelbuildError as problem:
        output.report(problem.diagnostics)
    except click.ClickException as problem:
        problem.show()
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED
    except OSError as problem:  # Files report their own failures, so this is stdout.
        discard(sys.stdout)
        output.report([error("unwritable", f"cannot write the result: {problem.strerror}")])
    else:
        return code if isinstance(code, int) else 0
    return COULD_NOT_RUN


def main() -> NoReturn:
    # Build tools cancel with SIGTERM; unwinding removes the files that were being staged.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    _replace_closed_streams()
    code = run()
    gc.freeze()  # Or Python would look for garbage once more on its way out.
    sys.exit(code)


def _replace_closed_streams() -> None:
    """After `>&-` Python has no stream, and the next file to be opened would take its number."""
    # Opened the wrong way round, stdin and stdout fail as closed ones do. Messages just vanish.
    for name, access in (("stdin", os.O_WRONLY), ("stdout", os.O_RDONLY), ("stderr", os.O_WRONLY)):
        if getattr(sys, name) is None:
            mode = "r" if name == "stdin" else "w"
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))
