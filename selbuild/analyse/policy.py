"""Holds some models to a policy. It judges what their build would keep, promoted dtypes too."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import translate
from functools import cache

from selbuild.analyse.findings import Budget, Result
from selbuild.catalog.overloads import near_name_help
from selbuild.diagnostics import Location, counted, listed, note, warning
from selbuild.formats.document import Document, read_document
from selbuild.formats.text import StrPath
from selbuild.model.build import Build
from selbuild.model.dtype import DType, dtype_names
from selbuild.model.finding import Finding, Unjudged
from selbuild.model.operator import Operator, base_name, is_operator_name, namespace_of
from selbuild.model.selection import Source
from selbuild.model.selector import UNLISTED_NODES
from selbuild.model.settings import Policy
from selbuild.runtime import Context

_RESTRICT = "pass each model's .pte file or traced selector instead"
_OTHER_DTYPES = "export the model in other dtypes, or change the policy"
# Each search goes through the whole catalog.
_MOST_NEAR_NAME_SEARCHES = 20


@dataclass(frozen=True)
class PolicyFile:
    policy: Policy
    document: Document


def read_policy(path: StrPath) -> PolicyFile:
    document = read_document(path)
    return PolicyFile(document.validated(Policy, document.data), document)


def check_policy(
    rules: PolicyFile, build: Build, sources: Sequence[Source], context: Context
) -> Iterator[Result]:
    """Each rule that `build`, made for `sources`, breaks."""
    policy = rules.policy
    if policy.deny.operators:
        yield from _denied_operators(rules, sources, context)
    for source in sources if (denied := {DType[name] for name in policy.deny.dtypes}) else ():
        yield from _denied_dtypes(denied, build, source, context)
    for name in ("operators", "kernel_variants"):
        if (limit := getattr(policy.budgets, name)) is not None:
            counts = ((s, *pair) for s in sources for pair in _counted(name, build, s, context))
            place = rules.document.locate(("budgets", name), key=True)
            yield from _budget(name, limit, counts, place)


def _idle_rules(patterns: set[str], rules: PolicyFile, context: Context) -> Iterator[Result]:
    """Of the rules that no model breaks, names those that none could break."""
    catalog, naming = context.catalog, context.runtime.naming
    known = {*catalog.names, *map(base_name, catalog.names)} if patterns else set()
    for index, pattern in enumerate(rules.policy.deny.operators):
        if pattern not in patterns:
            continue
        at = ("deny", "operators", index)
        is_name = is_operator_name(pattern)
        entry = Operator(name=pattern) if is_name else None
        if entry and (catalog.exists(pattern) or (entry.is_family and catalog.overloads(pattern))):
            if not naming.stands_for(entry, False, catalog).is_void:
                continue
            problem = "export breaks it into other operators"
            hint = "deny those that it becomes; 'selbuild inspect' shows a model's operators"
        elif not is_name and any(map(re.compile(translate(pattern)).match, known)):
            continue
        elif not catalog.is_authoritative(pattern) and namespace_of(pattern) != "aten":
            message = f"no model uses '{pattern}', and the catalog cannot say whether it exists"
            yield note("idle-rule", message, rules.document.locate(at), "check its spelling")
            continue
        else:
            problem = "the catalog has no such operator"
            may_search = is_name and index < _MOST_NEAR_NAME_SEARCHES
            hint = near_name_help(pattern, catalog) if may_search else "check its spelling"
            if not catalog.is_authoritative(pattern):
                problem, hint = "there is no catalog to confirm it", "pass ATen's file with --aten"
        yield Unjudged("the policy's rule for", pattern)
        message = f"'{pattern}' denies nothing: {problem}"
        yield warning("idle-rule", message, rules.document.locate(at), hint)


def _denied_operators(
    rules: PolicyFile, sources: Sequence[Source], context: Context
) -> Iterator[Result]:
    globs = {pattern: re.compile(translate(pattern)) for pattern in rules.policy.deny.operators}
    naming, unused = context.runtime.naming, set(globs)

    def breach(pattern: str, name: str, is_family: bool, names: tuple[str, ...]) -> Finding | None:
        fits, by = globs[pattern].match, "" if pattern == name else f" by '{pattern}'"
        if (
            fits(name)
            or fits(base_name(name))
            or naming.is_written_as(name, pattern, context.catalog)
        ):
            fix = "export the model without it, or change the policy"
            return Finding("denied-operator", name, f"{name} is denied{by}", fix)
        brought = list(filter(fits, names))
        # The catalog may not know all of a family's overloads.
        if brought or (is_family and fits(f"{name}.{pattern.partition('.')[2]}")):
            message = f"{name} brings in {listed(brought) or 'overloads'}, denied{by}"
            hint = "name the overloads that the model calls, or change the policy"
            return Finding("denied-operator", name, message, hint)
        return None

    @cache
    def denied(name: str, is_family: bool, names: tuple[str, ...]) -> Finding | None:
        found = {p: problem for p in globs if (problem := breach(p, name, is_family, names))}
        unused.difference_update(found)
        return next(iter(found.values()), None)

    for source in sources:
        if source.selector.include_all_operators:
            flag, hint = "include_all_operators", "list the operators that this model calls"
            message = f"{flag} brings in the denied operators"
            yield Finding("denied-operator", flag, message, hint, source)
        for entry, names in context.operators(source):
            if problem := denied(entry.name, entry.is_family, names):
                yield replace(problem, source=source)
    yield from _idle_rules(unused, rules, context)


def _denied_dtypes(
    denied: set[DType], build: Build, source: Source, context: Context
) -> Iterator[Result]:
    for name in dtype_names(denied):
        for backend, node in context.runtime.nodes_named(name, source, context):
            message = f"{node} runs in {backend} with {name}, which is denied"
            yield Finding("denied-dtype", node, message, _OTHER_DTYPES, source)
    for backend in source.selector.delegates:
        if UNLISTED_NODES in source.selector.nodes(backend):
            yield Unjudged("the policy's dtypes inside", backend)
    for need in context.needs(build, source):
        if need.opening:
            who = f"{need.mention} keeps" if need.kernel else "these inputs keep"
            message = f"{who} every dtype, and so {listed(dtype_names(denied))}"
            yield Finding("denied-dtype", need.mention, message, need.opening.fix, source)
        if need.kernel is None:
            break
        for dtype in () if need.opening else denied.intersection(need.dtypes):
            remark = need.dtypes[dtype].remark
            message = f"{need.kernel} needs {dtype.name}{remark}, which is denied"
            yield Finding("denied-dtype", need.kernel, message, _OTHER_DTYPES, source, need.mention)


def _budget(
    name: str, limit: int, counts: Iterable[tuple[Source, str, Hashable]], place: Location
) -> Iterator[Result]:
    noun, is_bounded = name.replace("_", " ").removesuffix("s"), True
    users: defaultdict[Hashable, set[str]] = defaultdict(set)
    for source, mention, item in counts:
        if item is None:
            is_bounded = False
            message = f"these inputs keep every {noun}, and the budget is {limit:,}"
            yield Finding("over-budget", name, message, _RESTRICT, source)
        else:
            users[item].update(source.models_of(mention))
    if (excess := len(users) - limit) > 0:
        alone = Counter(min(models) for models in users.values() if len(models) == 1)
        ranked = sorted(alone, key=lambda model: (-alone[model], model))
        message = f"{counted(len(users), noun)}, {excess:,} over the budget of {limit:,}"
        fix = "raise the budget, or slim the models"
        if ranked:
            fix += f"; alone, {listed(f'{model} adds {alone[model]:,}' for model in ranked)}"
        models = tuple(ranked or sorted(set().union(*users.values())))
        yield Finding("over-budget", name, message, fix, models=models, locations=(place,))
    yield Budget(name, limit, len(users) if is_bounded else None)


def _counted(
    budget: str, build: Build, source: Source, context: Context
) -> Iterator[tuple[str, Hashable]]:
    """Each thing that `budget` counts, after the name that brings it in; None for all."""
    if budget == "operators":
        yield from [("", None)] if source.selector.include_all_operators else ()
        yield from ((entry.name, n) for entry, names in context.operators(source) for n in names)
        return
    for need in context.needs(build, source):
        if need.kernel is None:
            yield "", None
        else:  # A trace's `add.out` is the variant that a program's `aten::add.out` has too.
            yield from (
                (need.mention, (need.kernel.removeprefix("aten::"), d)) for d in need.dtypes
            )
