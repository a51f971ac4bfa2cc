"""Follows a Python file without running it: what its names hold, and its calls of torch.library."""

import ast
import builtins
import warnings
from collections import ChainMap
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from selbuild.catalog.python import values
from selbuild.catalog.python.values import CUSTOM_OP, Generic, Symbol, Unknown
from selbuild.diagnostics import Location, SelbuildError, failure, quoted
from selbuild.formats import limits

Scope = ChainMap[str, object]
Function = ast.FunctionDef | ast.AsyncFunctionDef

DEFINE, LIBRARY = Symbol("torch.library.define"), Symbol("torch.library.Library")
# Nodes and list members visited in one file.
MOST_STEPS = 300_000
# The names of `from module import *` that bear on a schema.
_STAR_EXPORTS = {
    "collections.abc": ("Sequence",),
    "torch": ("Tensor", "Tag", "device", "dtype", "bool", "float", "int"),
    "torch.library": ("Library", "custom_op", "define", "triton_op"),
    "torch.types": ("Number",),
    "typing": ("List", "Optional", "Sequence", "TYPE_CHECKING", "Tuple", "Union"),
}


class Given(NamedTuple):
    """A value, and where it is written."""

    value: object
    node: ast.AST


@dataclass(frozen=True, eq=False)
class Call:
    """A call of one of torch's registration functions, which may still lack arguments."""

    function: object
    positional: list[Given]
    # `**mapping` is under None.
    keywords: dict[str | None, Given]
    node: ast.AST

    def get(self, index: int, keyword: str) -> Given | None:
        positional = self.positional
        return positional[index] if index < len(positional) else self.keywords.get(keyword)


