"""The kinds of file that selbuild tells apart, and how their content gives them away."""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple

from selbuild.diagnostics import SelbuildError, failure
from selbuild.formats.text import Buffer, as_text
from selbuild.model.build import Target
from selbuild.model.operator import operator_name

MODEL_SUFFIXES = (".pte", ".bpte", ".ptl")
TEXT_SUFFIXES = (".yaml", ".yml", ".json", ".txt", ".list", ".trace", ".log")
C_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".c", ".cc", ".cpp", ".cxx", ".inc", ".inl", ".ino")

Role = Literal[
    "model",
    # A selector, a list, a trace or a graph.
    "selection",
    "lock",
    "binary",
    # The project file, and what `emit` wrote.
    "own",
    # A model in a form that selbuild cannot read.
    "unread",
    # Bytes that could be anything.
    "opaque",
    # Text that may have been meant as an input.
    "doubtful",
    "other",
]

_KEY = (
    r"""["']?(?:(?:root_|traced_)?operators|(?:et_)?kernel_metadata|include_all_\w+"""
    # In a vocabulary, these words map to numbers.
    r"""|debug_info|custom_classes|build_features)["']?[ \t]*:(?![ \t]*[0-9:])"""
)
_FIRST_KEY = re.compile(_KEY)
_FLOW_KEY = re.compile(rf"[{{,]\s*{_KEY}")
_YAML_COMMENT = re.compile(r"(?<!\S)#.*|^(?:---|\.\.\.|%YAML.*)(?!\S)", re.MULTILINE)
_WORD = re.compile(r"""[^\s,;"'\[\]{}]+""")
_STRUCTURE = frozenset({"-", ":", "name", "depends", "__BASE__", "__ROOT__"})
# With the usual slips: one colon, or no namespace.
_OPERATOR = re.compile(r"(?:aten|prim|quantized)[:.]+\w[\w.]*|\w+\.(?:\w+_)?(?:out|Tensor|Scalar)")
_JSON_REPORT = re.compile(r'\{\s*"report"\s*:')
_LOOKED_AT = 2**16

# What a binary holds before the digest of its lock.
LOCK_MARK = "selbuild-lock/"
LOCK_MARKS = re.compile(LOCK_MARK.encode() + rb"([0-9a-f]{16})\0")
_REPORTS = (
    "selbuild {}\n",
    "### selbuild {}\n",
    "<!-- Written by selbuild {} -->\n",
    ".. Written by selbuild {}\n",
    "<!DOCTYPE html>\n<!-- Written by selbuild {} -->\n",
    '{{\n  "report": "{}",\n',
    "::notice title=selbuild::",
)
_LOCK = re.compile(r'\{\s*"version": [0-9]+,\s*"target": "(?:pytorch|executorch)"')
# Other generators sort the keys, and people leave these out. A hook may put a licence first.
_SELECTOR = re.compile(
    r'(?:#.*\n|\n)*(?:\{\n  )?"?include_all_non_op_selectives"?: \w+,?\n'
    r' *"?include_all_operators"?: \w+,?\n *"?operators"?:'
)


class FileKind(NamedTuple):
    role: Role
    # Follows "this is".
    description: str = ""
    remedy: str = ""
    # The name of a model that it embeds or stands for. If that is an input too, nothing is lost.
    stands_for: str = ""
    # The runtime that reads it.
    target: Target | None = None

    def refusal(self, path: str) -> SelbuildError:
        return failure("not-a-model", f"this is {self.description}", path, self.remedy)


UNPACK = "if it holds a model, pass the .pte or .ptl file itself"
_EXPORT = (
    "export the torch.nn.Module: torch.jit.script(module)._save_for_lite_interpreter('model.ptl') "
    "for PyTorch Mobile, or torch.export.export and executorch.exir.to_edge for a .pte"
)
_LOAD = f"load it, then {_EXPORT}"
_WEIGHTS = "which holds weights and no operators"

PTE = FileKind("model", "an ExecuTorch program", target="executorch")
PTL = FileKind("model", "a PyTorch Mobile model", target="pytorch")
PTD = FileKind("model", "the weights of an ExecuTorch program", target="executorch")
ZIP = FileKind("opaque", "a zip archive, but not a model", UNPACK, target="pytorch")
NO_INPUT = "pass each build with an --against of its own, or name the folder that holds them all"
POLICY = FileKind(
    "doubtful",
    "a policy, which says what is allowed, not what a model needs",
    "pass it with --policy",
)
KERNEL_LIBRARY = FileKind(
    "doubtful",
    "a kernel library, which says what exists, not what a model needs",
    "pass it with --kernels",
)
_TORCHSCRIPT = FileKind(
    "unread",
    "a TorchScript archive, which has no bytecode for the lite interpreter",
    "convert it: torch.jit.load(path)._save_for_lite_interpreter('model.ptl')",
)
_PT2 = FileKind(
    "unread",
    "a .pt2 archive from torch.export, which is not lowered for a runtime yet",
    "lower it: executorch.exir.to_edge(torch.export.load(path)).to_executorch().save('model.pte')",
)
_PACKAGE = FileKind("unread", "a torch.package archive, which holds Python code", _LOAD)
_ONNX = FileKind("unread", "an ONNX model, which neither runtime loads", _EXPORT)
_COMPRESSED = FileKind("unread", "a compressed file", UNPACK)
_CHECKPOINT = FileKind("opaque", f"a checkpoint from torch.save, {_WEIGHTS}", _LOAD)
_SAFETENSORS = FileKind("opaque", f"a safetensors file, {_WEIGHTS}", _LOAD)
_PICKLE = FileKind("opaque", "a Python pickle, which selbuild never loads", _EXPORT)

