"""The values of C++ expressions on symbols, through the functions that they call."""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial, reduce
from pathlib import Path

from selbuild.collect import closure
from selbuild.executorch.release.calls import CHANNELS_LAST, CONTIGUOUS, Term
from selbuild.executorch.release.proof import syntax, terms
from selbuild.executorch.release.proof.execution import ITEMS, Outcome, Scope, outcome_of
from selbuild.executorch.release.proof.syntax import Function, Group, Macro, Tokens, split
from selbuild.executorch.release.proof.terms import all_of, among, choice, negation, operation
from selbuild.formats.text import read_text

_TENSORS = ("argument", "member")
_ENUMERATOR = re.compile(
    r"(?:.*::)?(?:ScalarType|SupportedTensorDtypes|ElementwiseOptimizedPath|Error)::(\w+)"
)
_ELEMENTWISE = re.compile(r"apply_[a-z]+tensor_elementwise_fn")
_FOREIGN = ("std::", "::std::", "at::", "c10::")
# These helpers loop over a dim order, so their meaning is given and not read.
_ORDERS = {
    "tensor_is_default_dim_order": [CONTIGUOUS],
    "is_contiguous_dim_order": [CONTIGUOUS],
    "tensor_is_channels_last_dim_order": [CHANNELS_LAST],
    "is_channels_last_dim_order": [CHANNELS_LAST],
    "tensor_is_default_or_channels_last_dim_order": [CONTIGUOUS, CHANNELS_LAST],
}
_COPY_CHECK = "check__to_dim_order_copy_args"
_SCALAR_TESTS = {"isBoolean": "bool", "isFloatingPoint": "float"}
_TRUTHS = {"true": True, "false": False}
_DEEPEST_CALL = 12


def parameter_name(parameter: Tokens) -> str:
    words = (w for w in reversed(split(parameter, "=")[0]) if isinstance(w, str))
    return next((word for word in words if word.isidentifier()), "")


