"""The gate: every reason why some models would fail on a device, or break a team's rules."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from selbuild.analyse.findings import Budget, Findings, Result
from selbuild.analyse.policy import PolicyFile, check_policy
from selbuild.catalog.overloads import unknown_names, written_names
from selbuild.diagnostics import Diagnostic, Location, failure, warning
from selbuild.model.build import Build, Held, Target
from selbuild.model.finding import Finding, Unjudged
from selbuild.model.operator import namespace_of
from selbuild.model.selection import Selection, Source, model_names
from selbuild.model.union import merge_sources
from selbuild.runtime import TARGETS, Context, Evidence, runtime_named


@dataclass(frozen=True)
class BuildVerdict:
    # As the user named it, or its folder.
    name: str
    # The models that it would not run.
    failed: tuple[str, ...]
    # The kernel libraries and backends that it is taken to link.
    links: tuple[str, ...] = ()
    # The models of which something is not judged.
    doubted: tuple[str, ...] = ()
    # Those that another build embeds, and that are not asked of this one.
    elsewhere: tuple[str, ...] = ()


@dataclass(frozen=True)
class CheckReport:
    models: tuple[str, ...]
    target: Target
    libraries: tuple[str, ...]
    policies: tuple[str, ...]
    budgets: tuple[Budget, ...]
    findings: tuple[Finding, ...]
    # Remarks on the check itself.
    diagnostics: tuple[Diagnostic, ...]
    builds: tuple[BuildVerdict, ...] = ()
    # What `passed` does not cover.
    unjudged: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return not any(finding.severity == "error" for finding in self.findings)


def check_models(
    selection: Selection,
    builds: Mapping[str, Held],
    policies: Sequence[PolicyFile],
    context: Context,
    embedded: Mapping[str, tuple[Sequence[Source], Sequence[str]]],
    on_binaries: Callable[[PolicyFile], Iterable[Result]] | None,
) -> CheckReport:
    """`embedded` has the models that each build holds in itself, and those that cannot be read.

    `on_binaries` holds the binaries among the builds to a policy, if there are any.
    """
    sources = selection.sources
    findings = Findings()
    # Where builds are given, they say which backends are linked.
    linked = (
        replace(context, links=context.links | selection.selector.delegates) if builds else context
    )
    in_libraries = (
        context.runtime.judge_libraries(sources, linked) if context.catalog.libraries else None
    )
    names_only = not (builds or policies) and in_libraries is None
    findings.extend(_check_names(selection, context, names_only))
    own = [source for source in sources if not _foreign_model(source, context)]
    selections = [held for held in builds.values() if isinstance(held, Build)]
    everything, judged = list(sources), {}
    for name, held in builds.items():
        findings.extend(_doubts(name, own, context))
        findings.extend(filter(None, (_foreign_model(s, context) for s in sources)), name)
        found, unread = embedded.get(name, ((), ()))
        inside = [model for model in found if all(model.selector != s.selector for s in own)]
        everything += inside
        judged[name] = model_names([*sources, *inside])
        findings.extend(Unjudged("the unreadable model", model) for model in unread)
        findings.extend(context.runtime.judge(held, [*own, *inside], context, selections), name)
    if builds and not everything:
        hint = "name your models, or list them under 'inputs' in the project file"
        raise failure("usage", "no INPUT was given, and no build embeds one", help=hint)
    findings.extend(in_libraries or ())
    if policies:
        build = context.plan(Selection(merge_sources(everything), tuple(everything))).build
    for rules in policies:
        findings.extend(check_policy(rules, build, everything, context))
        if on_binaries and rules.policy.looks_at_binaries:
            findings.extend(on_binaries(rules))
        elif rules.policy.needs_a_binary:
            what = "byte budgets and denied symbols, since no binary was given"
            findings.extend([Unjudged(what)])
    models = model_names(everything)
    return CheckReport(
        models=models,
        target=context.runtime.name,
        libraries=() if in_libraries is None else context.catalog.libraries,
        policies=tuple(rules.document.path for rules in policies),
        budgets=tuple(findings.budgets.values()),
        findings=findings.result(),
        diagnostics=tuple(findings.diagnostics),
        builds=tuple(
            BuildVerdict(
                name,
                tuple(sorted(findings.failed[name])),
                _links(held, context),
                findings.doubted_on(name, judged[name]),
                tuple(model for model in models if model not in judged[name]),
            )
            for name, held in builds.items()
        ),
        unjudged=findings.unjudged(),
    )


def _links(build: Held, context: Context) -> tuple[str, ...]:
    own = [name for names in build.links.values() for name in sorted(names)]
    declared = sorted(context.links) if build.links and not build.is_binary else ()
    return tuple(dict.fromkeys([*own, *declared]))


def _check_names(selection: Selection, context: Context, names_only: bool) -> Iterator[Result]:
    catalog, selector, naming = context.catalog, selection.selector, context.runtime.naming
    unknown, others = unknown_names(selection, catalog)
    # Beside a build or a library, which do know, the catalog may simply be of another release.
    yield from (replace(found, severity="error" if names_only else "warning") for found in unknown)
    yield from others
    if not names_only:
        for name, entry in selector.operators.items():
            if not naming.stands_for(entry, bool(selector.calls(name)), catalog).is_complete:
                yield Unjudged(f"the {naming.variants} of", name)
        yield from context.exact(selector)[1]
        return
    yield Unjudged("whether the models run on a build, since none was given")
    typed = {name for source in selection.sources for name in written_names(source)}
    spaces = {namespace_of(name) for name in typed if not catalog.is_authoritative(name)}
    yield from (Unjudged("the names in", f"{space}::") for space in spaces)
    if "aten" in spaces:
        message = "there is no catalog of ATen, so names in aten:: were not checked"
        yield warning("no-catalog", message, help="pass native_functions.yaml with --aten")


def _foreign_model(source: Source, context: Context) -> Finding | None:
    """A model in the other runtime's format never loads, whatever its operators are."""
    for other in map(runtime_named, TARGETS):
        if other is not context.runtime and source.shape == other.model_shape:
            message = (
                f"this is a model for {other.title}, and the build is for {context.runtime.title}"
            )
            fix = f"check it against your {other.title} build"
            return Finding("other-runtime", other.title, message, fix, source)
    return None


def _doubts(build: str, sources: Sequence[Source], context: Context) -> Iterator[Diagnostic]:
    runtime = context.runtime
    typed = [source for source in sources if source.shape != runtime.model_shape]
    others = (runtime_named(name) for name in TARGETS if name != runtime.name and typed)
    if any(other.evidence(typed, context.catalog) == Evidence.CERTAIN for other in others):
        message = f"this build is for {runtime.title}, unlike some of the inputs"
        yield warning("other-runtime", message, Location(build), "check --against and --target")
