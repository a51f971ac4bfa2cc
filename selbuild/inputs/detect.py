"""Tells an input's shape from its content, and hands it to that shape's reader."""

from typing import NamedTuple

from selbuild.formats.other_models import kind_of_file
from selbuild.formats.text import Buffer
from selbuild.model.selection import DependencyGraph, Shape
from selbuild.model.selector import Selector
from selbuild.pytorch.program.ptl import is_pytorch_file, read_ptl


class Content(NamedTuple):
    shape: Shape
    selector: Selector
    # The `debug_info` of the operators that have none of their own.
    model: str | None = None
    # The name of the C array that holds the model.
    array: str | None = None


def is_executorch_file(data: Buffer) -> bool:
    """Whether it is a program, a bundle or a weights file, of any version."""
    # Text can have such letters too, but not after a root offset, which holds a zero byte.
    return data[4:6] in (b"ET", b"BP", b"FT") and data[6:8].isdigit() and 0 in data[:4]


def is_model_head(head: bytes) -> bool:
    """Whether a file that starts so is for one of the runtimes, or is a zip archive."""
    return is_executorch_file(head) or (is_pytorch_file(head) and not kind_of_file(head))


def read_contents(data: Buffer, path: str) -> list[Content | DependencyGraph]:
    """One for each file, or for each model in C source."""
    if is_executorch_file(data) or is_pytorch_file(data):
        return [read_model(data, path)]
    # Models are the usual inputs, and their runs should not pay for these imports.
    from selbuild.inputs.text_shapes import read_text_contents

    return read_text_contents(data, path)


def read_model(data: Buffer, path: str) -> Content:
    if not is_executorch_file(data):
        return Content("ptl", read_ptl(data, path))
    from selbuild.executorch.program.pte import read_pte

    return Content("pte", read_pte(data, path))
