"""Selector files: torchgen's format, as it and model_tracer write it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sized
from functools import lru_cache
from typing import Any

from selbuild.diagnostics import Location, did_you_mean, quoted
from selbuild.model.call import Call
from selbuild.model.dtype import EXECUTORCH_DTYPES, DType
from selbuild.model.kernel_key import DEFAULT_KEY, KernelKey, TensorType
from selbuild.model.operator import Operator, is_operator_name
from selbuild.model.selector import CALL_ENTRY, DELEGATE_ENTRY, Selector
from selbuild.read import limits
from selbuild.read.document import Document, KeyPath
from selbuild.read.names import read_dtype, read_operator_name

# An early model_tracer's name for include_all_non_op_selectives.
OLD_FLAG = "include_all_kernel_dtypes"
KEYS = frozenset({*Selector.model_fields, OLD_FLAG} - {"et_calls", "delegates"})
_OPERATOR_KEYS = frozenset(Operator.model_fields)


def read_selector(document: Document) -> Selector:
    data = document.mapping(document.data, (), KEYS)
    keys = _kernel_keys(document, data.get("et_kernel_metadata"))
    notes, calls, delegates = _top_level_debug_info(document, data, keys)
    fields = {
        "include_all_operators": document.flag(data, "include_all_operators", (), False),
        "include_all_non_op_selectives": (
            document.flag(data, "include_all_non_op_selectives", (), False)
            | document.flag(data, OLD_FLAG, (), False)
        ),
        "operators": _operators(document, data.get("operators"), keys),
        **read_non_operator_fields(document, data),
    }
    document.raise_problems()
    return Selector(
        **fields, et_kernel_metadata=keys, debug_info=notes, et_calls=calls, delegates=delegates
    )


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


def read_non_operator_fields(document: Document, data: dict[str, Any]) -> dict[str, Any]:
    """`kernel_metadata`, `custom_classes` and `build_features`, which model info has too."""
    dtypes: dict[str, list[str]] = {}
    for tag, names in document.mapping(data.get("kernel_metadata"), ("kernel_metadata",)).items():
        # A tag is any C string, so its spaces count.
        dtypes[str(tag)] = [
            dtype.name
            for spelling, at in document.strings(names, ("kernel_metadata", tag))
            if (dtype := read_dtype(document, spelling, at))
        ]
    return {"kernel_metadata": dtypes} | {
        section: frozenset(name for name, _ in document.strings(data.get(section), (section,)))
        for section in ("custom_classes", "build_features")
    }


def require_few_operators(names: Sized, path: str) -> None:
    if len(names) > limits.OPERATORS:
        raise limits.exceeded("operators", limits.OPERATORS, Location(path))


@lru_cache(maxsize=16384)
def shared_operator(
    name: str,
    root: bool,
    training: bool,
    all_overloads: bool,
    models: tuple[str, ...] | None = None,
) -> Operator:
    """One object for all equal entries, which keeps a thousand selectors small in memory."""
    return Operator(
        name=name,
        is_root_operator=root,
        is_used_for_training=training,
        include_all_overloads=all_overloads,
        debug_info=models,
    )


def _operators(document: Document, section: object, keyed: dict[str, Any]) -> dict[str, Operator]:
    operators: dict[str, Operator] = {}
    entries = document.mapping(section, ("operators",))
    require_few_operators(entries, document.path)
    for spelling, value in entries.items():
        at = ("operators", spelling)
        name = (
            spelling if spelling in keyed else read_operator_name(document, spelling, at, key=True)
        )
        entry = document.mapping(value, at, _OPERATOR_KEYS)
        if entry.get("name", name) not in (name, spelling) and name:
            message = f"'name' must repeat the operator's key, {quoted(name)}"
            document.error("bad-name", message, (*at, "name"), "remove this line")
        operator = shared_operator(
            name or "",
            document.flag(entry, "is_root_operator", at, True),
            document.flag(entry, "is_used_for_training", at, True),
            document.flag(entry, "include_all_overloads", at, True),
            _debug_info(document, entry, at) if "debug_info" in entry else None,
        )
        earlier = operators.setdefault(name, operator) if name else operator
        if earlier is not operator and earlier != operator:
            message = f"{quoted(spelling)} is {quoted(operator.name)} again, with other flags"
            document.error("duplicate-key", message, at, "combine the two", key=True)
    return operators


def _debug_info(document: Document, owner: dict[str, Any], at: KeyPath) -> tuple[str, ...]:
    entries = []
    for entry, place in document.items(owner["debug_info"], (*at, "debug_info")):
        if isinstance(entry, dict | list):
            document.wrong_type(entry, place, "text", "put it in quotes")
        else:
            entries.append(str(entry))
    return tuple(entries)


def _kernel_keys(document: Document, section: object) -> dict[str, list[str]]:
    keys: dict[str, list[str]] = {}
    tensors = 0
    for spelling, value in document.mapping(section, ("et_kernel_metadata",)).items():
        at = ("et_kernel_metadata", spelling)
        # These come from programs, where an overload called `default` is just that.
        exact = isinstance(spelling, str) and is_operator_name(spelling)
        name = spelling if exact else read_operator_name(document, spelling, at, key=True)
        written = list(document.strings(value, at))
        tensors += sum(text.count(";") for text, _ in written)
        _require_few_tensors(tensors, document)
        texts = [_kernel_key(document, text, place) for text, place in written]
        if name:
            keys.setdefault(name, []).extend(texts)
    return keys


def _require_few_tensors(count: int, document: Document) -> None:
    if count > limits.TENSORS:
        raise limits.exceeded("tensors in keys or calls", limits.TENSORS, Location(document.path))


def _kernel_key(document: Document, text: str, at: KeyPath) -> str:
    try:
        return _canonical_key(text)
    except ValueError as problem:
        hint = did_you_mean(text, [DEFAULT_KEY, *DType.__members__]) or (
            "write each tensor's dtype code and dim order, a dtype's name, or 'default'"
        )
        document.error("bad-kernel-key", f"bad kernel key {quoted(text)}: {problem}", at, hint)
        return DEFAULT_KEY


@lru_cache(maxsize=8192)
def _canonical_key(text: str) -> str:
    if text == DEFAULT_KEY:
        return text
    dtype = DType.parse(text)
    if dtype in EXECUTORCH_DTYPES:
        return str(KernelKey(tensors=(TensorType(dtype=dtype),)))
    return str(KernelKey.parse(text.replace(" ", "")))


def _top_level_debug_info(
    document: Document, data: dict[str, Any], keys: dict[str, list[str]]
) -> tuple[tuple[str, ...] | None, dict[str, tuple[Call | KernelKey, ...]], frozenset[str]]:
    """Splits it into the user's notes and selbuild's own calls and delegates."""
    if "debug_info" not in data:
        return None, {}, frozenset()
    entries = _debug_info(document, data, ())
    _require_few_tensors(sum(e.count("(") for e in entries if e.startswith(CALL_ENTRY)), document)
    notes, delegates = [], set()
    calls: defaultdict[str, list[Call | KernelKey]] = defaultdict(list)
    listed_keys = {name: set(texts) for name, texts in keys.items()}
    for index, entry in enumerate(entries):
        if entry.startswith(DELEGATE_ENTRY):
            delegates.add(entry.removeprefix(DELEGATE_ENTRY))
        elif entry.startswith(CALL_ENTRY):
            name, _, text = entry.removeprefix(CALL_ENTRY).partition(" ")
            try:
                call = KernelKey.parse(text) if text.startswith("v1") else Call.parse(text)
            except ValueError as problem:
                hint = "merge this file again from its models"
                document.error(
                    "bad-kernel-key", f"bad call: {problem}", ("debug_info", index), hint
                )
                continue
            # Whoever deletes a key by hand means its calls too.
            if str(call.key if isinstance(call, Call) else call) in listed_keys.get(name, ()):
                calls[name].append(call)
        else:
            notes.append(entry)
    return (
        tuple(notes) if notes or not entries else None,
        {name: tuple(found) for name, found in calls.items()},
        frozenset(delegates),
    )
