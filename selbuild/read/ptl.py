"""Placeholder: replaced by the .ptl reader."""

from selbuild.model.selector import Selector
from selbuild.read.text import Buffer


def is_pytorch_file(data: Buffer) -> bool:
    return False


def is_lite_model(data: Buffer) -> bool:
    return False


def read_ptl(data: Buffer, path: str) -> Selector:
    raise NotImplementedError
