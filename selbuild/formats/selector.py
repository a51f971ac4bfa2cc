"""The inputs that are text: selectors, lists, model infos, dependency graphs and traces."""

import re
from collections import defaultdict
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool

from selbuild.collect import united
from selbuild.diagnostics import Diagnostic, Location, SelbuildError, error, failure, quoted
from selbuild.formats import limits
from selbuild.formats.document import Document, parse_document, raise_any
from selbuild.formats.file_kinds import (
    C_SUFFIXES,
    KERNEL_LIBRARY,
    NO_INPUT,
    POLICY,
    starts_as_selection,
)
from selbuild.formats.text import location_at, reject_broken_text
from selbuild.model.dtype import EXECUTORCH_DTYPES
from selbuild.model.frozen import Frozen, Listed, Mapped, as_list
from selbuild.model.operator import (
    DtypeName,
    Name,
    OperatorName,
    base_name,
    entries_of,
    malformed_name,
    operator_name,
    shared_operator,
    to_operator_name,
)
from selbuild.model.selection import BASE, ROOT, DependencyGraph, Shape
from selbuild.model.selector import FILE_KEYS, Selector

_ListEntry = Annotated[Name, AfterValidator(to_operator_name)]
_FIRST_CONTENT = re.compile(r"^[ \t]*(?!#|(?:---|\.\.\.)[ \t]*(?:#|$))(\S.{0,2000})", re.MULTILINE)
_YAML_START = re.compile(r"[-\[{?%!&]|[^#]*?:(?:\s|$)")
_COMMENT_OR_WORD = re.compile(r"#.*|^(?:---|\.\.\.)(?!\S)|([^\s,;#\"']+)", re.MULTILINE)
_C_COMMENT = ("the file starts with a C or C++ comment", "in an input, comments start with #")
_FOREIGN = {
    "```": ("the file starts with a Markdown code fence", "remove the fence lines"),
    "//": _C_COMMENT,
    "/*": _C_COMMENT,
    "<": ("this is HTML or XML", "a failed download can leave a web page in a model's place"),
}
_FOREIGN_START = re.compile(rf"\s*({'|'.join(map(re.escape, _FOREIGN))})")

_MODEL_INFO_KEYS = frozenset({"root_operators", "traced_operators", "train", "model"})

# A mapping gives each name with the number of models that use it.
_Names = Annotated[
    Listed[frozenset[OperatorName]], BeforeValidator(lambda v: list(v) if type(v) is dict else v)
]

TRACE_MARK = "selbuild-trace/1"

_TRACE_RECORD = re.compile(r'selbuild-trace/([0-9]+)(?: dtype=(\w+) label="([^"\n]*)")?')


class Content(NamedTuple):
    shape: Shape
    selector: Selector
    # The `debug_info` of the operators that have none of their own.
    model: str | None = None
    # The name of the C array that holds the model.
    array: str | None = None


def read_text_input(text: str, path: str) -> Content | DependencyGraph:
    reject_broken_text(text, path)
    if path.lower().endswith(C_SUFFIXES) and not starts_as_selection(text):
        message = "this is source with no array that holds a .pte or .ptl model"
        hint = "if it includes the model from another file, pass that file"
        raise failure("not-a-model", message, path, hint)
    if is_plain_list(text):
        return Content("list", read_plain_list(text, path))
    return _read_structured(parse_document(text, path))


def _read_structured(document: Document) -> Content | DependencyGraph:
    data = document.data
    if isinstance(data, dict):
        if "digests" in data and "selector" in data:
            raise failure("build-as-input", "this is a lock, and no input", document.path, NO_INPUT)
        if "deny" in data or "budgets" in data:
            raise POLICY.refusal(document.path)
        if "operators" in data or _MODEL_INFO_KEYS.isdisjoint(data):
            model = take_sole_model(data)
            return Content("selector", read_selector(document), model)
        return Content("model info", read_model_info(document))
    first = data[0] if isinstance(data, list) and data else None
    keys = first.keys() if isinstance(first, dict) else set()
    if keys & {"name", "depends"}:
        callers = document.validated(list[_Caller], data)
        return united((one.name, (callee.name for callee in one.depends)) for one in callers)
    if keys & {"op", "func"}:
        raise KERNEL_LIBRARY.refusal(document.path)
    names = document.validated(list[_ListEntry], as_list(data))
    return Content("list", _list_selector(set(names), document.path))


def read_selector(document: Document) -> Selector:
    if not isinstance(data := document.data, dict):
        return document.validated(Selector, data)
    # The model has more fields than a file may.
    for key in (key for key in data if key not in FILE_KEYS and key != "$schema"):
        document.unknown_key((key,), FILE_KEYS)
    if isinstance(operators := data.get("operators"), dict):
        limits.require(len(operators), limits.OPERATORS, "operators", document.path)
    keys = data.get("et_kernel_metadata")
    _require_few_tensors(list(keys.values()) if isinstance(keys, dict) else [], ";", document.path)
    _require_few_tensors([data.get("debug_info")], "(", document.path)
    return document.validated(Selector, {key: data[key] for key in data.keys() & FILE_KEYS})


def take_sole_model(data: dict[str, Any]) -> str | None:
    """Removes and returns the one `debug_info` entry that all operators have, if there is one.

    Without it, a model's entries equal those of other models and are not built again.
    """
    section = data.get("operators")
    entries = list(section.values()) if isinstance(section, dict) else []
    if not entries or not all(type(entry) is dict for entry in entries):
        return None
    shared = entries[0].get("debug_info")
    if type(shared) is not list or len(shared) != 1 or not isinstance(shared[0], str):
        return None
    if any(entry.get("debug_info") != shared for entry in entries):
        return None
    for entry in entries:
        entry.pop("debug_info", None)  # Aliases can make two entries one object.
    return shared[0]


