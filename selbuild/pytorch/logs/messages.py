"""What PyTorch throws, in the wordings from 1.5 on. Its wrappers pass the text on unchanged."""

import re
from collections.abc import Iterator

from selbuild.formats.log import OPERATOR, SHORT, Log
from selbuild.model.dtype import DType
from selbuild.model.failure import Failure

_CLASS = rf"{SHORT}(?P<subject>\w+(?:\.\w+)+)"
_CLASSES = r"__torch__\.torch\.classes\."
# A tag is any C string. It ends where a logger's or a wrapper's text resumes.
_WORD = r"[\w:./+*<>-]{0,199}\w"
_TAG = rf"(?P<subject>{_WORD}(?: (?!Exception raised|at |in \S*[./])[A-Za-z_]+(?![\w=:./])){{0,8}})"

_MESSAGES = (
    ("callee", rf"Could not find schema for {OPERATOR}"),
    ("operator", rf"Couldn't find an operator for {OPERATOR}"),
    ("family", rf"We don't have an op for {OPERATOR}"),
    # Before any model is read, TorchScript compiles a few functions of its own; `mul` is first.
    (
        "family",
        rf"nknown builtin op: {OPERATOR}(?:[\s\S]{{0,600}}?(?P<detail>def mul\(a : float))?",
    ),
    (
        "kernel",
        rf"Could not run '{OPERATOR}' with arguments from the '(?P<detail>\w+?)(?:TensorId)?' "
        r"backend(?:[^\n]{0,600}?available for these backends: \[(?P<others>[\w, ]{0,2000}))?",
    ),
    ("device", r"PyTorch is not linked with support for (?P<subject>\w+) devices"),
    ("engine", r"Didn't find engine for "),
    ("engine", r"Unknown qengine"),
    ("engine", r"quantized engine \w+ is not supported"),
    ("dtype", rf"dtype '(?P<dtype>\w+)' not selected for kernel tag {_TAG}"),
    ("unhandled-dtype", r"\"(?P<subject>[\w :.]{1,200})\\?\" not implemented for '(?P<dtype>\w+)'"),
    ("class", rf"Unknown custom class type {_CLASS}"),
    ("class", rf"The implementation of class {_CLASSES}{_CLASS} cannot be found"),
    ("class", rf"Unknown type name '{_CLASSES}{_CLASS}'"),
    ("class", rf"Couldn't resolve type '{_CLASSES}{_CLASS}'"),
    ("class", rf"Tried to instantiate class '{_CLASS}'"),
    ("feature", r"Required feature '(?P<subject>[^'\n]{1,200})' is not available"),
    ("duplicate", rf"Tried to register an operator \({OPERATOR}"),
    ("duplicate", rf"Custom class with name {_CLASSES}{_CLASS} is already registered"),
    (
        "duplicate",
        r"Only a single TORCH_LIBRARY can be used to register the namespace (?P<subject>\w+)",
    ),
    ("not-lite", r"PytorchStreamReader failed locating file bytecode\.pkl"),
    ("not-a-model", r"PytorchStreamReader failed (?!locating file bytecode)"),
    (
        "version",
        r"Lite Interpreter ver\w+ number does not match(?:[^\n]{0,60}? and (?P<subject>\d{1,3})"
        r"\s*[Bb]ut the model version is (?P<detail>\d{1,3}))?",
    ),
    ("flatbuffer", r"Flatbuffer input file but the build hasn't enabled flatbuffer"),
    ("version", r"Attempted to read a PyTorch file with version"),
)
# The names are in braces, in brackets or bare; before the advice, or joined to its last address.
_OPERATORS = (
    r"Following ops cannot be found"
    r"(?:[^\n]{0,400}?(?<![\w:])(?P<list>\w{1,200}::[\w:., ]{1,200000})(?P<end>[\]}(\"\\]?))?"
)
# TensorId is how releases before 1.6 ended a backend's name.
_CPU_KERNELS = re.compile(r"\b(?:Quantized)?CPU(?:TensorId)?\b")


def failures(log: Log) -> Iterator[Failure]:
    for kind, pattern in _MESSAGES:
        for match in log.matches(pattern):
            fields = match.groupdict("")
            has_cpu_kernels = _CPU_KERNELS.search(fields.get("others", ""))
            yield Failure(
                "other-kernels" if has_cpu_kernels else kind,
                fields.get("subject", ""),
                fields.get("detail") or fields.get("dtype", ""),
                DType.__members__.get(fields.get("dtype", "")),
                offset=match.start(),
            )
    for match in log.matches(_OPERATORS):
        names = list(_names(match["list"] or "", is_closed=bool(match["end"])))
        for name in names:
            yield Failure("operator", name, offset=match.start())
        if not names:
            yield Failure("operators", offset=match.start())


def _names(text: str, *, is_closed: bool) -> Iterator[str]:
    *whole, last = text.split(",")
    # A name that nothing follows may have been cut short by the logger.
    if is_closed or " " in last.lstrip():
        whole.append(last)
    for word in dict.fromkeys(whole):
        name = word.strip().partition(" ")[0].removesuffix(".")
        if re.fullmatch(OPERATOR, name):
            yield name
