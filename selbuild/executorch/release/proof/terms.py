"""Formulas about one call of a kernel, kept small as they are built. None is anything unknown.

A formula is a constant, or a tuple of an operation and its operands. `release/calls.py` gives
each operation its meaning.
"""

from collections.abc import Mapping
from typing import Any

from selbuild.executorch.release.calls import CHANNELS_LAST, DOMAINS, Term
from selbuild.model.call import ALL_ONES, DETAILS
from selbuild.model.dtype import in_code_order
from selbuild.promotion import PROMOTABLE

# Stands for any count of elements, of which only "none" can be known.
ELEMENTS, EMPTY = ("elements",), ("in", ("fullness",), "empty")


def operation(term: Term) -> str | None:
    return term[0] if isinstance(term, tuple) else None


def among(term: Term, values: Any) -> Term:
    if operation(term) == "if":
        return choice(term[1], among(term[2], values), among(term[3], values))
    if not isinstance(term, tuple):
        return None if term is None else term in values
    if (domain := DOMAINS.get(term[0])) is None:
        return None
    kept = [value for value in domain if value in values]
    return len(kept) == len(domain) or (bool(kept) and ("in", term, *kept))


def negation(term: Term) -> Term:
    match term:
        case ("in", variable, *values):
            return among(variable, set(DOMAINS[variable[0]]).difference(values))
        case ("not", inner):
            return inner
        case ("and" | "or" as kind, *parts):
            return (any_of if kind == "and" else all_of)(*map(negation, parts))
        case ("if", condition, first, second):
            return choice(condition, negation(first), negation(second))
        case ("==" | "alike" | "each", *_):
            return ("not", term)
    return not term if isinstance(term, int) else None


def all_of(*terms: Term) -> Term:
    return _joined("and", terms)


def any_of(*terms: Term) -> Term:
    common, rests = _factored([term for term in terms if term is not False])
    return all_of(*common, _joined("or", rests))


def _factored(terms: list[Term]) -> tuple[list[Term], list[Term]]:
    """What all of several alternatives need, and the rest of each."""
    rows = [parts_of(term, "and") for term in terms]
    if len(rows) < 2 or all(len(row) == 1 for row in rows):
        return [], terms
    common = [part for part in rows[0] if all(part in row for row in rows)]
    return common, [all_of(*(part for part in row if part not in common)) for row in rows]


def parts_of(term: Term, kind: str) -> list[Term]:
    return list(term[1:]) if operation(term) == kind else [term]


def _joined(kind: str, terms: Any) -> Term:
    neutral = kind == "and"
    parts: dict[Any, Term] = {}
    for part in (part for term in terms for part in parts_of(term, kind)):
        key = part[:2] if operation(part) == "in" else part
        if key is not part and key in parts:
            old, new = set(parts.pop(key)[2:]), set(part[2:])
            part = among(part[1], old & new if neutral else old | new)
        if part is (not neutral):
            return part
        if part is not neutral:
            parts[key] = part
    return (kind, *parts.values()) if len(parts) > 1 else next(iter(parts.values()), neutral)


def choice(condition: Term, first: Term, second: Term) -> Term:
    if isinstance(condition, int):
        return first if condition else second
    if first == second and type(first) is type(second):
        return first
    for branch, other, taken in (first, second, condition), (second, first, negation(condition)):
        if branch is False:
            return all_of(negation(taken), other)
        if branch is True:
            return any_of(taken, other)
    common, rests = _factored([first, second])
    return (
        all_of(choice(condition, *rests), *common) if common else ("if", condition, first, second)
    )


def negative(index: int) -> Term:
    return among(("value", ("argument", index)), [word for word in DETAILS if word.startswith("-")])


