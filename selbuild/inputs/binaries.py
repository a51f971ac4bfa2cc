"""Binaries as builds. Import it only once a path has proved to be one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final

from selbuild.binary.detect import split_abi
from selbuild.binary.packages import Binary, read_binaries, read_images
from selbuild.diagnostics import SelbuildError, failure, listed, quoted
from selbuild.executorch.binary.contents import ExecuTorchBinary
from selbuild.executorch.binary.embedded import embedded_programs
from selbuild.executorch.binary.registrations import WORDS
from selbuild.formats.text import Buffer
from selbuild.model.build import Held, Target
from selbuild.model.selection import Source
from selbuild.model.selector import Selector

# The one runtime whose registrations are read.
TARGET: Final = "executorch"


def named_binaries(
    value: str, *, whole: bool = True, files: Sequence[Path] | None = None
) -> list[Binary]:
    """Of `PATH` or `PATH#ABI`. Unless `whole`, only archive members that register are read."""
    path, abi = split_abi(value)
    found = read_binaries(path, () if whole else WORDS, files)
    chosen = [binary for binary in found if abi in (None, binary.abi)]
    if not chosen:
        hint = f"it holds {listed(dict.fromkeys(binary.abi for binary in found), 8)}"
        raise failure("usage", f"it has no ABI {quoted(abi or '')}", str(path), hint)
    return chosen


def binary_builds(
    value: str, target: Target | None, files: Sequence[Path] | None
) -> list[tuple[str, Held]]:
    """With their names. `files` are those to read, if `value` is a folder."""
    if target not in (None, TARGET):
        message = f"only binaries of {TARGET} can be read, and not those of {target}"
        raise failure("other-runtime", message, value, "pass the directory that emit wrote")
    builds = [(b, ExecuTorchBinary(b)) for b in named_binaries(value, whole=False, files=files)]
    # An extension or a tool that holds no runtime runs no model.
    return [(b.name, b) for binary, b in builds if b.keys or b.backends or not binary.is_helper]


def embedded_models(data: Buffer, path: str) -> list[tuple[str, Selector]]:
    """Those that are compiled into one file, each with its variable's name."""
    found = []
    for image in read_images(data, path, WORDS):
        for variable, _, model in embedded_programs(image, path):
            if isinstance(model, SelbuildError):
                raise model
            # A universal binary holds each once for each machine.
            if (variable, model.selector) not in found:
                found.append((variable, model.selector))
    return found


def models_in(held: Held) -> tuple[list[Source], list[str]]:
    """Those that are compiled into a build, and the names of those that cannot be read."""
    if not isinstance(held, ExecuTorchBinary):
        return [], []
    found = [program for image in held.images for program in embedded_programs(image, held.path)]
    unread = [f"{held.name}/{p.variable}" for p in found if not isinstance(p.model, Source)]
    return [p.model for p in found if isinstance(p.model, Source)], unread