def _require_few_tensors(lists: list[Any], mark: str, path: str) -> None:
    """`mark` is the character that each tensor has once."""
    texts = (text for value in map(as_list, lists) if type(value) is list for text in value)
    tensors = sum(text.count(mark) for text in texts if isinstance(text, str))
    limits.require(tensors, limits.TENSORS, "tensors in keys or calls", path)


def is_plain_list(text: str) -> bool:
    """Whether `text` is names or comments alone, with no YAML structure."""
    first = _FIRST_CONTENT.search(text)
    return first is None or not _YAML_START.match(first[1]) or bool(_FOREIGN_START.match(text))


def read_plain_list(text: str, path: str) -> Selector:
    """Names split by lines, spaces, commas or semicolons."""
    if start := _FOREIGN_START.match(text):
        place = location_at(text, start.start(1), path)
        message, hint = _FOREIGN[start[1]]
        raise failure("syntax", message, place, hint)
    names: set[str] = set()
    problems: list[Diagnostic] = []
    for count, word in enumerate(_COMMENT_OR_WORD.finditer(text)):
        if count >= limits.VALUES:
            raise limits.exceeded("names", limits.VALUES, location_at(text, word.start(), path))
        if word[1] is None:
            continue
        if name := operator_name(word[1]):
            names.add(name)
            continue
        message, hint = malformed_name(word[1])
        problems.append(error("bad-name", message, location_at(text, word.start(), path), hint))
        if len(problems) >= limits.PROBLEMS_PER_FILE:
            break
    raise_any(problems, path)
    return _list_selector(names, path)


def _list_selector(names: set[str], path: str) -> Selector:
    limits.require(len(names), limits.OPERATORS, "operators", path)
    operators = entries_of(names, all_overloads=True)
    return Selector(operators=operators, include_all_non_op_selectives=True)


class _ModelInfo(Frozen):
    model: Any = None
    root_operators: _Names = frozenset()
    traced_operators: _Names = frozenset()
    train: StrictBool = False
    kernel_metadata: Mapped[dict[str, Listed[list[DtypeName]]]] = Field(default_factory=dict)
    custom_classes: Listed[frozenset[Name]] = frozenset()
    build_features: Listed[frozenset[Name]] = frozenset()


def read_model_info(document: Document) -> Selector:
    info = document.validated(_ModelInfo, document.data)
    names = info.root_operators | info.traced_operators
    limits.require(len(names), limits.OPERATORS, "operators", document.path)
    # With no trace, nothing says which overloads and dtypes the roots end up in.
    untraced = not info.traced_operators
    return Selector(
        operators={
            name: shared_operator(name, name in info.root_operators, info.train, untraced)
            for name in sorted(names)
        },
        include_all_non_op_selectives=untraced or not info.kernel_metadata,
        kernel_metadata=info.kernel_metadata,
        custom_classes=info.custom_classes,
        build_features=info.build_features,
    )


def _to_node(name: str) -> str:
    return name if name in (BASE, ROOT) else base_name(to_operator_name(name))


def _as_entries(value: Any) -> Any:
    """A name may stand for its entry, and one entry for a list."""
    items = value if isinstance(value := as_list(value), list) else [value]
    return [item if isinstance(item, dict) else {"name": item} for item in items]


class _Callee(Frozen):
    name: Annotated[Name, AfterValidator(_to_node)]


class _Caller(_Callee):
    depends: Annotated[tuple[_Callee, ...], BeforeValidator(_as_entries)] = ()


def read_trace(text: str, path: str) -> Selector:
    """Anywhere in a line of the log: `selbuild-trace/1 dtype=Half label="add.out"`."""
    asked: defaultdict[str, set[str]] = defaultdict(set)
    problems: list[Diagnostic] = []
    for number, line in enumerate(text.split("\n"), 1):
        for record in _TRACE_RECORD.finditer(line):
            if problem := _trace_problem(record, Location(path, number, record.start() + 1)):
                problems.append(problem)
            elif record[3].strip() == record[3] != "":
                # A selector cannot spell other labels. Left unknown, they keep every dtype.
                asked[record[3]].add(record[2])
    if problems:
        raise SelbuildError(*problems[: limits.PROBLEMS_PER_FILE])
    labels = sorted(asked)
    return Selector(
        kernel_metadata={label: sorted(asked[label]) for label in labels},
        traced_labels=frozenset(labels),
    )


def _trace_problem(record: re.Match[str], place: Location) -> Diagnostic | None:
    version, dtype, label = record.groups()
    if f"selbuild-trace/{version}" != TRACE_MARK:
        message = f"this trace has format {quoted(version)}, which selbuild does not know"
        return error("unsupported-version", message, place, "upgrade selbuild")
    # Skipping a damaged record would drop a dtype that a kernel needs.
    if label is None or "selbuild-trace/" in label:
        hint = "record the trace again, with nothing else writing to the log"
        return error("bad-trace", "this trace record is cut short or garbled", place, hint)
    if dtype not in (known.name for known in EXECUTORCH_DTYPES):
        hint = "upgrade selbuild if the runtime is newer than it"
        return error("unknown-dtype", f"unknown dtype {quoted(dtype)}", place, hint)
    return None
