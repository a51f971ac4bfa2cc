"""`selbuild cmake-dir`."""

from pathlib import Path

from selbuild.cli import options
from selbuild.cli.output import Output


@options.command("cmake-dir", "cmake-dir")
def command(output: Output) -> None:
    """Print the directory that holds the CMake module.

    Give it to CMake as selbuild_DIR for find_package(selbuild), or include Selbuild.cmake from it.
    """
    directory = Path(__file__).absolute().parent.parent / "cmake"
    output.result(f"{directory.as_posix()}\n")
