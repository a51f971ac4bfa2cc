"""`selbuild cmake-dir`."""

from pathlib import Path

from selbuild.cli import options
from selbuild.cli.run import Run


@options.command("cmake-dir", "cmake-dir")
def command(run: Run) -> None:
    """Print the directory that holds the CMake module.

    Give it to CMake as selbuild_DIR for find_package(selbuild), or include Selbuild.cmake from it.
    """
    directory = Path(__file__).absolute().parent.parent / "cmake"
    run.result(f"{directory.as_posix()}\n")
