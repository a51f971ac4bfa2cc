"""Refuses an output that would destroy an input, or a file that may have been meant as one."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from selbuild.diagnostics import SelbuildError, failure
from selbuild.formats.text import LFS_POINTER, StrPath, is_binary, open_buffer
from selbuild.inputs.detect import Content, read_contents
from selbuild.inputs.paths import InputPaths

_FORGOTTEN = "the word after -o names the output; delete this file first if you mean to replace it"


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[StrPath]) -> None:
    """Raises SelbuildError if one of the outputs is one of the inputs, under any name."""
    existing = {identity: output for output in outputs if (identity := _identity(output))}
    for path in inputs if existing else ():
        if (identity := _identity(path)) and (output := existing.get(identity)):
            raise _refusal(output, "an input of this command", "write the output somewhere else")


def protect_file(output: Path, selection_may_go: bool) -> None:
    """Raises SelbuildError if `output` exists and cannot be an earlier result of the command."""
    if not _identity(output):
        return
    from selbuild.inputs.own_files import PROJECT_FILES, is_emitted_file
    from selbuild.inputs.text_shapes import POLICY, model_arrays, other_document, source_text

    if output.name in PROJECT_FILES or output.suffix == ".py":
        raise _refusal(output, "not a result of selbuild")
    try:
        with open_buffer(output) as data:
            text = "" if is_binary(data) else source_text(data, str(output))
            is_model = is_binary(data) or text.startswith(LFS_POINTER)
    except SelbuildError:
        return
    if is_model or model_arrays(text, str(output)):
        raise _refusal(output, "a model, or may be one")
    if output.suffix in (".yaml", ".yml") and other_document(text) is POLICY:
        raise _refusal(output, "a policy")
    if not selection_may_go and (is_emitted_file(output) or _selects_something(output)):
        raise _refusal(output, "a selection, which this command does not write")


def protect_selectors(
    outputs: Collection[Path], paths: InputPaths, models: Collection[str]
) -> None:
    """For an output that lies among the inputs, where only selbuild's own may be replaced."""
    protect_inputs(outputs, [*paths.files, *paths.containers.values()])
    found = [output for directory in paths.directories for output in directory.old_outputs]
    for output in (*found, *(output for output in outputs if _heads_a_glob(output, paths))):
        from selbuild.inputs.own_files import own_selector

        own = own_selector(output, as_list=True)
        if own is None and not _selects_something(output):
            continue
        recorded = (
            {name for op in own.operators.values() for name in op.debug_info or ()} if own else ()
        )
        # `merge a.pte -o a.yaml` made an input for later runs.
        if own is None or (recorded == {output.stem} and output.stem not in models):
            raise _refusal(output, "among the inputs, and is not an earlier result of them")


def _heads_a_glob(output: Path, paths: InputPaths) -> bool:
    """Whether the command looks like `-o *.yaml`, where the first match is taken for the output."""
    if paths.containers or not _identity(output):
        return False
    alike = [
        path
        for path in map(Path, paths.files)
        if (path.parent, path.suffix) == (output.parent, output.suffix)
    ]
    # Shells sort by the locale, or by code.
    return bool(alike) and any(
        all(order(output.name) < order(path.name) for path in alike) for order in (str, _collated)
    )


def _collated(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _selects_something(path: Path) -> bool:
    if not _identity(path):
        return False
    from selbuild.formats.resemblance import starts_as_selection
    from selbuild.inputs.text_shapes import source_text

    text = ""
    try:
        with open_buffer(path) as data:
            text = source_text(data, str(path))
            contents = read_contents(data, str(path))
    except SelbuildError:
        # A selector with a mistake in it is still somebody's work.
        return path.suffix in (".yaml", ".yml") and starts_as_selection(text)
    return any(not isinstance(one, Content) or not one.selector.is_empty for one in contents)


def _identity(path: StrPath) -> tuple[int, int] | None:
    """None unless it is a regular file."""
    if not os.path.isfile(path):  # noqa: PTH113 - unlike Path.is_file, it never raises
        return None
    status = Path(path).stat()
    return status.st_dev, status.st_ino


def _refusal(output: Path, what: str, help: str = _FORGOTTEN) -> SelbuildError:
    return failure(
        "would-overwrite", f"the output would replace this file, which is {what}", str(output), help
    )
