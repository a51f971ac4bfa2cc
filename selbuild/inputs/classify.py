"""What a file in a folder is. Folders of inputs, folders of builds and outputs all go by this."""

import os
import re
from pathlib import Path

from selbuild.binary.detect import NATIVE, is_package
from selbuild.diagnostics import SelbuildError
from selbuild.formats import limits
from selbuild.formats.c_array import Array, find_arrays
from selbuild.formats.file_kinds import (
    C_SUFFIXES,
    KERNEL_LIBRARY,
    MODEL_SUFFIXES,
    POLICY,
    PTE,
    PTL,
    TEXT_SUFFIXES,
    UNPACK,
    ZIP,
    FileKind,
    Role,
    has_banner,
    is_lock,
    is_own_selector,
    kind_by_signature,
    kind_of_archive,
    opens_with_selector_key,
    resembles_selection,
    starts_as_selection,
)
from selbuild.formats.flatbuffer import Damaged
from selbuild.formats.text import LFS_POINTER, Buffer, head_text, is_binary, log_text, open_buffer
from selbuild.model.build import SELECTOR_PATH

PROJECT_FILE = "selbuild.yaml"
_MODEL, _SELECTION = FileKind("model"), FileKind("selection")
_LOCK, _OWN, _OTHER = FileKind("lock"), FileKind("own"), FileKind("other")

_PLAIN_NAME = re.compile(
    r"""(?:CMakeLists|README|LICEN[CS]E|NOTICE|requirements.*)\.txt
    |(?:poetry|uv|pdm|pixi|Pipfile|Cargo|Podfile|Manifest|Gemfile|yarn|bun|flake|pubspec|dvc)\.lock
    |.*\.(?i:png|jpe?g|gif|bmp|webp|heic|ico|svg|tiff?|wav|mp3|ogg|flac|m4a|aac|mp4|mov|webm|ttf|otf
    |woff2?|pdf|xlsx|docx|pptx|[ct]sv|np[yz]|md|rst|html|xml|pyc|o|d|etdump|sig|idsig)""",
    re.VERBOSE,
)
_CODE_SUFFIXES = (".h", ".c", ".cpp", ".cmake", ".py")
_ENCODED_SUFFIXES = (".bin", ".pt", ".hex", ".ihex", ".srec", ".b64", ".base64")
_POLICY_KEY = re.compile(r'^(?:deny|budgets):|"(?:deny|budgets)": *\{', re.MULTILINE)
_LIBRARY_ENTRY = re.compile(r"^- (?:op|func): ", re.MULTILINE)
_TRACE_RECORD = re.compile(r"selbuild-trace/[0-9]+ dtype=(?!%)")
_EMBEDDING = re.compile(rb'(?:\.incbin\s+\\?|#\s*embed\s+|\{\s*#\s*include\s*)["<]([^"<>\\\n]+)')
_MODEL_WORD = re.compile(r"model|network|(?<![a-z])pt[el](?![a-z])", re.IGNORECASE)


def classify(path: Path) -> FileKind:
    """A file that is damaged keeps the role that its name gives it, so that reading it fails."""
    suffix = path.suffix.lower()
    if suffix in MODEL_SUFFIXES:
        return _MODEL
    if suffix == ".lock" and not _PLAIN_NAME.fullmatch(path.name):
        return _LOCK
    if not os.path.isfile(path) and suffix not in TEXT_SUFFIXES:
        broken = FileKind("opaque", "a link to nothing", "restore the file that it names")
        return _OTHER if os.path.exists(path) else broken
    try:
        with open_buffer(path) as data:
            return _of_bytes(data, path)
    except SelbuildError:
        return _SELECTION  # Reading it as one reports why.


def is_emitted(directory: Path) -> bool:
    """Whether `emit` wrote to it. A user's files may lie there too."""
    return any(has_banner(head_text(header)) for header in directory.glob("selected_*.h"))


def is_trace_log(data: Buffer) -> bool:
    """A selector or a list may quote a trace in a comment."""
    if len(data) > limits.TEXT_BYTES or (data.find(b"-trace/") < 0 and 0 not in data[:8]):
        return False
    text = log_text(data)
    return _TRACE_RECORD.search(text) is not None and not starts_as_selection(text)


def model_arrays(data: Buffer, path: str) -> list[Array]:
    return [a for a in find_arrays(data, path) if kind_by_signature(a.head) in (PTE, PTL, ZIP)]