def comparison(sign: str, left: Term, right: Term) -> Term:
    """For `==` and `<`."""
    if operation(left) == "if":
        return choice(left[1], *(comparison(sign, side, right) for side in left[2:]))
    if operation(right) == "if":
        return choice(right[1], *(comparison(sign, left, side) for side in right[2:]))
    if left is None or right is None:
        return None
    if operation(left) == "in" and isinstance(right, bool) and sign == "==":
        return left if right else negation(left)
    # Each of these is known one way only. A constant is never negative.
    match sign, left, right:
        case "==", ("elements", tensor), 1:
            return any_of(among(("rank", tensor), [0]), among(("value", tensor), [ALL_ONES]), None)
        case "==", ("count", at), 1:
            return any_of(among(("value", ("argument", at)), ["single", "-single"]), None)
        case "<", ("integer", at), int():
            return any_of(negative(at), None)
        case "<", int(), ("integer", at):
            return all_of(negation(negative(at)), None)
    left, right = (ELEMENTS if operation(s) in ("length", "elements") else s for s in (left, right))
    if ELEMENTS in (left, right):
        known = {("==", ELEMENTS, 0): EMPTY, ("<", 0, ELEMENTS): negation(EMPTY)}
        return known.get((sign, left, right))
    if isinstance(left, tuple) and isinstance(right, tuple):
        is_dtypes = sign == "==" and {left[0], right[0]} <= {"dtype", "promoted"}
        return (left == right or ("==", left, right)) if is_dtypes else None
    variable = left if isinstance(left, tuple) else right
    domain = DOMAINS.get(variable[0], ()) if isinstance(variable, tuple) else [variable]
    pairs = {v: (v, right) if variable is left else (left, v) for v in domain}
    if any(type(a) is not type(b) or (sign == "<" and type(a) is str) for a, b in pairs.values()):
        return None
    return among(
        variable, [v for v, (a, b) in pairs.items() if (a == b if sign == "==" else a < b)]
    )


def weakened(term: Term, known: tuple[Term, ...] = ()) -> Term:
    """A formula without unknowns that holds wherever `term` may, given the `known` ones."""
    match term:
        case ("and", *parts):
            done: list[Term] = []
            for part in parts:
                done += parts_of(weakened(part, (*known, *done)), "and")
            return all_of(*done)
        case ("or", *parts):
            return any_of(*(weakened(part, known) for part in parts))
        case ("if", condition, first, second):
            yes, no = weakened(condition, known), weakened(negation(condition), known)
            first = weakened(first, (*known, *parts_of(yes, "and")))
            second = weakened(second, (*known, *parts_of(no, "and")))
            if isinstance(yes, tuple) and negation(yes) == no:
                return choice(yes, first, second)
            return any_of(all_of(yes, first), all_of(no, second))
        case ("each", index, body):
            return (body := weakened(body, known)) is True or ("each", index, body)
        case ("not", ("each", *_)):
            return True
        case ("in" | "==" | "alike" | "not", *_):
            given = all_of(*(fact for fact in known if operation(fact) and fact[:2] == term[:2]))
            if all_of(given, term) == given:
                return True
            return negation(term) not in known and all_of(given, term) is not False and term
    return term is not False


def traits(fact: Mapping[str, Any]) -> tuple[str, ...]:
    """What its first tensor may be, as far as that alone decides."""
    arguments, needs = fact.get("arguments", ()), _as_tuples(fact.get("needs", []))
    first = next((i for i, text in enumerate(arguments) if text.endswith(": tensor")), None)
    if first is None:
        return ()

    # Tensors that must have one dtype refuse whatever any of them does.
    tied = {("dtype", ("argument", first))}
    for _ in needs:
        tied.update(*(need[1:] for need in needs if need[0] == "==" and tied & {*need}))

    def taken(variable: str, values: Any) -> list[Any]:
        subjects = tied if variable == "dtype" else [(variable, ("argument", first))]
        known = {value: [("in", subject, value) for subject in subjects] for value in values}
        return [v for v in values if weakened(("and", *needs), (*known[v], negation(EMPTY)))]

    dtypes = taken("dtype", [dtype.name for dtype in in_code_order(PROMOTABLE)])
    ranks = taken("rank", DOMAINS["rank"])
    few_ranks = [f"{rank}-D" for rank in ranks if ranks[-1] != DOMAINS["rank"][-1]]
    return (*dtypes, *taken("order", [CHANNELS_LAST]), *few_ranks, f"{len(arguments)} arguments")


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
