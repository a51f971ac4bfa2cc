"""Binaries as builds. Import it only once a path has proved to be one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final

from selbuild.binary.detect import split_abi
from selbuild.binary.footprint import Footprint
from selbuild.binary.link_map import LinkMap
from selbuild.binary.packages import Binary, read_binaries
from selbuild.diagnostics import failure, listed, quoted
from selbuild.executorch.backends import selectable
from selbuild.executorch.backends.selection import unreached
from selbuild.executorch.binary.contents import ExecuTorchBinary
from selbuild.executorch.binary.footprint import measure
from selbuild.executorch.binary.registrations import WORDS
from selbuild.executorch.kernels.libraries import kernels_of
from selbuild.executorch.kernels.stock import PORTABLE
from selbuild.model.build import Build, Held, Target
from selbuild.model.selection import Source, as_source
from selbuild.runtime import Context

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


def footprint(
    binary: Binary,
    link_map: LinkMap | None,
    sources: Sequence[Source],
    planned: Build,
    context: Context,
) -> Footprint:
    def library_of(operator: str) -> str | None:
        # An operator does not say if its kernel is portable, optimized or the app's own.
        unsure = () if context.catalog.kernels(operator) else (PORTABLE,)
        return min(kernels_of(context).libraries([operator]).difference(unsure), default=None)

    programs = (s for s in sources if s.shape == "pte" and Path(s.path).is_file())
    files = {source.name: Path(source.path) for source in programs}
    merged = as_source(planned.selector)
    droppable = {
        b.name: unreached(b, merged, context) for b in selectable(merged.selector.delegates)
    }
    return measure(binary, link_map, files, library_of, droppable)
