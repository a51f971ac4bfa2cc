"""Where a selector file differs from the `Selector` that it is read as."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator

from selbuild.diagnostics import quoted
from selbuild.model.call import DEFAULT_KEY, Call, KernelKey
from selbuild.model.frozen import also, as_list, as_mapping, invalid
from selbuild.model.memory import parse_memory
from selbuild.model.operator import (
    NAME_PATTERN,
    Exact,
    Operator,
    is_operator_name,
    operator_name,
    shared_operator,
)

# An early model_tracer's name for include_all_non_op_selectives.
OLD_FLAG = "include_all_kernel_dtypes"
_FLAG = "include_all_non_op_selectives"

# torchgen rejects any key that it does not know, so these fields travel in the top-level
# `debug_info`, as entries of the form `selbuild/1 KIND TEXT`.
OWN_FIELDS = frozenset(
    {
        *("et_calls", "delegates", "delegate_nodes", "file_features"),
        *("traced_labels", "hides_delegates", "memory"),
    }
)
_MARK = "selbuild/1"
_FOR_MODEL = " for "
_HIDES = {"unknown": True, "listed": False}


def own_entries(fields: Mapping[str, Any]) -> list[str]:
    entries = [f"traced {label}" for label in sorted(fields["traced_labels"])]
    entries += (f"delegate {delegate}" for delegate in sorted(fields["delegates"]))
    entries += (f"delegates {word}" for word in _HIDES if _HIDES[word] is fields["hides_delegates"])
    for backend, nodes in sorted(fields["delegate_nodes"].items()):
        entries += _for_models(f"node {backend}", nodes)
    entries += _for_models("has", fields["file_features"])
    for name, calls in sorted(fields["et_calls"].items()):
        entries += (f"call {name} {call}".rstrip() for call in calls)
    entries += (f"memory {method}" for method in fields["memory"])
    return [f"{_MARK} {entry}" for entry in entries]


def _for_models(kind: str, things: Mapping[str, tuple[str, ...]]) -> Iterator[str]:
    for thing, models in sorted(things.items()):
        users = [_FOR_MODEL + model for model in models] or [""]
        yield from (f"{kind} {thing}{user}" for user in users)


def _add_for_model(things: dict[str, tuple[str, ...]], text: str) -> None:
    thing, _, model = text.partition(_FOR_MODEL)
    things[thing] = things.get(thing, ()) + (model,) * bool(model)


def unpacked(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `own_entries`: the fields that they give, and the notes that remain."""
    notes, delegates, traced = [], set(fields["delegates"]), set(fields["traced_labels"])
    hides, features = fields["hides_delegates"], dict(fields["file_features"])
    memory = list(fields["memory"])
    calls = defaultdict(tuple, fields["et_calls"])
    found: defaultdict[str, list[Call | KernelKey]] = defaultdict(list)
    nodes = defaultdict(dict, {name: dict(n) for name, n in fields["delegate_nodes"].items()})
    for index, entry in enumerate(fields["debug_info"] or ()):
        match entry.split(" ", 2):
            case [mark, "delegate", name] if mark == _MARK:
                delegates.add(name)
            case [mark, "delegates", word] if mark == _MARK and word in _HIDES:
                hides = hides or _HIDES[word]
            case [mark, "node", text] if mark == _MARK:
                backend, _, text = text.partition(" ")
                _add_for_model(nodes[backend], text)
            case [mark, "has", text] if mark == _MARK:
                _add_for_model(features, text)
            case [mark, "traced", label] if mark == _MARK:
                traced.update({label} & fields["kernel_metadata"].keys())
            case [mark, "call", text] if mark == _MARK:
                name, _, arguments = text.partition(" ")
                found[name].append(_call(arguments, index))
            case [mark, "memory", text] if mark == _MARK and (method := parse_memory(text)):
                memory.append(method)
            case _:
                notes.append(entry)
    for name, theirs in found.items():
        # Whoever deletes a key by hand means its calls too.
        keys = set(fields["et_kernel_metadata"].get(name, ()))
        calls[name] += tuple(
            call
            for call in theirs
            if DEFAULT_KEY in keys or str(call.key if isinstance(call, Call) else call) in keys
        )
    return {
        "debug_info": tuple(notes) or None,
        "et_calls": {name: kept for name, kept in calls.items() if kept},
        "delegates": frozenset(delegates).union(nodes),
        "delegate_nodes": dict(nodes),
        "file_features": features,
        "traced_labels": frozenset(traced),
        "hides_delegates": hides,
        "memory": tuple(memory),
    }


