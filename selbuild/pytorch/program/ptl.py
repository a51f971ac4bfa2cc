"""PyTorch Mobile models, and the files that are mistaken for them.

Every run imports this module, so each reader is imported only for its own files.
"""

from selbuild.diagnostics import SelbuildError
from selbuild.formats.other_models import kind_of_file, not_a_model
from selbuild.formats.text import Buffer
from selbuild.model.selector import Selector


def is_pytorch_file(data: Buffer) -> bool:
    """Whether `read_ptl` can read it, or say what it is. Never true of text."""
    return _is_flatbuffer(data) or _is_zip(data) or kind_of_file(data) is not None


def is_lite_model(data: Buffer) -> bool:
    if not _is_zip(data):
        return _is_flatbuffer(data)
    from selbuild.pytorch.program.zip_format import has_bytecode

    try:
        return has_bytecode(data)
    except SelbuildError:
        return False


def read_ptl(data: Buffer, path: str) -> Selector:
    if _is_flatbuffer(data):
        from selbuild.pytorch.program.flatbuffer_format import read_lite_flatbuffer

        return read_lite_flatbuffer(data, path)
    if kind := kind_of_file(data):
        raise not_a_model(kind, path)
    from selbuild.pytorch.program.zip_format import read_lite_zip

    return read_lite_zip(data, path)


def _is_flatbuffer(data: Buffer) -> bool:
    # Text can have these letters too, but not after a root offset, which holds a zero byte.
    return data[4:8] == b"PTMF" and 0 in data[:4]


def _is_zip(data: Buffer) -> bool:
    return data[:4] in (b"PK\x03\x04", b"PK\x05\x06")
