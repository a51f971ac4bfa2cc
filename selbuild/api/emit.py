"""The files that `emit` writes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from typing_extensions import Unpack

from selbuild.api.context import Options, SharedOptions, make_context
from selbuild.catalog.overloads import unknown_operators
from selbuild.diagnostics import Diagnostic, Location, warning
from selbuild.formats.text import StrPath
from selbuild.formats.writer import under, write_files
from selbuild.inputs.overwrite import protect_emitted
from selbuild.inputs.selection import as_selection
from selbuild.lock import lock_text
from selbuild.model.build import LOCK_PATH, Target
from selbuild.model.selection import Selection
from selbuild.model.selector import Selector
from selbuild.runtime import Context, Plan


@dataclass(frozen=True)
class Generated:
    # Path inside the output directory to text.
    files: Mapping[str, str]
    # What was kept beyond the selection, and why.
    diagnostics: tuple[Diagnostic, ...]
    # Every file and directory that the text depends on.
    read: tuple[Path, ...]
    # Lines that say how to make a build use the files, once they are in a directory.
    advice: Callable[[Path], Iterable[str]] = field(repr=False, compare=False)

    def write(self, directory: StrPath) -> list[Path]:
        """Writes the files that changed, all or none, and returns their paths."""
        protect_emitted(Path(directory), self.files)
        return write_files(under(directory, self.files))


def generate(
    selection: Selection | Selector,
    target: Target | None = None,
    *,
    trace: bool = False,
    extra_kernels: int | None = None,
    **options: Unpack[SharedOptions],
) -> Generated:
    """The files behind `selbuild emit`; the keywords are its options. Raises SelbuildError."""
    selection = as_selection(selection)
    context = make_context(selection.sources, target=target, may_guess=False, **options)
    plan = replace(context, trace=trace, extra_kernels=extra_kernels).plan(selection)
    return _rendered(plan, selection, context)


def generate_for_cmake(
    selection: Selection, description: Path, trace: bool, extra: int | None, options: Options
) -> Generated:
    """As `generate`, for the build in `description`, and with the edits that CMake then makes."""
    from selbuild.executorch.fit import fit, read_contents

    contents = read_contents(description)
    kernels = [*options.get("kernels", ()), *contents.yamls(contents.shipped_libraries)]
    options.update({"target": "executorch", "runtime_src": contents.checkout, "kernels": kernels})
    context = replace(make_context(selection.sources, **options), trace=trace, extra_kernels=extra)
    plan, edits = fit(contents, selection, context)
    generated = _rendered(plan, selection, context)
    return replace(generated, files={**generated.files, **edits})


def _rendered(plan: Plan, selection: Selection, context: Context) -> Generated:
    refused = (
        warning(found.code, found.message, Location(found.source.path), found.fix)
        for found in context.runtime.refused(selection.sources, context)
        # The plan itself says what a checkout has no kernel for.
        if found.source and (found.code != "no-kernel" or not context.checkout)
    )
    diagnostics = (*unknown_operators(selection, context.catalog), *refused, *plan.diagnostics)
    files = context.runtime.render(plan.build)
    files[LOCK_PATH] = lock_text(plan.build, files)
    read = sorted({*selection.files, *context.catalog.files, *plan.read})
    return Generated(files, diagnostics, tuple(read), partial(context.runtime.advice, plan.build))
