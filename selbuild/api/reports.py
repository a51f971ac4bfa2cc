"""The functions behind the reports."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from typing_extensions import Unpack

from selbuild.analyse.check import CheckReport, check_models
from selbuild.analyse.diagnose import Diagnosis, explain_log, failures_in, for_logged_runtime
from selbuild.analyse.diff import DiffReport, compare
from selbuild.analyse.policy import read_policy
from selbuild.analyse.summary import Summary, summary_of
from selbuild.analyse.supported import SupportedOperators, all_supported
from selbuild.analyse.why import WhyReport, who_needs
from selbuild.api.context import Options, make_context
from selbuild.catalog.overloads import unknown_operators
from selbuild.diagnostics import Diagnostic, all_problems
from selbuild.formats.log import read_log
from selbuild.formats.text import StrPath, as_paths
from selbuild.inputs.builds import BuildInput, BuildLike, read_build, read_builds
from selbuild.inputs.paths import Exclude
from selbuild.inputs.selection import as_selection
from selbuild.model.build import Held
from selbuild.model.frozen import as_list
from selbuild.model.selection import Selection, Source
from selbuild.model.selector import Selector
from selbuild.model.training import TrainingReport
from selbuild.runtime import Context


def summarize(
    selection: Selection | Selector,
    *,
    match: Iterable[str] = (),
    models: Iterable[str] = (),
    **options: Unpack[Options],
) -> Summary:
    """The values behind `selbuild inspect`.

    `match` keeps the operators and kernels whose names fit one of its globs or contain one of its
    words, and `models` what the models of such names use. Raises SelbuildError if no model fits.
    """
    selection = as_selection(selection)
    context = make_context(selection.sources, **options)
    return summary_of(selection, context, tuple(as_list(match)), tuple(as_list(models)))


def why(operator: str, selection: Selection | Selector, **options: Unpack[Options]) -> WhyReport:
    """The report behind `selbuild why`. A name with no overload stands for all of them.

    `operator` may also be a dtype, a backend, a kernel library, a kind of delegated node or a part
    of a backend. Raises SelbuildError if it is no spelling of any.
    """
    selection = as_selection(selection)
    return who_needs(operator, selection, make_context(selection.sources, **options))


def supported_operators(selection: BuildLike, **options: Unpack[Options]) -> SupportedOperators:
    """What a model may call in the build that `emit` makes of `selection`, or in one that exists.

    `aten` and `kernels` give the signatures. Raises SelbuildError.
    """
    given = read_build(selection, options.get("target"))
    context = _context((), [given], options)
    build, warnings = given.build(context)
    unknown = () if given.stored else unknown_operators(given.selection, context.catalog)
    return replace(all_supported(build, context), diagnostics=(*unknown, *warnings))


def training_report(
    selection: Selection | Selector, derivatives: StrPath = "installed"
) -> TrainingReport:
    """The autograd wrappers, backward nodes and further operators that training needs.

    `derivatives` is a `derivatives.yaml`, or `installed` for an installed torchgen's. ExecuTorch
    inputs are left out. Raises SelbuildError if the file cannot be read.
    """
    from selbuild.pytorch.derivatives import read_derivatives
    from selbuild.pytorch.training import gradients

    return gradients(as_selection(selection).sources, read_derivatives(derivatives))


def check(
    selection: Selection | Selector,
    *,
    against: BuildLike | Iterable[BuildLike] | None = None,
    policy: StrPath | Iterable[StrPath] | None = None,
    exclude: Exclude = (),
    **options: Unpack[Options],
) -> CheckReport:
    """The report behind `selbuild check`; the keywords are its options.

    `exclude` is for the folders in `against`.
    Raises SelbuildError if one of the files cannot be read.
    """
    selection = as_selection(selection)
    given, policies = [], []
    with all_problems() as step:
        with step():
            given = read_builds(against or (), options.get("target"), exclude)
        for path in as_paths(policy or ()):
            with step():
                policies.append(read_policy(path))
        with step():
            context = _context(selection.sources, given, options)
    builds, warnings = _held(given, context)
    embedded, measured = {}, None
    if binaries := [entry.binary for entry in given if entry.binary]:
        from selbuild.api.size import policy_check
        from selbuild.executorch.binary.contents import ExecuTorchBinary

        embedded = {n: b.models() for n, b in builds.items() if isinstance(b, ExecuTorchBinary)}
        measured = policy_check(binaries, exclude, selection, context)
    report = check_models(selection, builds, policies, context, embedded, measured)
    return replace(report, diagnostics=(*report.diagnostics, *warnings))


def diff(
    old: BuildLike,
    new: BuildLike,
    *,
    exclude: Exclude = (),
    keep: Iterable[str] = (),
    **options: Unpack[Options],
) -> DiffReport:
    """The report behind `selbuild diff`. Each side is a build or any input.

    `keep` is for a side that is inputs.

    Raises SelbuildError if one of the files cannot be read.
    """
    sides: list[BuildInput] = []
    with all_problems() as step:
        for value in (old, new):
            with step():
                sides.append(read_build(value, options.get("target"), exclude, keep))
        with step():
            context = _context((), sides, options)
    before, after = sides
    # What planning the old models would warn of is past.
    old_build, (new_build, warnings) = before.build(context)[0], after.build(context)
    names = (before.name, after.name)
    report = compare(old_build, new_build, names, before.selection.sources, context)
    return replace(report, diagnostics=tuple(warnings))


def diagnose(
    log: StrPath,
    against: BuildLike | Iterable[BuildLike] = (),
    *,
    models: Selection | Selector | None = None,
    exclude: Exclude = (),
    **options: Unpack[Options],
) -> Diagnosis:
    """The report behind `selbuild diagnose`. `log` is a path, or `-` for standard input.

    With the `models` that may have failed, a bare error code becomes the gap that caused it.
    Raises SelbuildError if one of the files cannot be read.
    """
    sources = as_selection(models).sources if models is not None else ()
    given = []
    with all_problems() as step:
        with step():
            read = read_log(log)
        with step():
            given = read_builds(against, options.get("target"), exclude)
        with step():
            context = _context(sources, given, options)
    logged = failures_in(read)
    if not (options.get("target") or any(entry.stored for entry in given)):
        context = for_logged_runtime(context, [*sources, *_sources(given)], logged)
    return explain_log(read, logged, _held(given, context)[0], sources, context)


def _sources(given: Iterable[BuildInput]) -> list[Source]:
    return [source for entry in given for source in entry.selection.sources]


def _context(models: Sequence[Source], given: Sequence[BuildInput], options: Options) -> Context:
    built_for = {entry.stored.target for entry in given if entry.stored}
    return make_context([*models, *_sources(given)], built_for, **options)


def _held(
    given: Iterable[BuildInput], context: Context
) -> tuple[dict[str, Held], Iterable[Diagnostic]]:
    """Each build by its name, and the warnings from planning those that were given as inputs."""
    builds, warnings = {}, []
    for entry in given:
        builds[entry.name], found = entry.build(context)
        warnings += found
    return builds, dict.fromkeys(warnings)
