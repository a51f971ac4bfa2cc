"""Holds some models to a policy. It judges what their build would keep, promoted dtypes too."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import translate
from functools import cache

from selbuild.analyse.findings import Findings
from selbuild.catalog.overloads import near_name_help
from selbuild.diagnostics import Diagnostic, Location, counted, listed, note, warning
from selbuild.formats.document import Document, read_document
from selbuild.formats.text import StrPath
from selbuild.model.build import Build
from selbuild.model.dtype import DType, dtype_names
from selbuild.model.finding import Finding, Unjudged
from selbuild.model.names import is_operator_name
from selbuild.model.operator import Operator, base_name, namespace_of
from selbuild.model.policy import Policy
from selbuild.model.selection import Source
from selbuild.model.selector import UNLISTED_NODES
from selbuild.runtime import Context

_RESTRICT = "pass each model's .pte file or traced selector instead"
_OTHER_DTYPES = "export the model in other dtypes, or change the policy"
# Each search goes through the whole catalog.
_MOST_NEAR_NAME_SEARCHES = 20


@dataclass(frozen=True)
class Budget:
    # Its key in the policy.
    name: str
    limit: int
    # None where an input leaves the number open.
    used: int | None


@dataclass(frozen=True)
class PolicyFile:
    policy: Policy
    document: Document


def read_policy(path: StrPath) -> PolicyFile:
    document = read_document(path)
    return PolicyFile(document.validated(Policy, document.data), document)


def check_policy(
    rules: PolicyFile,
    build: Build,
    sources: Sequence[Source],
    context: Context,
    findings: Findings,
    diagnostics: list[Diagnostic],
) -> list[Budget]:
    """Adds to `findings` each rule that `build`, made for `sources`, breaks."""
    policy, judge = rules.policy, _Judge(build, sources, context, findings)
    if policy.deny.operators:
        unused = judge.deny_operators(policy.deny.operators)
        diagnostics += _idle_rules(unused, rules, context, findings)
    if policy.deny.dtypes:
        judge.deny_dtypes({DType[name] for name in policy.deny.dtypes})
    return [
        judge.budget(name, limit, rules.document.locate(("budgets", name), key=True))
        for name, limit in policy.budgets.model_dump(
            include={"operators", "kernel_variants"}
        ).items()
        if limit is not None
    ]


def _idle_rules(
    patterns: set[str], rules: PolicyFile, context: Context, findings: Findings
) -> Iterator[Diagnostic]:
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
        findings.extend([Unjudged("the policy's rule for", pattern)])
        message = f"'{pattern}' denies nothing: {problem}"
        yield warning("idle-rule", message, rules.document.locate(at), hint)


@dataclass(frozen=True)
class _Judge:
    build: Build
    sources: Sequence[Source]
    context: Context
    findings: Findings

    def deny_operators(self, patterns: tuple[str, ...]) -> set[str]:
        """Returns the patterns that matched nothing."""
        rules = {pattern: re.compile(translate(pattern)) for pattern in patterns}
        naming, catalog = self.context.runtime.naming, self.context.catalog
        unused = set(patterns)

        def breach(
            pattern: str, name: str, is_family: bool, names: tuple[str, ...]
        ) -> Finding | None:
            rule, by = rules[pattern], "" if pattern == name else f" by '{pattern}'"
            if (
                rule.match(name)
                or rule.match(base_name(name))
                or naming.is_written_as(name, pattern, catalog)
            ):
                fix = "export the model without it, or change the policy"
                return Finding("denied-operator", name, f"{name} is denied{by}", fix)
            brought = [other for other in names if rule.match(other)]
            # The catalog may not know all of a family's overloads.
            if brought or (is_family and rule.match(f"{name}.{pattern.partition('.')[2]}")):
                message = f"{name} brings in {listed(brought) or 'overloads'}, denied{by}"
                hint = "name the overloads that the model calls, or change the policy"
                return Finding("denied-operator", name, message, hint)
            return None

        @cache
        def denied(name: str, is_family: bool, names: tuple[str, ...]) -> Finding | None:
            found = {p: problem for p in rules if (problem := breach(p, name, is_family, names))}
            unused.difference_update(found)
            return next(iter(found.values()), None)

        for source in self.sources:
            if source.selector.include_all_operators:
                flag, hint = "include_all_operators", "list the operators that this model calls"
                message = f"{flag} brings in the denied operators"
                self.findings.add(Finding("denied-operator", flag, message, hint, source))
            for entry, names in self.context.operators(source):
                if problem := denied(entry.name, entry.is_family, names):
                    self.findings.add(replace(problem, source=source))
        return unused

    def deny_dtypes(self, denied: set[DType]) -> None:
        for source in self.sources:
            self._deny_delegated(denied, source)
            for need in self.context.needs(self.build, source):
                if need.opening:
                    who = f"{need.mention} keeps" if need.kernel else "these inputs keep"
                    message = f"{who} every dtype, and so {listed(dtype_names(denied))}"
                    fix = need.opening.fix
                    self.findings.add(Finding("denied-dtype", need.mention, message, fix, source))
                    if need.kernel is None:
                        break
                    continue
                for dtype in denied.intersection(need.dtypes):
                    name = need.kernel or need.mention
                    message = (
                        f"{name} needs {dtype.name}{need.dtypes[dtype].remark}, which is denied"
                    )
                    self.findings.add(
                        Finding("denied-dtype", name, message, _OTHER_DTYPES, source, need.mention)
                    )

    def _deny_delegated(self, denied: set[DType], source: Source) -> None:
        for name in dtype_names(denied):
            for backend, node in self.context.runtime.nodes_named(name, source, self.context):
                message = f"{node} runs in {backend} with {name}, which is denied"
                self.findings.add(Finding("denied-dtype", node, message, _OTHER_DTYPES, source))
        selector = source.selector
        unread = (name for name in selector.delegates if UNLISTED_NODES in selector.nodes(name))
        self.findings.extend(Unjudged("the policy's dtypes inside", name) for name in unread)

    def budget(self, name: str, limit: int, place: Location) -> Budget:
        noun = name.replace("_", " ").removesuffix("s")
        users: defaultdict[Hashable, set[str]] = defaultdict(set)
        is_bounded = True
        for source in self.sources:
            for mention, item in self._counted(name, source):
                if item is None:
                    is_bounded = False
                    message = f"these inputs keep every {noun}, and the budget is {limit:,}"
                    self.findings.add(Finding("over-budget", name, message, _RESTRICT, source))
                else:
                    users[item].update(source.models_of(mention))
        if len(users) > limit:
            alone = Counter(min(models) for models in users.values() if len(models) == 1)
            ranked = sorted(alone, key=lambda model: (-alone[model], model))
            message = (
                f"{counted(len(users), noun)}, {len(users) - limit:,} over the budget of {limit:,}"
            )
            fix = "raise the budget, or slim the models"
            if ranked:
                fix += f"; alone, {listed(f'{model} adds {alone[model]:,}' for model in ranked)}"
            models = tuple(ranked or sorted(set().union(*users.values())))
            self.findings.add(
                Finding("over-budget", name, message, fix, models=models, locations=(place,))
            )
        return Budget(name, limit, len(users) if is_bounded else None)

    def _counted(self, budget: str, source: Source) -> Iterator[tuple[str, Hashable]]:
        """Each thing that `budget` counts, after the name that brings it in; None for all."""
        if budget == "operators":
            if source.selector.include_all_operators:
                yield "", None
            for entry, names in self.context.operators(source):
                yield from ((entry.name, name) for name in names)
            return
        for need in self.context.needs(self.build, source):
            if need.kernel is None:
                yield "", None
                continue
            # A trace's `add.out` is the variant that a program's `aten::add.out` has too.
            yield from (
                (need.mention, (need.kernel.removeprefix("aten::"), d)) for d in need.dtypes
            )
