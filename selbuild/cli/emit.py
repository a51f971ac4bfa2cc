"""`selbuild emit`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from selbuild.cli import options
from selbuild.cli.output import Output
from selbuild.cli.project import project_files
from selbuild.diagnostics import Location, counted, error, printable

if TYPE_CHECKING:
    from selbuild.inputs.context import Options


@options.command(
    "emit",
    "emit models/*.pte -o gen",
    "emit selectors/ --target pytorch -o gen/ATen --check",
)
@options.inputs
@click.option(
    "-o",
    "--output",
    "directory",
    metavar="DIR",
    type=options.ANY_PATH,
    required=True,
    help="Where the files go.",
)
@click.option("--check", is_flag=True, help="Write nothing; exit with 1 if the files are stale.")
@click.option(
    "--depfile", metavar="FILE", type=options.ANY_PATH, help="List all that was read, for Make."
)
@click.option("--trace", is_flag=True, help="Write a header that records dtypes and refuses none.")
@click.option(
    "--extra-kernels",
    metavar="N",
    type=click.IntRange(0, 1_000_000),
    help="How many ExecuTorch kernels your app registers outside its kernel libraries.",
)
@click.option("--cmake-build", type=options.ANY_PATH, hidden=True)
@options.shared
@click.option("-q", "--quiet", is_flag=True, help="Print only warnings and errors.")
def command(
    output: Output,
    inputs: tuple[str, ...],
    derivatives: str | None,
    directory: Path,
    check: bool,
    depfile: Path | None,
    trace: bool,
    extra_kernels: int | None,
    cmake_build: Path | None,
    shared: Options,
    quiet: bool,
) -> None:
    """Write the files that make a runtime's build leave out the rest."""
    from selbuild.api.emit import generate, generate_for_cmake
    from selbuild.formats.depfile import depfile_text
    from selbuild.formats.writer import under, write_files
    from selbuild.inputs.overwrite import protect_emitted, protect_inputs, protect_result

    selection = options.select(output, inputs, derivatives)
    selection = replace(selection, files=(*selection.files, *project_files()))
    if cmake_build:
        generated = generate_for_cmake(
            selection, cmake_build, trace=trace, extra_kernels=extra_kernels, **shared
        )
    else:
        generated = generate(selection, trace=trace, extra_kernels=extra_kernels, **shared)
    diagnostics = (*selection.diagnostics, *generated.diagnostics)
    output.warn(found for found in diagnostics if found.severity != "note" or not (quiet or check))
    files = under(directory, generated.files)
    if check:
        _check(output, files)
        return
    rule = {depfile: depfile_text(files, generated.read)} if depfile else {}
    protect_inputs(files | rule, generated.read)
    protect_emitted(directory, generated.files)
    for path in rule:
        protect_result(path, "emit", "depfile")
    changed = write_files(files | rule)
    if not quiet:
        for path in files:
            output.status(printable(f"{'wrote' if path in changed else 'unchanged':<10}{path}"))
        for line in ["", *generated.advice(directory)]:
            output.status(printable(line))


def _check(output: Output, files: dict[Path, str]) -> None:
    from selbuild.analyse.stale import stale_files

    stale = stale_files(files)
    if stale:
        output.result("".join(f"{printable(line)}\n" for lines in stale.values() for line in lines))
        hint = "run the same command without --check"
        output.report(error("stale", "it is out of date", Location(str(p)), hint) for p in stale)
        output.exit_with_findings()
    output.status(f"{counted(len(files), 'file')} up to date")
