"""Folds expressions to values, and notes the calls that register operators."""

import ast
import builtins
import operator
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from selbuild.catalog.python import values
from selbuild.catalog.python.values import Call, Device, Given, Scope, Symbol, Unknown
from selbuild.diagnostics import quoted

# Text and lists that grow past this are taken as unknown, so that folding stays cheap.
_LONGEST = 10_000
_LARGEST_NUMBER = 2**128
_ARITHMETIC: dict[type, Callable[..., object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
}
_COLLECTIONS = [Symbol(f"builtins.{name}") for name in ("list", "tuple", "set", "frozenset")]
_DEVICE = re.compile(r"[a-z]+(?::(?:0|[1-9][0-9]?))?")


class Evaluator:
    """`on_call` is told of each call of a function of `torch.library`, and gives its value."""

    def __init__(self, on_call: Callable[[Call], object], spend: Callable[[int], None]) -> None:
        # `spend` is told of the work that is done, and raises when there has been too much.
        self.on_call, self.spend = on_call, spend

    def value(self, node: ast.expr, scope: Scope) -> object:
        value = self._value(node, scope)
        self.spend(1 + len(value) if isinstance(value, list) else 1)
        return value

    def _value(self, node: ast.expr, scope: Scope) -> object:
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                return _look_up(name, scope)
            case ast.Attribute(owner, word):
                return values.attribute(self.value(owner, scope), word)
            case ast.Subscript(origin, index):
                return values.subscript(self.value(origin, scope), self.value(index, scope))
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return self._collection(items, scope)
            case ast.Dict([]):
                return []
            case ast.BinOp(left, op, right):
                return _fold(op, [self.value(left, scope), self.value(right, scope)])
            case ast.UnaryOp(op, operand):
                return _fold(op, [self.value(operand, scope)])
            case ast.JoinedStr(parts):
                return _joined([self.value(part, scope) for part in parts])
            case ast.FormattedValue(inner, -1, None):
                return self.value(inner, scope)
            case ast.NamedExpr(ast.Name(name), inner):
                scope[name] = self.value(inner, scope)
                return scope[name]
            case ast.Call():
                return self._call(node, scope)
            case (
                ast.Lambda() | ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp()
            ):
                scope = scope.new_child(dict.fromkeys(bound_names(node), Unknown()))
        self.visit_children(node, scope)
        return Unknown()

    def visit_children(self, node: ast.AST, scope: Scope) -> None:
        """Finds the registrations in something whose own value is of no use."""
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self.value(child, scope)
            else:
                self.visit_children(child, scope)

    def apply(
        self,
        callee: object,
        positional: list[Given],
        keywords: dict[str | None, Given],
        node: ast.expr,
    ) -> object:
        if isinstance(callee, Call):
            arguments = (*callee.positional, *positional)
            place = callee.node if callee.positional else node
            return self.on_call(Call(callee.function, arguments, callee.keywords | keywords, place))
        if isinstance(callee, Symbol) and callee in (*values.DECORATORS, values.DEFINE):
            return self.on_call(Call(callee, tuple(positional), keywords, node))
        if callee == values.LIBRARY:
            return Call(values.LIBRARY, tuple(positional), keywords, node)
        given = [argument.value for argument in positional]
        if callee == Symbol("functools.partial") and given and given[0] in values.DECORATORS:
            return Call(values.CUSTOM_OP, tuple(positional[1:]), keywords, node)
        return Unknown() if keywords else _constructed(callee, given)

    def _call(self, node: ast.Call, scope: Scope) -> object:
        owner = None
        if isinstance(node.func, ast.Attribute):
            owner = self.value(node.func.value, scope)
            callee = values.attribute(owner, node.func.attr)
            if isinstance(owner, Call) and owner.function == values.LIBRARY:
                is_define = node.func.attr == "define"
                namespace = owner.get(0, "ns") or Given(Unknown(), node)
                callee = Call(values.LIBRARY, (namespace,), {}, node) if is_define else Unknown()
        else:
            callee = self.value(node.func, scope)
        positional = [Given(self.value(argument, scope), argument) for argument in node.args]
        keywords = {k.arg: Given(self.value(k.value, scope), k.value) for k in node.keywords}
        forget_contents(owner)
        return self.apply(callee, positional, keywords, node)

    def _collection(self, items: list[ast.expr], scope: Scope) -> object:
        members: list[object] = []
        for item in items:
            is_starred = isinstance(item, ast.Starred)
            value = self.value(item.value if isinstance(item, ast.Starred) else item, scope)
            if is_starred and isinstance(value, list) and len(members) < _LONGEST:
                members += value
            else:
                members.append(Unknown() if is_starred or isinstance(value, list) else value)
        return members if len(members) < _LONGEST else Unknown()


def forget_contents(value: object) -> None:
    """A list that may have been changed is unknown under every name that it has."""
    if isinstance(value, list):
        value[:] = [Unknown("the list is changed after it is written")]


def bound_names(node: ast.AST) -> set[str]:
    """Every variable that is assigned, deleted or a parameter anywhere in `node`."""
    names = set()
    for inner in ast.walk(node):
        match inner:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name):
                names.add(name)
            case ast.MatchAs(_, str(name)) | ast.MatchStar(str(name)):
                names.add(name)
    return names


def _look_up(name: str, scope: Scope) -> object:
    if name in scope:
        return scope[name]
    if hasattr(builtins, name):
        return Symbol(f"builtins.{name}")
    return Unknown(f"{quoted(name)} is not defined here when the file runs")


def _fold(op: ast.AST, operands: list[Any]) -> object:
    if unknown := values.first_unknown(operands):
        return unknown
    if all(isinstance(n, int | float) and abs(n) < _LARGEST_NUMBER for n in operands):
        is_huge = isinstance(op, ast.Pow | ast.LShift) and abs(operands[1]) > 1000
        with suppress(ArithmeticError, KeyError, TypeError, ValueError):
            return Unknown() if is_huge else _ARITHMETIC[type(op)](*operands)
        return Unknown()
    kinds = set(map(type, operands))
    if isinstance(op, ast.Add) and kinds in ({str}, {list}) and sum(map(len, operands)) < _LONGEST:
        return operands[0] + operands[1]
    if isinstance(op, ast.BitOr) and list not in kinds:
        return values.union(operands)
    return Unknown()


def _joined(parts: list[object]) -> object:
    texts = [
        str(part)
        for part in parts
        if isinstance(part, str) or (isinstance(part, int) and abs(part) < _LARGEST_NUMBER)
    ]
    if len(texts) < len(parts) or sum(map(len, texts)) > _LONGEST:
        return values.first_unknown(parts) or Unknown()
    return "".join(texts)


def _constructed(callee: object, arguments: list[object]) -> object:
    """The value of the few calls that appear in defaults and in `mutates_args`."""
    match arguments:
        case [] if callee in _COLLECTIONS:
            return []
        case [list(members)] if callee in _COLLECTIONS:
            return list(members)
        case [str() | int() | float() as literal] if callee == values.FLOAT:
            with suppress(ValueError, OverflowError):
                return float(literal)
        case [str(), *_] if callee == Symbol("torch.device"):
            name = _joined([part for argument in arguments for part in (":", argument)][1:])
            if isinstance(name, str) and _DEVICE.fullmatch(name):
                return Device(name)
    return Unknown()