class Program:
    """The texts of `kernels`, and `shared` files with their helpers. Each is parsed if needed."""

    def __init__(self, shared: Iterable[Path], kernels: Mapping[Path, str]) -> None:
        self.kernels = kernels
        self._shared = {path: syntax.tokens_of(read_text(path)) for path in sorted(shared)}
        self._words = {path: set(tokens) for path, tokens in self._shared.items()}
        macros: dict[str, Macro | None] = {}
        words = (w for path, tokens in self._shared.items() if path.suffix == ".h" for w in tokens)
        for name, macro in filter(None, map(syntax.macro_in, words)):
            # Where there are two, the build's flags choose.
            macros[name] = macro if macros.get(name, macro) == macro else None
        self._macros = {name: macro for name, macro in macros.items() if macro}
        self._calls: dict[tuple[int, tuple[Term, ...]], Outcome] = {}
        self._depth = 0
        self.functions = cache(self._functions)

    def _functions(self, path: Path) -> list[Function]:
        macros = {name: m for name, m in self._macros.items() if "SWITCH" not in name}
        tokens = self._shared.get(path) or syntax.tokens_of(read_text(path))
        return list(syntax.functions_in(tokens, macros))

    def files_with(self, word: str) -> list[Path]:
        whole = re.compile(rf"\b{re.escape(word)}\b")
        return [file for file, text in self.kernels.items() if word in text and whole.search(text)]

    def outcome(self, path: Path, function: Function, arguments: Sequence[Term]) -> Outcome:
        key = (id(function), tuple(map(repr, arguments)))
        if key not in self._calls:
            if self._depth > _DEEPEST_CALL:
                return Outcome(None)
            # A call that comes back to itself succeeds only by one of its other paths.
            self._calls[key] = Outcome(False)
            scope: Scope = ChainMap()
            for index, parameter in enumerate(function.parameters):
                default = self._value(path, split(parameter, "=")[-1], ChainMap(), [])
                scope[parameter_name(parameter)] = [*arguments[index:], default][0]
            self._depth += 1
            self._calls[key] = outcome_of(function.body, scope, partial(self._value, path))
            self._depth -= 1
        return self._calls[key]

    def _value(self, path: Path, tokens: Tokens, scope: Scope, needs: list[Term]) -> Term:
        def value(part: Tokens, is_sure: bool = True) -> Term:
            return self._value(path, part, scope, needs if is_sure else [])

        if "?" in tokens:
            start = tokens.index("?")
            if ":" not in tokens[start:] or "?" in tokens[start + 1 : tokens.index(":", start)]:
                return None
            end = tokens.index(":", start)
            branches = value(tokens[start + 1 : end], False), value(tokens[end + 1 :], False)
            return choice(value(tokens[:start]), *branches)
        for sign, join in ("||", terms.any_of), ("&&", all_of):
            if sign in tokens:
                parts = split(tokens, sign)
                return join(*(_truth(value(part, not i)) for i, part in enumerate(parts)))
        for sign in "|", "^", "&", ",", "==", "!=", "<", ">", "<=", ">=":
            if sign in tokens[1:]:
                sides = [value(part) for part in split(tokens, sign)]
                return _compared(sign, *sides) if len(sides) == 2 else None
        match tokens:
            case [Group("(", inner)] | ["static_cast", Group("<"), Group("(", inner)]:
                return value(inner)
            case [str(word)]:
                return _constant(word) if word not in scope else scope[word]
            case [_, *rest] if any(sign in rest for sign in "+-*/%"):
                return None
            case ["!", *rest]:
                return negation(value(rest))
            case ["*", *rest]:
                return tensor if operation(tensor := value(rest)) in _TENSORS else None
            case [*owner, "." | "->", str(method), Group("(", given)]:
                subject = value(owner)
                needs += [False] if method == "fail" else []
                if method == "size" and given and operation(subject) in _TENSORS:
                    needs.append(negation(among(("rank", subject), [0])))
                    needs.append(_compared(">=", value(given), 0))
                return _member(subject, method, bool(given))
            case [str(name), Group("[", index)] if operation(scope.get(name)) in ITEMS:
                kind, at = scope[name]
                return (ITEMS[kind], at) if value(index) == ("position", at) else None
            case [str(name), *generic, Group("(", given)] if name not in scope:
                if name.startswith("ET_SWITCH_"):
                    return self._switch(path, name, split(given), scope, needs)
                if all(isinstance(part, Group) and part.bracket == "<" for part in generic):
                    types = [value(t) for part in generic for t in split(part[1])]
                    return self._call(path, name, types, [*map(value, split(given))], needs)
        return None

    def _switch(
        self, path: Path, name: str, given: list[Tokens], scope: Scope, needs: list[Term]
    ) -> None:
        names = self._macros[name].parameters if name in self._macros else None
        if not names or "TYPE" not in names or len(given) < len(names):
            return
        at = names.index("TYPE")
        dtype = self._value(path, given[at], scope, needs)
        extra = (word.rpartition("::")[2] for part in given[:at] for word in syntax.flattened(part))
        words = closure([name], lambda word: self._macros.get(word, Macro(None, [])).body)
        needs.append(among(dtype, words.union(extra)))
        match given[at + 3 :]:
            case [[str(alias)], [Group("["), *_, Group("{", body)]]:
                inner = ChainMap({alias: dtype}, dict(scope))
                needs.append(outcome_of(body, inner, partial(self._value, path)).survives)

    def _call(
        self, path: Path, name: str, types: list[Term], given: list[Term], needs: list[Term]
    ) -> Term:
        short = name.rpartition("::")[2]
        is_tensor = [operation(value) in _TENSORS for value in given]
        if short == "runtime_abort":
            needs.append(False)
        elif short in _ORDERS and given:
            order = ("order", given[0]) if is_tensor[0] else given[0]
            return among(order, _ORDERS[short]) if operation(order) == "order" else None
        elif short == "tensor_is_contiguous" and is_tensor == [True]:
            return terms.any_of(among(("order", given[0]), [CONTIGUOUS]), None)
        elif short == "dim_is_valid" and len(given) == 2:
            # Its two bounds leave nothing between them then.
            return all_of(_compared(">", given[1], 0), None)
        elif short == "tensors_have_same_dim_order":
            tensors = [value for value in given if operation(value) in (*_TENSORS, "list")]
            return all_of(("alike", *tensors), len(tensors) == len(given) > 1 or None)
        elif short in ("promoteTypes", "promote_type_with_scalar"):
            return _promoted(*given[:2]) if len(given) == 2 or given[2:] == [False] else None
        elif _ELEMENTWISE.fullmatch(short) and len(types) > 1:
            # Each tensor is followed by its dtypes; the result's may be a template argument.
            for tensor, dtypes in zip(given, [*given[1:], types[-1]], strict=True):
                if operation(tensor) in _TENSORS and isinstance(dtypes, str):
                    checked = [tensor, dtypes, types[0]]
                    needs.append(self._call(path, "check_tensor_dtype", [], checked, []))
        elif any(value is not None for value in given) and not name.startswith(_FOREIGN):
            near = [path, *(file for file, words in self._words.items() if short in words)]
            outcomes = list(self._outcomes(path, near, short, given))
            if not outcomes and short.endswith("_out"):
                # An optimized kernel may fall back on the portable one.
                outcomes += self._outcomes(path, self.files_with(short), short, given)
            either = partial(reduce, partial(choice, None))
            survives, value = map(either, zip(*(outcomes or [Outcome()]), strict=True))
            needs.append(survives)
            return all_of(value, _copied_order(*given)) if short == _COPY_CHECK else value
        return None

    def _outcomes(
        self, path: Path, files: Iterable[Path], name: str, given: list[Term]
    ) -> Iterator[Outcome]:
        """Of each function in `files` that a call in `path` may mean."""
        for file in dict.fromkeys(files):
            for function in self.functions(file):
                is_seen = file == path or file.suffix == ".h" or not function.is_private
                if function.name != name or not is_seen:
                    continue
                needed = sum("=" not in parameter for parameter in function.parameters)
                if any("..." in parameter for parameter in function.parameters):
                    yield Outcome()
                elif needed <= len(given) <= len(function.parameters):
                    yield self.outcome(file, function, given)


