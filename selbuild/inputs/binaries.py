"""Binaries as builds. Import it only once a path has proved to be one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final

from selbuild.binary.detect import split_abi
from selbuild.binary.footprint import Footprint
from selbuild.binary.link_map import LinkMap
from selbuild.binary.packages import Binary, read_binaries
from selbuild.diagnostics import SelbuildError, failure, listed, quoted
from selbuild.executorch.backends import selectable
from selbuild.executorch.backends.selection import unreached
from selbuild.executorch.binary.contents import ExecuTorchBinary
from selbuild.executorch.binary.footprint import measure
from selbuild.executorch.binary.registrations import WORDS
from selbuild.executorch.kernels.libraries import kernels_of
from selbuild.executorch.kernels.stock import PORTABLE
from selbuild.model.build import Build, Held, Target
from selbuild.model.operator import namespace_of
from selbuild.model.selection import Source, as_source
from selbuild.runtime import Context

# The one runtime whose registrations are read.
TARGET: Final = "executorch"


def named_binaries(value: str, *, whole: bool = True) -> list[Binary]:
    """Of `PATH` or `PATH#ABI`. Unless `whole`, only archive members that register are read."""
    path, abi = split_abi(value)
    found = read_binaries(path, () if whole else WORDS)
    chosen = [binary for binary in found if abi in (None, binary.abi)]
    if not chosen:
        hint = f"it holds {listed(dict.fromkeys(binary.abi for binary in found), 8)}"
        raise failure("usage", f"it has no ABI {quoted(abi or '')}", str(path), hint)
    return chosen


def binary_builds(value: str, target: Target | None, has_inputs: bool) -> list[tuple[str, Held]]:
    """With their names. A folder that `has_inputs` is a binary only if it holds a runtime."""
    if has_inputs and target not in (None, TARGET):
        return []
    if target not in (None, TARGET):
        message = f"only binaries of {TARGET} can be read, and not those of {target}"
        raise failure("other-runtime", message, value, "pass the directory that emit wrote")
    try:
        builds = [ExecuTorchBinary(binary) for binary in named_binaries(value, whole=False)]
    except SelbuildError:
        if has_inputs:  # Reading it as inputs reports what it skips.
            return []
        raise
    if has_inputs and not any(namespace_of(name) == "aten" for b in builds for name in b.keys):
        return []
    return [(build.name, build) for build in builds]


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
