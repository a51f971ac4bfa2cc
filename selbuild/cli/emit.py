"""The commands that write files for a build, and those that CMake runs."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Literal

import click

from selbuild.cli import options
from selbuild.cli.run import Run
from selbuild.diagnostics import Location, SelbuildError, counted, error, printable, warning
from selbuild.formats.selector_file import dumps, losses
from selbuild.formats.writer import depfile_text, lines_changed, under, write_files
from selbuild.inputs import overwrite
from selbuild.inputs.selection import read_selection


@options.command("merge models/*.pte extra.yaml -o selection.yaml")
@options.inputs
@options.keep
@options.formats("yaml", "json", "list")
def merge_command(run: Run, file: Path | None, format: Literal["yaml", "json", "list"]) -> None:
    """Write one selector that serves all the inputs."""
    selection = run.select()
    if file:
        overwrite.protect_sibling(file, selection)
    run.warn(losses(selection.selector, format))
    run.write(dumps(selection.selector, format))


@options.command("emit models/*.pte -o gen", "emit selectors/ --target pytorch -o gen/ATen --check")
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
def emit_command(run: Run, directory: Path, check: bool, depfile: Path | None, quiet: bool) -> None:
    """Write the files that make a runtime's build leave out the rest."""
    from selbuild.api.emit import generate, generate_for_cmake

    selection = run.select()
    selection = replace(selection, files=(*selection.files, *run.project))
    trace, count = run.params["trace"], run.params["extra_kernels"]
    if description := run.params["cmake_build"]:
        generated = generate_for_cmake(selection, description, trace, count, run.shared)
    else:
        generated = generate(selection, trace=trace, extra_kernels=count, **run.shared)
    run.warn(generated.diagnostics, notes=not (quiet or check))
    files = under(directory, generated.files)
    if check:
        _check(run, files)
        return
    rule = {depfile: depfile_text(files, generated.read)} if depfile else {}
    overwrite.protect_inputs(files | rule, generated.read)
    overwrite.protect_emitted(directory, generated.files)
    for path in rule:
        overwrite.protect_result(path, "emit", "depfile")
    changed = write_files(files | rule)
    if not quiet:
        for path in files:
            run.status(printable(f"{'wrote' if path in changed else 'unchanged':<10}{path}"))
        for line in ["", *generated.advice(directory)]:
            run.status(printable(line))


def _check(run: Run, files: dict[Path, str]) -> None:
    if stale := {path: lines for path in files if (lines := lines_changed(path, files[path]))}:
        run.result("".join(f"{printable(line)}\n" for lines in stale.values() for line in lines))
        hint = "run the same command without --check"
        run.report(error("stale", "it is out of date", Location(str(p)), hint) for p in stale)
        run.exit_with_findings()
    run.status(f"{counted(len(files), 'file')} up to date")


@options.command("schema my_ops.py", "schema my_ops.py --format executorch -o custom_ops.yaml")
@click.argument("files", metavar="FILE.py...", nargs=-1, required=True, type=options.ANY_INPUT)
@options.formats("text", "executorch")
def schema_command(run: Run, files: tuple[str, ...], format: str) -> None:
    """Print the schemas of custom operators, without running their files."""
    from selbuild.catalog.custom_operators import (
        NO_OPERATORS_HELP,
        kernel_library,
        read_custom_operators,
    )

    operators = read_custom_operators(files)
    if format == "executorch":
        text, diagnostics = kernel_library(operators)
    else:
        text, diagnostics = "".join(f"{printable(str(op.schema))}\n" for op in operators), []
    if not operators:
        diagnostics.append(warning("no-custom-ops", "found no operator", help=NO_OPERATORS_HELP))
    run.warn(diagnostics)
    run.write(text)


@options.command("cmake-dir")
def cmake_dir_command(run: Run) -> None:
    """Print the directory that holds the CMake module.

    Give it to CMake as selbuild_DIR for find_package(selbuild), or include Selbuild.cmake from it.
    """
    directory = Path(__file__).absolute().parent.parent / "cmake"
    run.result(f"{directory.as_posix()}\n")


@options.command("cmake-link needs.yaml 0 -- c++ app.o -o app")
@click.argument("needs")
@click.argument("slots", type=int)
@click.argument("link", nargs=-1, required=True)
def cmake_link_command(run: Run, needs: str, slots: int, link: tuple[str, ...]) -> None:
    """Run LINK, and fail if what it wrote lacks NEEDS, or overfills a registry of SLOTS."""
    import subprocess

    try:
        status = subprocess.call(link)
    except OSError as problem:
        raise click.UsageError(f"cannot run {link[0]}: {problem.strerror}") from None
    if status:
        click.get_current_context().exit(status)
    from selbuild.api.context import make_context
    from selbuild.executorch.fit.links import judge_app

    for path in [path for option, path in pairwise(link) if option == "-o"][-1:]:
        try:
            sources = read_selection(needs).sources
            context = make_context(sources, target="executorch", aten="none")
            summary, problems = judge_app(Path(path), sources, slots, context)
        except SelbuildError as unread:
            summary, problems = f"{path} is not checked: {unread.diagnostics[0].message}", []
        run.result(printable(f"selbuild: {summary}") + "\n")
        if problems:
            run.report(problems)
            run.exit_with_findings()
