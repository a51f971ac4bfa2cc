"""What a file in an input directory is: an input, perhaps a model, or plainly something else."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from selbuild.diagnostics import SelbuildError
from selbuild.formats import limits
from selbuild.formats.c_array import find_arrays
from selbuild.formats.other_models import kind_of_archive, kind_of_file
from selbuild.formats.resemblance import (
    opens_with_selector_key,
    resembles_selection,
    starts_as_selection,
)
from selbuild.formats.text import LFS_POINTER, Buffer, as_text, is_binary, open_buffer, tidied
from selbuild.inputs.detect import is_model_head
from selbuild.inputs.suffixes import C_SUFFIXES, MODEL_SUFFIXES, TEXT_SUFFIXES
from selbuild.inputs.text_shapes import is_trace_log, model_arrays, other_document, source_text
from selbuild.pytorch.program.ptl import is_lite_model

_NEVER_MODELS = frozenset(
    """.png .jpg .jpeg .gif .bmp .webp .heic .ico .svg .tif .tiff .wav .mp3 .ogg .flac .m4a .aac
    .mp4 .mov .webm .ttf .otf .woff .woff2 .pdf .xlsx .docx .pptx .csv .tsv .npy .npz .md .rst
    .html .xml .pyc .o .d .ptd .etdump""".split()  # noqa: SIM905
)
_PLAIN_NAME = re.compile(r"(?:CMakeLists|README|LICEN[CS]E|NOTICE|requirements.*)\.txt")
_ENCODED_SUFFIXES = frozenset({".bin", ".pt", ".hex", ".ihex", ".srec", ".b64", ".base64"})
_EMBEDDING = re.compile(r'(?:\.incbin\s+\\?|#\s*embed\s+|\{\s*#\s*include\s*)["<]([^"<>\\\n]+)')
_MODEL_WORD = re.compile(r"model|network|(?<![a-z])pt[el](?![a-z])", re.IGNORECASE)
_HEAD = 2**16
_UNPACK = "if it holds a model, put the .pte or .ptl file itself among the inputs"


class Doubt(NamedTuple):
    """Why a file is not read, although it may be a model or may have been meant as an input."""

    # Follows "it".
    reason: str
    remedy: str
    # The name of a file that this one embeds or stands for. If that is an input, all is well.
    embeds: str = ""


def triage(path: Path) -> bool | Doubt:
    """True for an input, False for a file that is plainly something else."""
    suffix = path.suffix.lower()
    if suffix in MODEL_SUFFIXES:
        return True
    if not os.path.isfile(path):  # noqa: PTH113 - unlike Path.is_file, it never raises
        if suffix in TEXT_SUFFIXES:
            return True
        is_broken = not os.path.exists(path)  # noqa: PTH110
        return is_broken and Doubt("is a link to nothing", "restore the file that it names")
    try:
        with open_buffer(path) as data:
            return _by_content(data, path)
    except SelbuildError:
        return True  # Reading it as an input reports why.


def _by_content(data: Buffer, path: Path) -> bool | Doubt:
    suffix = path.suffix.lower()
    if suffix in TEXT_SUFFIXES and opens_with_selector_key(as_text(data[:80])):
        return True
    # A model under any name counts, because leaving it out would crash it on the device.
    if data[4:6] == b"FT" and is_model_head(data[:8]):
        return False
    if is_lite_model(data) or (is_model_head(data[:8]) and data[:2] != b"PK"):
        return True
    if suffix in _NEVER_MODELS or _PLAIN_NAME.fullmatch(path.name):
        return False
    if suffix in TEXT_SUFFIXES and is_trace_log(data):
        return True
    if doubt := _other_format(data):
        return doubt
    head = tidied(as_text(data[:_HEAD]))
    if head.startswith(LFS_POINTER):
        return suffix in TEXT_SUFFIXES[:2] or Doubt("is a Git LFS pointer", "run 'git lfs pull'")
    if not head.strip():
        if suffix in (".txt", ".log") or (
            suffix not in TEXT_SUFFIXES and _MODEL_WORD.search(path.name)
        ):
            return Doubt("is empty", "check the step that writes it")
        return suffix in TEXT_SUFFIXES
    if suffix in TEXT_SUFFIXES and (other := other_document(head)):
        return Doubt(f"is {other.description}", other.remedy)
    if suffix in TEXT_SUFFIXES and resembles_selection(head):
        return True
    if suffix in C_SUFFIXES and len(data) > limits.SOURCE_BYTES:
        return Doubt("is too large to search for a model", _UNPACK)
    is_whole = suffix in C_SUFFIXES or len(data) <= limits.TEXT_BYTES
    text = source_text(data, str(path)) if is_whole else head
    if model_arrays(text, str(path)):
        return True
    if suffix in TEXT_SUFFIXES:
        hint = "if it is a list, write the names in full, such as aten::add.out"
        return Doubt("is neither a selector nor a list of operators", hint)
    if suffix in (*C_SUFFIXES, ".s"):
        return _embedded(text, path)
    if starts_as_selection(head) and suffix not in (".py", ".sh", ".cmake"):
        return Doubt("looks like an input, but not by its suffix", "name it as an input to read it")
    if is_trace_log(data):
        return Doubt("holds a trace, but not by its suffix", "name it as an input to read it")
    if suffix in _ENCODED_SUFFIXES:
        return Doubt("may encode a model", _UNPACK)
    # Such as a checksum, or DVC's pointer.
    is_companion = path.stem.lower().endswith(MODEL_SUFFIXES)
    return is_companion and Doubt(f"stands for {path.stem}, which is missing", _UNPACK, path.stem)


def _other_format(data: Buffer) -> Doubt | None:
    if kind := kind_of_file(data):
        return Doubt(f"is {kind.description}", kind.remedy)
    if data[:4] == b"PK\x03\x04":
        from selbuild.formats.archive import Archive
        from selbuild.formats.flatbuffer import Damaged

        try:
            kind = kind_of_archive(Archive(data, "").names)
        except (Damaged, SelbuildError):
            return Doubt("is a damaged zip archive", "copy or export it again")
        return Doubt(f"is {kind.description}", kind.remedy)
    return Doubt("is a binary file of no known kind", _UNPACK) if is_binary(data) else None


def _embedded(text: str, path: Path) -> bool | Doubt:
    """For source that holds no model which selbuild reads."""
    for name in _EMBEDDING.findall(text):
        if _MODEL_WORD.search(f"{name} {path.name}"):
            return Doubt(f"embeds {name}, which is not among the inputs", _UNPACK, Path(name).name)
    for array in find_arrays(text, str(path)):
        is_data = not array.is_string and array.end - array.start > 1000
        if kind_of_file(array.head) or (is_data and _MODEL_WORD.search(array.name or path.name)):
            return Doubt("holds an array that is no .pte or .ptl model", _UNPACK)
    return False