# The first that fits decides. Text can have a flatbuffer's letters too, but not after a root
# offset, which holds a zero byte.
_OFFSET = rb"(?=.{0,3}\0)...."
_SIGNATURES = {
    _OFFSET + rb"(?:ET|BP)\d\d": PTE,
    _OFFSET + rb"FT\d\d": PTD,
    _OFFSET + b"PTMF": PTL,
    rb"PK(?:\x03\x04|\x05\x06)": ZIP,
    rb"....\0\0\0\0\{": _SAFETENSORS,
    # What torch.save pickled first, before it wrote zip archives.
    rb"\x80[\x02-\x05].*\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19": _CHECKPOINT,
    rb"\x80[\x02-\x05]": _PICKLE,
    rb"\x1f\x8b|\xfd7zXZ|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18|7z\xbc\xaf|BZh.1AY&SY": _COMPRESSED,
    # ONNX has no magic number. Its writers begin with its version and their own name.
    rb"\x08[\x01-\x1f]\x12": _ONNX,
}
_SIGNATURE = re.compile(b"|".join(b"(%b)" % pattern for pattern in _SIGNATURES), re.DOTALL)
# Likewise, because a lite model has all of TorchScript's records, which has a checkpoint's.
_TELLING_RECORDS = {
    "bytecode.pkl": PTL,
    "archive_format": _PT2,
    "serialized_exported_program.json": _PT2,
    "constants.pkl": _TORCHSCRIPT,
    ".data/extern_modules": _PACKAGE,
    "data.pkl": _CHECKPOINT,
}


def kind_by_signature(data: Buffer) -> FileKind | None:
    match = _SIGNATURE.match(data[:32])
    return [*_SIGNATURES.values()][match.lastindex - 1] if match and match.lastindex else None


def kind_of_archive(names: Collection[str]) -> FileKind:
    """What a zip archive with these entries is."""
    records = {name.partition("/")[2] or name for name in names}
    holds_model = any(name.lower().endswith(MODEL_SUFFIXES) for name in names)
    plain = ZIP._replace(role="unread") if holds_model else ZIP
    return next((kind for name, kind in _TELLING_RECORDS.items() if name in records), plain)


def opens_with_selector_key(data: Buffer) -> bool:
    """As generators write it. The first line is enough to tell."""
    return _FIRST_KEY.match(as_text(data[:80])) is not None


def resembles_selection(text: str) -> bool:
    """However many mistakes it has. Those stop the run; a label file or a tokenizer does not."""
    content = _content(text)
    if _JSON_REPORT.match(content.lstrip()):
        return False
    if _has_selector_key(content):
        return True
    lines = [words for line in content.split("\n") if (words := _words(line))]
    if any(len(words) == 1 and _OPERATOR.fullmatch(words[0]) for words in lines):
        return True
    words = [word for line in lines for word in line]
    return 4 * sum(map(_is_operator, words)) >= len(words)


def starts_as_selection(text: str) -> bool:
    """Stricter than `resembles_selection`: no device's log does."""
    content = _content(text)
    first = _words(content.lstrip().partition("\n")[0])
    return _has_selector_key(content) or (bool(first) and all(map(_is_operator, first)))


def _content(text: str) -> str:
    return _YAML_COMMENT.sub("", text[:_LOOKED_AT])


def _has_selector_key(content: str) -> bool:
    start = len(content) - len(content.lstrip())
    if content.startswith("{", start):
        return _FLOW_KEY.search(content) is not None
    indent = content[:start].rpartition("\n")[2]
    return re.search(f"^{indent}{_KEY}", content, re.MULTILINE) is not None


def _words(line: str) -> list[str]:
    words = (word.removesuffix(":") for word in _WORD.findall(line))
    return [word for word in words if word and word not in _STRUCTURE]


def _is_operator(word: str) -> bool:
    return operator_name(word) is not None or _OPERATOR.fullmatch(word) is not None


def is_report(head: str, command: str) -> bool:
    """Whether a file that starts with `head`, 100 characters or more, is a report of `command`."""
    return head.replace("\r\n", "\n").startswith(tuple(start.format(command) for start in _REPORTS))


def has_banner(head: str) -> bool:
    return "Generated by selbuild" in head[:2000]


def is_lock(head: str) -> bool:
    return _LOCK.match(head) is not None


def is_own_selector(head: str) -> bool:
    return _SELECTOR.match(head) is not None
