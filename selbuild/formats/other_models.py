"""Files that hold a model or its weights, but that neither runtime loads."""

import re
from collections.abc import Collection
from typing import NamedTuple

from selbuild.diagnostics import SelbuildError, failure
from selbuild.formats.text import Buffer


class Kind(NamedTuple):
    description: str
    remedy: str


_EXPORT = (
    "export the torch.nn.Module: torch.jit.script(module)._save_for_lite_interpreter('model.ptl') "
    "for PyTorch Mobile, or torch.export.export and executorch.exir.to_edge for a .pte"
)
_TORCHSCRIPT = Kind(
    "a TorchScript archive, which has no bytecode for the lite interpreter",
    "convert it: torch.jit.load(path)._save_for_lite_interpreter('model.ptl')",
)
_PT2 = Kind(
    "a .pt2 archive from torch.export, which is not lowered for a runtime yet",
    "lower it: executorch.exir.to_edge(torch.export.load(path)).to_executorch().save('model.pte')",
)
_CHECKPOINT = Kind(
    "a checkpoint from torch.save, which holds weights and no operators", f"load it, then {_EXPORT}"
)
_PACKAGE = Kind("a torch.package archive, which holds Python code", f"load it, then {_EXPORT}")
_PICKLE = Kind("a Python pickle, which selbuild never loads", _EXPORT)
_SAFETENSORS = Kind(
    "a safetensors file, which holds weights and no operators", f"load it, then {_EXPORT}"
)
_ONNX = Kind("an ONNX model, which neither runtime loads", f"go back to PyTorch and {_EXPORT}")
_ZIP = Kind("a zip archive, but not a model", "unpack it, and pass the .ptl or .pte files in it")
_COMPRESSED = Kind("a compressed file", "unpack it, and pass the .ptl or .pte file in it")

# The first that an archive has decides, because TorchScript archives have a data.pkl too.
_TELLING_RECORDS = {
    "archive_format": _PT2,
    "serialized_exported_program.json": _PT2,
    "constants.pkl": _TORCHSCRIPT,
    ".data/extern_modules": _PACKAGE,
    "data.pkl": _CHECKPOINT,
}
# What torch.save pickled first, before it wrote zip archives.
_CHECKPOINT_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
# ONNX has no magic number. Its writers begin with its version and their own name.
_ONNX_START = re.compile(rb"\x08[\x01-\x1f]\x12")
_COMPRESSED_STARTS = (
    b"\x1f\x8b",
    b"\xfd7zXZ",
    b"\x28\xb5\x2f\xfd",
    b"\x04\x22\x4d\x18",
    b"7z\xbc\xaf",
)


def not_a_model(kind: Kind, path: str) -> SelbuildError:
    return failure("not-a-model", f"this is {kind.description}", path, kind.remedy)


def kind_of_archive(names: Collection[str]) -> Kind:
    """What a zip archive with these entries is, given that it has no bytecode."""
    records = {name.partition("/")[2] or name for name in names}
    return next((kind for name, kind in _TELLING_RECORDS.items() if name in records), _ZIP)


def kind_of_file(data: Buffer) -> Kind | None:
    """What a file that is no zip archive is, if it is known."""
    header_size = int.from_bytes(data[:8], "little")
    if data[8:9] == b"{" and 0 < header_size <= len(data) - 8:
        return _SAFETENSORS
    if data[:2] in (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"):
        return _CHECKPOINT if _CHECKPOINT_MAGIC in data[:32] else _PICKLE
    if data[:6].startswith(_COMPRESSED_STARTS) or data[:3] + data[4:10] == b"BZh1AY&SY":
        return _COMPRESSED
    return _ONNX if _ONNX_START.match(data[:3]) else None
