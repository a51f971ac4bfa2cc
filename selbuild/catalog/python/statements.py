"""Follows a module's statements, keeping track of what its names are bound to."""

import ast
from collections import ChainMap

from selbuild.catalog.python import values
from selbuild.catalog.python.expressions import Evaluator, bound_names, forget_contents
from selbuild.catalog.python.values import Function, Given, Scope, Unknown
from selbuild.diagnostics import quoted

_Definition = ast.FunctionDef | ast.AsyncFunctionDef


class Module:
    """Visits every branch and every function, since any of them may register an operator."""

    def __init__(self, tree: ast.Module, evaluator: Evaluator) -> None:
        self.tree = tree
        self.evaluator = evaluator
        # With what the branch that is being visited has added to them.
        self.globals: Scope = ChainMap()
        # Whether the current statement runs exactly once when the file is imported.
        self.is_certain = True
        self._lazy_annotations = False
        self._bodies: list[tuple[_Definition, Scope | None]] = []
        self._reassigned = {
            name
            for node in ast.walk(tree)
            if isinstance(node, ast.Global | ast.Nonlocal)
            for name in node.names
        }
        self._in_function = False

    def visit(self) -> None:
        self._block(self.tree.body, self.globals)
        self.is_certain, self._in_function = False, True
        for node, scope in self._bodies:  # It grows, as functions hold functions.
            parameters = dict.fromkeys(bound_names(node.args), Unknown("it is a parameter"))
            self._block(node.body, (scope or self.globals).new_child(dict(parameters)))

    def _block(self, statements: list[ast.stmt], scope: Scope) -> None:
        for statement in statements:
            self.evaluator.spend(len(scope.maps))
            self._statement(statement, scope)

    def _statement(self, node: ast.stmt, scope: Scope) -> None:
        match node:
            case ast.Import(names):
                for alias in names:
                    top = alias.name.partition(".")[0]
                    scope[alias.asname or top] = values.symbol(alias.name if alias.asname else top)
            case ast.ImportFrom():
                self._import_from(node, scope)
            case ast.Assign(targets, value):
                known = self.evaluator.value(value, scope)
                for target in targets:
                    self._assign(target, known, scope)
            case ast.AnnAssign(target, _, value):
                if value is not None:
                    self._assign(target, self.evaluator.value(value, scope), scope)
            case ast.AugAssign(target, _, value):
                self.evaluator.value(value, scope)
                forget_contents(self.evaluator.value(target, scope))
                self._assign(target, Unknown(), scope)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._function(node, scope)
            case ast.ClassDef(name):
                self._block(node.body, scope.new_child())
                scope[name] = values.Symbol(f"the class {name}")
            case ast.If(test, body, orelse):
                known = self.evaluator.value(test, scope)
                if isinstance(known, bool | int):
                    self._block(body if known else orelse, scope)
                else:
                    self._either([body, orelse], scope)
            case ast.Try(body, handlers, orelse, finalbody):
                self._either([[*body, *orelse], *(h.body for h in handlers)], scope, is_try=True)
                self._block(finalbody, scope)
            case ast.With(items, body):
                for item in items:
                    self.evaluator.value(item.context_expr, scope)
                    if item.optional_vars:
                        self._assign(item.optional_vars, Unknown(), scope)
                self._block(body, scope)
            case ast.Expr(value):
                self.evaluator.value(value, scope)
            case _:
                self._other(node, scope)

    def _import_from(self, node: ast.ImportFrom, scope: Scope) -> None:
        module = node.module or ""
        for alias in node.names:
            if node.level:
                reason = f"{quoted(alias.name)} comes from another file"
                scope[alias.asname or alias.name] = Unknown(reason)
            elif alias.name == "*":
                for name in values.STAR_EXPORTS.get(module, ()):
                    scope[name] = values.symbol(f"{module}.{name}")
            else:
                self._lazy_annotations |= (module, alias.name) == ("__future__", "annotations")
                scope[alias.asname or alias.name] = values.symbol(f"{module}.{alias.name}")

    def _assign(self, target: ast.expr, value: object, scope: Scope) -> None:
        match target, value:
            case ast.Name(name), _ if name not in self._reassigned:
                scope[name] = value
            case ast.Tuple(parts), list(members) if len(parts) == len(members):
                for part, member in zip(parts, members, strict=True):
                    self._assign(part, member, scope)
            case ast.Subscript(owner), _:
                forget_contents(self.evaluator.value(owner, scope))
            case _:
                scope.update(dict.fromkeys(bound_names(target), Unknown()))

    def _function(self, node: _Definition, scope: Scope) -> None:
        evaluate, arguments = self.evaluator.value, node.args
        decorators = [(d, evaluate(d, scope)) for d in node.decorator_list]
        defaults = filter(None, [*arguments.defaults, *arguments.kw_defaults])
        known = {default: evaluate(default, scope) for default in defaults}
        parameters = (*arguments.args, *arguments.kwonlyargs)
        for annotation in filter(None, [node.returns, *(p.annotation for p in parameters)]):
            lazy = self._lazy_annotations
            known[annotation] = ast.unparse(annotation) if lazy else evaluate(annotation, scope)
        function: object = Function(node, known)
        for place, decorator in reversed(decorators):
            self.evaluator.apply(decorator, [Given(function, place)], {}, place)
            function = Unknown("another decorator may replace the function")
        scope[node.name] = function
        self._bodies.append((node, scope if self._in_function else None))

    def _either(self, branches: list[list[ast.stmt]], scope: Scope, is_try: bool = False) -> None:
        """Afterwards a name is known if the branches that leave it bound agree on it."""
        was_certain, self.is_certain = self.is_certain, False
        outcomes = [scope.new_child() for _ in branches]
        outer = self.globals
        for branch, outcome in zip(branches, outcomes, strict=True):
            self.globals = outcome if scope is outer else outer
            self._block(branch, outcome)
        self.is_certain, self.globals = was_certain, outer
        for name in {name for outcome in outcomes for name in outcome.maps[0]}:
            first, *others = (outcome[name] for outcome in outcomes if name in outcome)
            # A fallback for another release of torch does not change what this one does.
            decorator = next((v for v in (first, *others) if v in values.DECORATORS), None)
            is_import = is_try and isinstance(first, values.Symbol | values.Generic)
            agree = all(type(other) is type(first) and other == first for other in others)
            if agree or is_import:
                scope[name] = decorator or first
            else:
                scope[name] = decorator or Unknown(f"{quoted(name)} depends on a condition")

    def _other(self, node: ast.stmt, scope: Scope) -> None:
        """Loops and the rest: whatever they assign is unknown, inside them and after them."""
        unknown = {
            name: Unknown(f"{quoted(name)} changes while the file runs")
            for name in bound_names(node)
        }
        scope.update(unknown)
        was_certain, self.is_certain = self.is_certain, False
        self._parts(node, scope)
        self.is_certain = was_certain
        scope.update(unknown)

    def _parts(self, node: ast.AST, scope: Scope) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.stmt):
                self._statement(child, scope)
            elif isinstance(child, ast.expr):
                self.evaluator.value(child, scope)
            else:
                self._parts(child, scope)
