"""The gate: every reason why some models would fail on a device, or break a team's rules."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from selbuild.analyse.findings import Finding, Findings
from selbuild.analyse.policy import Budget, PolicyFile, check_policy, read_policy
from selbuild.catalog.overloads import unknown_names, written_names
from selbuild.diagnostics import Diagnostic, Location, Severity, all_problems, warning
from selbuild.formats.text import StrPath, as_paths
from selbuild.inputs.builds import BuildInput, BuildLike, built_for, read_builds, sources_of
from selbuild.inputs.context import Options, make_context
from selbuild.inputs.selection import as_selection
from selbuild.model.build import Build, Target
from selbuild.model.judgement import Gap, Problem, Unjudged
from selbuild.model.operator import namespace_of
from selbuild.model.selection import Selection, Source, model_names
from selbuild.model.selector import Selector
from selbuild.runtime import TARGETS, Context, Evidence, runtime_named

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class BuildVerdict:
    # As the user named it, or its folder.
    name: str
    # The models that it would not run.
    failed: tuple[str, ...]
    # The kernel libraries and backends that it is taken to link.
    links: tuple[str, ...] = ()


@dataclass(frozen=True)
class CheckReport:
    models: tuple[str, ...]
    target: Target
    # The names of `builds`, as one text.
    against: str | None
    libraries: tuple[str, ...]
    policy: str | None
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


def check(
    selection: Selection | Selector,
    *,
    against: BuildLike | Iterable[BuildLike] | None = None,
    policy: StrPath | Iterable[StrPath] | None = None,
    exclude: StrPath | Iterable[StrPath] = (),
    **options: Unpack[Options],
) -> CheckReport:
    """The report behind `selbuild check`; the keywords are its options.

    `exclude` is for the folders of models in `against`.
    Raises SelbuildError if one of the files cannot be read.
    """
    selection = as_selection(selection)
    sources = selection.sources
    shipped: list[BuildInput] = []
    policies: list[PolicyFile] = []
    with all_problems() as step:
        with step():
            given = () if against is None else against
            shipped = read_builds(given, options.get("target"), as_paths(exclude))
        for path in as_paths(() if policy is None else policy):
            with step():
                policies.append(read_policy(path))
        with step():
            context = make_context([*sources, *sources_of(shipped)], built_for(shipped), **options)

    findings = Findings()
    in_libraries = (
        context.runtime.judge_libraries(sources, context) if context.catalog.libraries else None
    )
    names_only = not (shipped or policies) and in_libraries is None
    diagnostics = list(_check_names(selection, context, findings, names_only))
    if not names_only:
        diagnostics += _check_overloads(selection, context, findings)
    own = [source for source in sources if not _foreign_model(source, context)]
    builds = [entry.build(context) for entry in shipped]
    selections = [build for build, _ in builds if not build.is_binary]
    for entry, (build, warnings) in zip(shipped, builds, strict=True):
        diagnostics += (*warnings, *_doubts(entry, own, context))
        findings.extend(filter(None, (_foreign_model(s, context) for s in sources)), entry.name)
        findings.extend(build.beside(selections).judge(own, context), entry.name)
        findings.extend(Unjudged("what else lies among the builds:", path) for path in entry.beside)
    if in_libraries is not None:
        findings.extend(in_libraries)
        if not shipped:
            backends = selection.selector.delegates - context.links
            findings.extend(Unjudged("whether the app links", name) for name in backends)
    budgets: list[Budget] = []
    if policies:
        build = context.plan(selection).build
        for rules in policies:
            budgets += check_policy(rules, build, sources, context, findings, diagnostics)
    if by_bytes := [rules for rules in policies if rules.policy.budgets.need_a_binary]:
        from selbuild.analyse.size_report import check_binaries

        binaries = [entry.binary for entry in shipped if entry.binary]
        budgets += check_binaries(binaries, by_bytes, selection, context, findings, diagnostics)
    return CheckReport(
        models=model_names(sources),
        target=context.runtime.name,
        against=", ".join(entry.name for entry in shipped) or None,
        libraries=() if in_libraries is None else context.catalog.libraries,
        policy=", ".join(rules.document.path for rules in policies) or None,
        budgets=tuple(budgets),
        findings=findings.result(),
        diagnostics=tuple(dict.fromkeys(diagnostics)),
        builds=tuple(
            BuildVerdict(entry.name, findings.failed_on(entry.name), _links(build, context))
            for entry, (build, _) in zip(shipped, builds, strict=True)
        ),
        unjudged=findings.unjudged(),
    )


def _links(build: Build, context: Context) -> tuple[str, ...]:
    own = [name for names in build.links.values() for name in sorted(names)]
    declared = sorted(context.links) if build.links and not build.is_binary else ()
    return tuple(dict.fromkeys([*own, *declared]))


def _check_names(
    selection: Selection, context: Context, findings: Findings, names_only: bool
) -> Iterator[Diagnostic]:
    # Beside a build or a library, which do know, the catalog may simply be of another release.
    severity: Severity = "error" if names_only else "warning"
    catalog = context.catalog
    unknown, others = unknown_names(selection, catalog)
    for found in unknown:
        message = f"{found.name} is not in the catalog"
        findings.add(
            Problem(severity, "unknown-operator", found.name, message, found.help), found.source
        )
    yield from others
    if not names_only:
        return
    findings.extend([Unjudged("whether the models run on a build, since none was given")])
    typed = {name for source in selection.sources for name in written_names(source)}
    spaces = {namespace_of(name) for name in typed if not catalog.is_authoritative(name)}
    findings.extend(Unjudged("the names in", f"{space}::") for space in spaces)
    if "aten" in spaces:
        message = "there is no catalog of ATen, so names in aten:: were not checked"
        yield warning("no-catalog", message, help="pass native_functions.yaml with --aten")


def _check_overloads(
    selection: Selection, context: Context, findings: Findings
) -> list[Diagnostic]:
    selector, naming = selection.selector, context.runtime.naming
    findings.extend(
        Unjudged(f"the {naming.variants} of", name)
        for name, entry in selector.operators.items()
        if not naming.stands_for(entry, bool(selector.calls(name)), context.catalog).is_complete
    )
    return context.exact(selector)[1]


def _foreign_model(source: Source, context: Context) -> Gap | None:
    """A model in the other runtime's format never loads, whatever its operators are."""
    if source.may_be_typed or source.shape == context.runtime.model_shape:
        return None
    for other in map(runtime_named, TARGETS):
        if source.shape == other.model_shape:
            message = (
                f"this is a model for {other.title}, and the build is for {context.runtime.title}"
            )
            fix = f"check it against your {other.title} build"
            return Gap(Problem("error", "other-runtime", other.title, message, fix), source)
    return None


def _doubts(build: BuildInput, sources: Sequence[Source], context: Context) -> Iterator[Diagnostic]:
    runtime = context.runtime
    typed = [source for source in sources if source.shape != runtime.model_shape]
    others = (runtime_named(name) for name in TARGETS if name != runtime.name and typed)
    if any(other.evidence(typed, context.catalog) == Evidence.CERTAIN for other in others):
        message = f"this build is for {runtime.title}, unlike some of the inputs"
        yield warning(
            "other-runtime", message, Location(build.name), "check --against and --target"
        )