class Module:
    """Visits every branch and every function, since any of them may register an operator."""

    def __init__(self, path: str, on_call: Callable[[Call, bool], object]) -> None:
        """`on_call` gives a call's value. It is told whether the call surely runs, and once."""
        self.path, self._on_call = path, on_call
        # Of each annotation and default, at the time of its `def`.
        self.values: dict[ast.expr, object] = {}
        self._globals: Scope = ChainMap()
        # What a function that is defined now sees, which leaves out the names of its class.
        self._enclosing = self._globals
        self._bodies: list[tuple[Function, Scope]] = []
        self._reassigned: set[str] = set()
        self._has_lazy_annotations = False
        self._steps = 0

    def follow(self, source: bytes) -> None:
        tree = _parse(source, "exec")
        for node in ast.walk(tree):
            if isinstance(node, ast.Global | ast.Nonlocal):
                self._reassigned.update(node.names)
        self._visit(ast.iter_child_nodes(tree), self._globals)
        for function, scope in self._bodies:  # It grows, as functions hold functions.
            self._enclosing = scope.new_child(_bound(function.args, "is a parameter"))
            self._visit(function.body, self._enclosing)

    def evaluated(self, annotation: str) -> object:
        """torch evaluates a string in the module's globals, wherever the function is."""
        self.spend(len(annotation) // 4)
        try:
            (expression,) = ast.iter_child_nodes(_parse(annotation.strip(), "eval"))
        except (SyntaxError, ValueError):
            return Unknown(f"{quoted(annotation)} is not an expression")
        return self._value(expression, self._globals.new_child())

    def spend(self, steps: int) -> None:
        self._steps += steps
        limits.require(self._steps, MOST_STEPS, "steps to follow the code", self.path)

    def location(self, node: ast.AST) -> Location:
        return Location(self.path, getattr(node, "lineno", 0), getattr(node, "col_offset", -1) + 1)

    def refusal(self, node: ast.AST, message: str, help: str | None = None) -> SelbuildError:
        """For what torch would refuse."""
        return failure("bad-custom-op", message, self.location(node), help)

    def doubt(self, given: Given, subject: str, help: str) -> SelbuildError:
        """For a value that only running the file would tell."""
        unknown = values.first_unknown([given.value]) or Unknown("it comes from another file")
        message = f"cannot tell {subject}: {unknown.reason}"
        return failure("needs-running", message, self.location(given.node), help)

    def _visit(self, nodes: Iterable[ast.AST], scope: Scope) -> None:
        for node in nodes:
            if isinstance(node, ast.stmt):
                self.spend(len(scope.maps))
                self._statement(node, scope)
            elif isinstance(node, ast.expr):
                self._value(node, scope)
            else:
                self._visit(ast.iter_child_nodes(node), scope)

    def _statement(self, node: ast.stmt, scope: Scope) -> None:
        match node:
            case ast.Import(names):
                for alias in names:
                    top = alias.name.partition(".")[0]
                    scope[alias.asname or top] = _imported(alias.name if alias.asname else top)
            case ast.ImportFrom(str(module), [ast.alias("*")], 0):
                scope.update({n: _imported(f"{module}.{n}") for n in _STAR_EXPORTS.get(module, ())})
            case ast.ImportFrom(module, names, level):
                for alias in names:
                    name = f"{module}.{alias.name}"
                    self._has_lazy_annotations |= name == "__future__.annotations"
                    foreign = Unknown(f"{quoted(alias.name)} comes from another file")
                    scope[alias.asname or alias.name] = foreign if level else _imported(name)
            case ast.Assign(targets, value):
                known = self._value(value, scope)
                for target in targets:
                    self._assign(target, known, scope)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self._value(value, scope), scope)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._function(node, scope)
            case ast.ClassDef(name):
                self._visit(node.body, scope.new_child())
                scope[name] = Symbol(f"the class {name}")
            case ast.If(test, body, orelse):
                if isinstance(known := self._value(test, scope), int):
                    self._visit(body if known else orelse, scope)
                else:
                    self._either([body, orelse], scope)
            case ast.Try(body, handlers, orelse, finalbody):
                self._either([[*body, *orelse], *(h.body for h in handlers)], scope, is_try=True)
                self._visit(finalbody, scope)
            case ast.Expr() | ast.With() | ast.AugAssign():
                self._visit(ast.iter_child_nodes(node), scope)
            case _:
                # Loops and the rest: whatever they assign is unknown, inside them and after them.
                changing = _bound(node)
                scope.update(changing)
                self._either([ast.iter_child_nodes(node)], scope)
                scope.update(changing)

    def _assign(self, target: ast.expr, value: object, scope: Scope) -> None:
        match target, value:
            case ast.Name(name), _ if name not in self._reassigned:
                scope[name] = value
            case ast.Tuple(parts), list(members) if len(parts) == len(members):
                for part, member in zip(parts, members, strict=True):
                    self._assign(part, member, scope)
            case _:
                self._value(target, scope)

    def _function(self, node: Function, scope: Scope) -> None:
        decorators = [Given(self._value(place, scope), place) for place in node.decorator_list]
        for default in filter(None, [*node.args.defaults, *node.args.kw_defaults]):
            self.values[default] = self._value(default, scope)
        parameters = (*node.args.args, *node.args.kwonlyargs)
        for hint in filter(None, [node.returns, *(p.annotation for p in parameters)]):
            is_lazy = self._has_lazy_annotations
            self.values[hint] = ast.unparse(hint) if is_lazy else self._value(hint, scope)
        function: object = node
        for decorator, place in reversed(decorators):
            self._apply(Call(decorator, [Given(function, place)], {}, place), scope)
            function = Unknown("another decorator may replace the function")
        scope[node.name] = function
        self._bodies.append((node, self._enclosing))

    def _either(self, blocks: list[Iterable[ast.AST]], scope: Scope, is_try: bool = False) -> None:
        """Afterwards a name is known if the blocks that leave it bound agree on it."""
        outcomes = []
        for block in blocks:
            scope.maps.insert(0, {})
            self._visit(block, scope)
            outcomes.append(ChainMap(scope.maps.pop(0), scope))
        for name in {name for outcome in outcomes for name in outcome.maps[0]}:
            first, *others = (outcome[name] for outcome in outcomes if name in outcome)
            # A fallback for another release of torch does not change what this one does.
            if CUSTOM_OP in (first, *others):
                scope[name] = CUSTOM_OP
            elif is_try and isinstance(first, Symbol | Generic):
                scope[name] = first
            else:
                agree = all(type(other) is type(first) and other == first for other in others)
                scope[name] = first if agree else Unknown(f"{quoted(name)} depends on a condition")

    def _value(self, node: ast.AST, scope: Scope) -> object:
        self.spend(1)
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name, ast.Load()):
                known = _look_up(name, scope)
                self.spend(len(known) if isinstance(known, list) else 0)
                return known
            case ast.Name(name):
                _forget_contents(scope.get(name))
                scope.update(_bound(node))
            case ast.Attribute(inner, word):
                owner = self._value(inner, scope)
                if isinstance(owner, Call) and owner.function == LIBRARY and word == "define":
                    return Call(DEFINE, [Given(owner, node)], {}, node)
                _forget_contents(owner)
                return values.attribute(owner, word)
            case ast.Subscript(origin, index, ast.Load()):
                return values.subscript(self._value(origin, scope), self._value(index, scope))
            case ast.Subscript(owner):
                _forget_contents(self._value(owner, scope))
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return [member for item in items for member in self._members(item, scope)]
            case ast.Dict([]):
                return []
            case ast.BinOp(left, op, right):
                return values.folded(op, [self._value(left, scope), self._value(right, scope)])
            case ast.UnaryOp(op, operand):
                return values.folded(op, [self._value(operand, scope)])
            case ast.JoinedStr(parts):
                return values.joined([self._value(part, scope) for part in parts])
            case ast.FormattedValue(inner, -1, None):
                return self._value(inner, scope)
            case ast.Call(function, arguments, keywords):
                callee = self._value(function, scope)
                positional = [Given(self._value(each, scope), each) for each in arguments]
                named = {k.arg: Given(self._value(k.value, scope), k.value) for k in keywords}
                return self._apply(Call(callee, positional, named, node), scope)
            case (
                ast.Lambda() | ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp()
            ):
                self._visit(ast.iter_child_nodes(node), scope.new_child(_bound(node)))
            case _:
                self._visit(ast.iter_child_nodes(node), scope)
        return Unknown()

    def _members(self, item: ast.expr, scope: Scope) -> list[object]:
        if isinstance(item, ast.Starred):
            value = self._value(item.value, scope)
            return value if isinstance(value, list) else [Unknown()]
        value = self._value(item, scope)
        return [Unknown() if isinstance(value, list) else value]

    def _apply(self, call: Call, scope: Scope) -> object:
        if isinstance(begun := call.function, Call):
            keywords = begun.keywords | call.keywords
            place = begun.node if begun.positional else call.node
            call = Call(begun.function, begun.positional + call.positional, keywords, place)
        given = [argument.value for argument in call.positional]
        if call.function in (CUSTOM_OP, DEFINE):
            return self._on_call(call, len(scope.maps) == 1)
        if call.function == LIBRARY:
            return call
        if call.function == Symbol("functools.partial") and given[:1] == [CUSTOM_OP]:
            return Call(CUSTOM_OP, call.positional[1:], call.keywords, call.node)
        return Unknown() if call.keywords else values.constructed(call.function, given)


def _parse(source: str | bytes, mode: str) -> ast.AST:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About the file's escapes, which are not our concern.
        tree: ast.AST = ast.parse(source, mode=mode)
        return tree


def _imported(dotted: str) -> object:
    top: object = Symbol("")
    return reduce(values.attribute, dotted.split("."), top)


def _look_up(name: str, scope: Scope) -> object:
    if name in scope:
        return scope[name]
    if hasattr(builtins, name):
        return Symbol(f"builtins.{name}")
    return Unknown(f"{quoted(name)} is not defined here when the file runs")


def _forget_contents(value: object) -> None:
    """A list that may have been changed is unknown under every name that it has."""
    if isinstance(value, list):
        value[:] = [Unknown("the list is changed after it is written")]


def _bound(node: ast.AST, reason: str = "changes while the file runs") -> dict[str, object]:
    """Every variable that is assigned, deleted or a parameter anywhere in `node`, as unknown."""
    names = set()
    for inner in ast.walk(node):
        match inner:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name):
                names.add(name)
            case ast.MatchAs(_, str(name)) | ast.MatchStar(str(name)):
                names.add(name)
    return {name: Unknown(f"{quoted(name)} {reason}") for name in names}