def _of_bytes(data: Buffer, path: Path) -> FileKind:
    start = head_text(data[:2048])
    if is_lock(start):
        return _LOCK
    if _is_own(start, path):
        return _OWN
    if path.suffix.lower() in TEXT_SUFFIXES and opens_with_selector_key(data):
        return _SELECTION
    kind = kind_by_signature(data)
    if kind is ZIP:
        kind = _of_archive(data)
    # A model under any name counts, because leaving it out would crash it on the device.
    if kind and kind.role == "model":
        return kind
    if _PLAIN_NAME.fullmatch(path.name):
        return _OTHER
    if data[:8].startswith(NATIVE) or (kind is ZIP and is_package(path)):
        return FileKind("binary", "a binary or a package", UNPACK)
    if path.suffix.lower() in TEXT_SUFFIXES and is_trace_log(data):
        return _SELECTION
    if kind is None and is_binary(data):
        kind = FileKind("opaque", "a binary file of no known kind", UNPACK)
    kind = kind or _of_text(data, path)
    # Such as `a.pte.gz`, a checksum, or DVC's pointer.
    if kind.role not in ("model", "selection") and path.stem.lower().endswith(MODEL_SUFFIXES):
        return FileKind("unread", f"in place of {path.stem}, which is missing", UNPACK, path.stem)
    return kind


def _of_archive(data: Buffer) -> FileKind:
    from selbuild.formats.archive import Archive

    try:
        return kind_of_archive(Archive(data, "").names)
    except (Damaged, SelbuildError):
        return FileKind("unread", "a damaged zip archive", "copy or export it again")


def _of_text(data: Buffer, path: Path) -> FileKind:
    suffix, head = path.suffix.lower(), head_text(data)
    is_named_as_input = suffix in TEXT_SUFFIXES
    if head.startswith(LFS_POINTER):
        return FileKind("unread", "a Git LFS pointer, not the file itself", "run 'git lfs pull'")
    if not head.strip():
        empty = FileKind("doubtful", "empty", "check the step that writes it")
        if is_named_as_input:
            return empty if suffix in (".txt", ".log") else _SELECTION
        return empty if _MODEL_WORD.search(path.name) else _OTHER
    if is_named_as_input and _POLICY_KEY.search(head):
        return POLICY
    if is_named_as_input and _LIBRARY_ENTRY.search(head):
        return KERNEL_LIBRARY
    if is_named_as_input and resembles_selection(head):
        return _SELECTION
    if (suffix in C_SUFFIXES or len(data) <= limits.TEXT_BYTES) and model_arrays(data, str(path)):
        return _MODEL
    if is_named_as_input:
        hint = "if it is a list, write the names in full, such as aten::add.out"
        return FileKind("doubtful", "neither a selector nor a list of operators", hint)
    if suffix in (*C_SUFFIXES, ".s"):
        return _of_source(data, path)
    if suffix not in (".py", ".sh", ".cmake") and (starts_as_selection(head) or is_trace_log(data)):
        return FileKind("doubtful", "like an input, but for its suffix", "name it to read it")
    return FileKind("opaque", "perhaps encoded", UNPACK) if suffix in _ENCODED_SUFFIXES else _OTHER


def _is_own(head: str, path: Path) -> bool:
    """A copy of an emitted selector or list that is kept elsewhere is an input."""
    if path.name == PROJECT_FILE:
        return not starts_as_selection(head)
    if path.name == SELECTOR_PATH:
        return is_own_selector(head) and is_emitted(path.parent)
    if path.name == "dropped.txt" or path.suffix == ".rsp":  # These have no room for a banner.
        return is_emitted(path.parent.parent)
    return has_banner(head) and (path.suffix in _CODE_SUFFIXES or is_emitted(path.parent))


def _of_source(data: Buffer, path: Path) -> FileKind:
    """For source that holds no model which selbuild reads."""
    for name in map(os.fsdecode, _EMBEDDING.findall(data)):
        if _MODEL_WORD.search(f"{name} {path.name}"):
            role: Role = "unread" if any(s in name.lower() for s in MODEL_SUFFIXES) else "doubtful"
            return FileKind(role, f"source that embeds {name}", UNPACK, Path(name).name)
    for array in find_arrays(data, str(path)):
        is_data = not array.is_string and array.end - array.start > 1000
        is_named = _MODEL_WORD.search(array.name + path.name)
        if kind_by_signature(array.head) or (is_data and is_named):
            return FileKind("doubtful", "source with an array that is no .pte or .ptl", UNPACK)
    return _OTHER
