"""`selbuild emit`."""

from dataclasses import replace
from pathlib import Path

import click

from selbuild.cli import options
from selbuild.cli.run import Run
from selbuild.diagnostics import Location, counted, error, printable


@options.command(
    "emit",
    "emit models/*.pte -o gen",
    "emit selectors/ --target pytorch -o gen/ATen --check",
)
@options.inputs
@options.keep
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
def command(run: Run, directory: Path, check: bool, depfile: Path | None, quiet: bool) -> None:
    """Write the files that make a runtime's build leave out the rest."""
    from selbuild.api.emit import generate, generate_for_cmake
    from selbuild.formats.depfile import depfile_text
    from selbuild.formats.writer import under, write_files
    from selbuild.inputs.overwrite import protect_emitted, protect_inputs, protect_result

    selection = run.select()
    selection = replace(selection, files=(*selection.files, *run.project))
    trace, count = run.params["trace"], run.params["extra_kernels"]
    if description := run.params["cmake_build"]:
        generated = generate_for_cmake(
            selection, description, trace=trace, extra_kernels=count, **run.shared
        )
    else:
        generated = generate(selection, trace=trace, extra_kernels=count, **run.shared)
    run.warn(generated.diagnostics, notes=not (quiet or check))
    files = under(directory, generated.files)
    if check:
        _check(run, files)
        return
    rule = {depfile: depfile_text(files, generated.read)} if depfile else {}
    protect_inputs(files | rule, generated.read)
    protect_emitted(directory, generated.files)
    for path in rule:
        protect_result(path, "emit", "depfile")
    changed = write_files(files | rule)
    if not quiet:
        for path in files:
            run.status(printable(f"{'wrote' if path in changed else 'unchanged':<10}{path}"))
        for line in ["", *generated.advice(directory)]:
            run.status(printable(line))


def _check(run: Run, files: dict[Path, str]) -> None:
    from selbuild.analyse.stale import stale_files

    stale = stale_files(files)
    if stale:
        run.result("".join(f"{printable(line)}\n" for lines in stale.values() for line in lines))
        hint = "run the same command without --check"
        run.report(error("stale", "it is out of date", Location(str(p)), hint) for p in stale)
        run.exit_with_findings()
    run.status(f"{counted(len(files), 'file')} up to date")
