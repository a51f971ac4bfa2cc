"""The questions about builds: `check`, `diff`, `diagnose` and `ops`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from selbuild.api.context import Options, make_context
from selbuild.diagnostics import Diagnostic, all_problems
from selbuild.formats.text import StrPath, as_paths
from selbuild.inputs.builds import BuildInput, BuildLike, read_build, read_builds
from selbuild.inputs.folders import Exclude
from selbuild.inputs.selection import as_selection
from selbuild.model.build import Held
from selbuild.model.selection import Selection, Source
from selbuild.model.selector import Selector
from selbuild.runtime import Context

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from selbuild.analyse.check import CheckReport
    from selbuild.analyse.diagnose import Diagnosis
    from selbuild.analyse.diff import DiffReport
    from selbuild.analyse.supported import SupportedOperators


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
    from selbuild.analyse import check
    from selbuild.analyse.policy import read_policy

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
    report = check.check(selection, builds, policies, context, embedded, measured)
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
    from selbuild.analyse import diff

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
    report = diff.diff(old_build, new_build, names, before.selection.sources, context)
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
    from selbuild.analyse import diagnose
    from selbuild.formats.log import read_log

    sources = as_selection(models).sources if models is not None else ()
    given = []
    with all_problems() as step:
        with step():
            read = read_log(log)
        with step():
            given = read_builds(against, options.get("target"), exclude)
        with step():
            context = _context(sources, given, options)
    logged = diagnose.failures_in(read)
    if not (options.get("target") or any(entry.stored for entry in given)):
        context = diagnose.for_logged_runtime(context, [*sources, *_sources(given)], logged)
    return diagnose.diagnose(read, logged, _held(given, context)[0], sources, context)


def supported_by(build: BuildLike, **options: Unpack[Options]) -> SupportedOperators:
    """As `supported_operators`, for a build that exists."""
    from selbuild.analyse import supported

    given = read_build(build, options.get("target"))
    context = _context((), [given], options)
    return supported.supported_by(given.build(context)[0], context)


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