def _call(text: str, index: int) -> Call | KernelKey:
    try:
        return KernelKey.parse(text) if text.startswith("v1") else Call.parse(text)
    except ValueError as problem:
        hint = "merge this file again from its models"
        raise invalid("bad-kernel-key", f"bad call: {problem}", hint, "debug_info", index) from None


def prepared(data: dict[str, Any]) -> dict[str, Any]:
    """`data` with one name for each flag and operator, and each entry told its operator's name."""
    data = dict(data)
    if (old := data.pop(OLD_FLAG, False)) is not False:
        data[_FLAG] = old
    keyed = data.get("et_kernel_metadata")
    if isinstance(keyed, dict):
        data["et_kernel_metadata"] = _joined_by_name(keyed)
    if isinstance(operators := data.get("operators"), dict):
        # Kernel keys come from programs, so their names are exact.
        exact = keyed if isinstance(keyed, dict) else ()
        data["operators"] = {
            spelling: value
            if type(value) is Operator
            else _entry(spelling, value, spelling in exact)
            for spelling, value in operators.items()
        }
    return data


def _joined_by_name(keys: dict[Any, Any]) -> dict[Any, Any]:
    joined: dict[Any, Any] = {}
    first_spelling: dict[str, Any] = {}
    for spelling, value in keys.items():
        name = _name(str(spelling), is_exact=True) or spelling
        first = first_spelling.setdefault(name, spelling)
        joined[first] = [*_items(joined[first]), *_items(value)] if first in joined else value
    return joined


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value := as_list(value), list | tuple) else [value]


def _name(spelling: str, is_exact: bool) -> str | None:
    return spelling if is_exact and is_operator_name(spelling) else operator_name(spelling)


def _entry(spelling: Any, value: Any, is_exact: bool) -> Any:
    if not isinstance(value, dict) and not isinstance(value := as_mapping(value), dict):
        return value
    try:
        if operator := _flags_only(spelling, is_exact, **value):
            return operator
    except TypeError:  # It has other keys, or a list for a flag.
        pass
    name = _name(str(spelling), is_exact)
    is_repeated = value.get("name", spelling) == spelling
    return {**value, "name": Exact(name) if name else spelling} if is_repeated else value


@lru_cache(maxsize=16384, typed=True)
def _flags_only(
    spelling: Any,
    is_exact: bool,
    /,
    is_root_operator: Any = True,
    is_used_for_training: Any = True,
    include_all_overloads: Any = True,
) -> Operator | None:
    """The usual entry, which a thousand selectors repeat."""
    name = _name(str(spelling), is_exact)
    flags = (is_root_operator, is_used_for_training, include_all_overloads)
    return shared_operator(name, *flags) if name and set(map(type, flags)) == {bool} else None


def _by_name(entries: dict[str, Operator]) -> dict[str, Operator]:
    operators: dict[str, Operator] = {}
    for spelling, operator in entries.items():
        if operator.name != spelling and operator.name != operator_name(spelling):
            message = f"'name' must repeat the operator's key, {quoted(spelling)}"
            raise invalid("bad-name", message, "remove this line", spelling, "name")
        earlier = operators.setdefault(operator.name, operator)
        if earlier is not operator and earlier != operator:
            message = f"{quoted(spelling)} is {quoted(operator.name)} again, with other flags"
            raise invalid("duplicate-key", message, "combine the two", spelling, "[key]")
    return operators


def describe_old_flag(schema: dict[str, Any]) -> None:
    schema["properties"][OLD_FLAG] = schema["properties"][_FLAG] | {"deprecated": True}


BY_OPERATOR = also(propertyNames={"pattern": f"^{NAME_PATTERN}$"})
Operators = Annotated[dict[str, Operator], AfterValidator(_by_name), BY_OPERATOR]
