"""Runs a kernel's C++ on symbols in place of tensors, to learn when it cannot succeed.

What it does not understand is unknown, and nothing is refused for an unknown.
"""

import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from selbuild.executorch.release.calls import Term
from selbuild.executorch.release.proof import terms
from selbuild.executorch.release.proof.syntax import Group, Tokens, flattened, split
from selbuild.executorch.release.proof.terms import all_of, among, choice, operation, weakened

Scope = ChainMap[str, Term]
# An expression's value. It adds to the list what must hold for the kernel to survive it.
Evaluate = Callable[[Tokens, Scope, list[Term]], Term]


class Outcome(NamedTuple):
    survives: Term = True
    value: Term = None


# From what happens at `next`, `break` and `continue`, to what happens from a statement on.
Step = Callable[[Mapping[str, Outcome]], Outcome]

# What the items of a list are, by its symbol.
ITEMS = {"list": "member", "argument": "integer"}
_JUMPS = ("return", "break", "continue", "goto")
_CHANGES = re.compile(r"[-+*/%&|^]?=|\+\+|--")
# A loop over the inputs sets it.
_KNOWN_FLAGS = {"all_1d_empty": terms.EMPTY}


def outcome_of(body: Tokens, scope: Scope, evaluate: Evaluate) -> Outcome:
    return _Run(evaluate).block(body, scope)({"next": Outcome()})


def forget_changed(tokens: Tokens, scope: Scope) -> None:
    words = ["", *flattened(tokens), ""]
    for before, word, after in zip(words, words[1:], words[2:], strict=False):
        is_changed = word in scope and (_CHANGES.fullmatch(after) or before in ("&", "++", "--"))
        if is_changed and operation(scope[word]) != "argument":
            _assign(scope, word, _KNOWN_FLAGS.get(word))


def _assign(scope: Scope, name: str, value: Term) -> None:
    next((names for names in scope.maps if name in names), scope)[name] = value


def _statements(tokens: Tokens) -> Iterator[Tokens]:
    start = 0
    while start < len(tokens):
        end = _end(tokens, start)
        yield tokens[start:end]
        start = end


def _end(tokens: Tokens, start: int) -> int:
    match tokens[start : start + 2]:
        case [Group("{"), *_]:
            return start + 1
        case ["if", word]:
            end = _end(tokens, start + 2 + (word == "constexpr"))
            return _end(tokens, end + 1) if list(tokens[end : end + 1]) == ["else"] else end
        case ["for" | "while" | "switch", _]:
            return _end(tokens, start + 2)
        case ["do", _]:
            return start + 4
    last = ":" if list(tokens[start : start + 1]) in (["case"], ["default"]) else ";"
    return next((i + 1 for i in range(start, len(tokens)) if tokens[i] == last), len(tokens))


def _either(condition: Term, first: Outcome, second: Outcome) -> Outcome:
    if first.value is False:  # A check passes only where the rest of it does not abort.
        second = Outcome(second.survives, all_of(second.value, second.survives))
    return Outcome(*(choice(condition, a, b) for a, b in zip(first, second, strict=True)))


def _after(needs: list[Term], step: Step) -> Step:
    return lambda to: Outcome(all_of(*needs, (outcome := step(to)).survives), outcome.value)


def _through_loop(index: int | None, early: Term, each: Term, rest: Term) -> Term:
    """Only a loop over the tensor list at `index` is known to run its body."""
    return (
        None if weakened(early) else all_of(None if index is None else ("each", index, each), rest)
    )


def _go_on(to: Mapping[str, Outcome]) -> Outcome:
    return to["next"]