def _promoted(first: Term, second: Term) -> Term:
    if operation(first) == "if":
        return choice(first[1], *(_promoted(side, second) for side in first[2:]))
    second = ("kind", second) if operation(second) == "argument" else second
    if first == second:
        return first
    is_known = {operation(first), operation(second)} <= {"dtype", "promoted", "kind"}
    return ("promoted", first, second) if is_known else None


def _copied_order(*given: Term) -> Term:
    """A copy's result must have the order that is asked for, which must be a usual one."""
    if len(given) != 4 or {operation(given[2]), operation(given[3])} != {"argument"}:
        return None
    usual = among(("order", given[3]), [CONTIGUOUS, CHANNELS_LAST])
    return terms.any_of(among(("kind", given[2]), ["none"]), usual)


def _truth(term: Term) -> Term:
    return negation(negation(term))


def _compared(sign: str, left: Term, right: Term) -> Term:
    if sign in (">", "<="):
        left, right = right, left
    if sign not in ("==", "!=", "<", ">", "<=", ">="):
        return None
    found = terms.comparison("==" if sign in ("==", "!=") else "<", left, right)
    return negation(found) if sign in ("!=", "<=", ">=") else found


def _constant(word: str) -> Term:
    if enumerator := _ENUMERATOR.fullmatch(word):
        return enumerator[1]
    return int(word) if re.fullmatch("0|[1-9][0-9]{0,18}", word) else _TRUTHS.get(word)


def _member(owner: Term, method: str, has_arguments: bool) -> Term:
    match operation(owner), method:
        case "if", _:
            return choice(owner[1], *(_member(side, method, has_arguments) for side in owner[2:]))
        case "list", "size":
            return ("length", owner[1])
        case ("order", "data") | ("argument" | "member", "value"):
            return owner
        case "argument" | "member", "scalar_type" | "dim" | "dim_order":
            return ({"scalar_type": "dtype", "dim": "rank"}.get(method, "order"), owner)
        case "argument", "size" if not has_arguments:
            return ("count", owner[1])
        case "argument" | "member", "numel" | "nbytes" | "size":
            return ("elements", owner) if method == "numel" else terms.ELEMENTS
        case "argument" | "member", "has_value":
            return negation(among(("kind", owner), ["none"]))
        case "argument", "isBoolean" | "isFloatingPoint":
            return among(("kind", owner), [_SCALAR_TESTS[method]])
    return None