class _Run:
    def __init__(self, evaluate: Evaluate) -> None:
        self.evaluate = evaluate

    def block(self, tokens: Tokens, scope: Scope) -> Step:
        inner = scope.new_child()
        steps = [self._statement(statement, inner) for statement in _statements(tokens)]

        def run(to: Mapping[str, Outcome]) -> Outcome:
            outcome = to["next"]
            for step in reversed(steps):
                outcome = step({**to, "next": outcome})
            return outcome

        return run

    def _statement(self, tokens: Tokens, scope: Scope) -> Step:
        needs: list[Term] = []
        match tokens[:-1] if tokens[-1] == ";" else tokens:
            case [Group("{", body)]:
                return self.block(body, scope)
            case ["if", "constexpr", Group("(", test), *_] | ["if", Group("(", test), *_]:
                start = 2 + (tokens[1] == "constexpr")
                end = _end(tokens, start)
                condition = self.evaluate(test, scope, needs)
                forget_changed(test, scope)
                step = self._if(condition, tokens[start:end], tokens[end + 1 :], scope)
                return _after(needs, step)
            case ["switch", Group("(", test), Group("{", body)]:
                return _after(needs, self._switch(self.evaluate(test, scope, needs), body, scope))
            case ["do", Group("{", body), "while", Group("(", test)]:
                forget_changed([] if test in (["0"], ["false"]) else body, scope)
                step = self.block(body, scope)
                return lambda to: step({**to, "break": to["next"], "continue": to["next"]})
            case ["for" | "while", Group("(", head), *_]:
                return self._loop(head, tokens[2:], scope)
            case ["return", *expression]:
                value = self.evaluate(expression, scope, needs)
                return lambda _: Outcome(all_of(*needs), value)
            case [str(jump), *_] if jump in _JUMPS or jump == "try":
                return lambda to: to.get(jump, Outcome(None))
            case expression:
                self._simple(expression, scope, needs)
                return _after(needs, _go_on)

    def _simple(self, tokens: Tokens, scope: Scope, needs: list[Term]) -> None:
        target, *values = split(tokens, "=") or [tokens]
        value, *_ = (self.evaluate(part, scope, needs) for part in values or [tokens])
        forget_changed(tokens, scope)
        match target:
            case [str(name)] if len(values) == 1 and name in scope:
                _assign(scope, name, value)
            case [str(first), *kind, str(name)] if first[-1].isalnum() and not _is_member(kind):
                # A call may change a plain variable that it is handed.
                is_fixed = "const" in target or "constexpr" in target or not isinstance(value, int)
                scope[name] = value if is_fixed and len(values) == 1 else None

    def _if(self, condition: Term, first: Tokens, second: Tokens, scope: Scope) -> Step:
        if isinstance(condition, int):
            return self.block(first if condition else second, scope)
        other = ChainMap(*map(dict, scope.maps))
        yes, no = self.block(first, scope), self.block(second, other)
        for ours, theirs in zip(scope.maps, other.maps, strict=True):
            ours.update({name: choice(condition, ours[name], theirs[name]) for name in theirs})
        if any(word in _JUMPS for word in _outside_lambdas([*first, *second])):
            return lambda to: _either(condition, yes(to), no(to))
        done = {"next": Outcome()}
        return _after([choice(condition, yes(done).survives, no(done).survives)], _go_on)

    def _switch(self, subject: Term, body: Tokens, scope: Scope) -> Step:
        forget_changed(body, scope)
        statements = list(_statements(body))
        cases: list[tuple[Term, Step]] = []
        default: Step = _go_on
        for index, (word, *label) in enumerate(statements):
            if word in ("case", "default"):
                rest = statements[index + 1 :]
                end = next((i for i, s in enumerate(rest) if s[0] in _JUMPS), len(rest))
                step = self.block([token for s in rest[: end + 1] for token in s], scope)
                forget_changed(body, scope)
                if word == "default":
                    default = step
                else:
                    value = self.evaluate(label[:-1], scope, [])
                    cases.append((None if value is None else among(subject, [value]), step))
            elif word == "if" and "case" in flattened(label):  # Cases that `#if` chooses.
                return lambda _: Outcome(None)

        def run(to: Mapping[str, Outcome]) -> Outcome:
            to = {**to, "break": to["next"]}
            outcome = default(to)
            for condition, step in cases:
                outcome = _either(condition, step(to), outcome)
            return outcome

        return run

    def _loop(self, head: Tokens, body: Tokens, scope: Scope) -> Step:
        forget_changed([*head, *body], scope)
        inner = scope.new_child()
        index = None if "break" in flattened(body) else self._bind_member(head, inner)
        step = self.block(body, inner)
        forget_changed(body, scope)

        def passing(outcome: Outcome, to: Mapping[str, Outcome]) -> Outcome:
            return step({**to, "next": outcome, "break": outcome, "continue": outcome})

        def run(to: Mapping[str, Outcome]) -> Outcome:
            # What can succeed though the code after the loop fails has left the loop early.
            early, each = passing(Outcome(False, False), to), passing(Outcome(True, True), to)
            return Outcome(*map(partial(_through_loop, index), early, each, to["next"]))

        return run

    def _bind_member(self, head: Tokens, scope: Scope) -> Term:
        """The tensor list that the loop goes all the way through, if there is one."""
        match head:
            case [*_, str(name), ":", "c10::irange", Group("(", bound)]:
                whole = self.evaluate(bound, scope, [])
            case [*_, str(name), "=", "0", ";", _, "<", _, ".", "size", _, ";", _, _]:
                whole = self.evaluate(head[-7:-3], scope, [])
            case [*_, str(name), ":", str(items)] if operation(scope.get(items)) in ITEMS:
                scope[name] = (ITEMS[scope[items][0]], scope[items][1])
                return scope[items][1]
            case _:
                scope.update(dict.fromkeys(w for w in flattened(split(head, "=")[0]) if w in scope))
                return None
        scope[name] = ("position", whole[1]) if operation(whole) in ("length", "count") else None
        return scope[name] and whole[1]


def _outside_lambdas(tokens: Tokens) -> Iterator[str]:
    for token in tokens:
        if isinstance(token, str):
            yield token
        elif token.bracket == "{":
            yield from _outside_lambdas(token.items)


def _is_member(tokens: Tokens) -> bool:
    return "." in tokens or "->" in tokens
