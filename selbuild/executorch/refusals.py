"""Which releases a runtime may be, and what those refuse although it was selected."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from selbuild.catalog.operators import Catalog
from selbuild.diagnostics import counted, listed
from selbuild.executorch.backends import selectable
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.kernels.libraries import kernels_of
from selbuild.executorch.release.calls import Kernel, refusal
from selbuild.executorch.release.facts import (
    FILES,
    KERNEL_LABELS,
    MARKS,
    Facts,
    Release,
    changed,
    changes,
    known_releases,
)
from selbuild.executorch.release.stock import LIBRARIES, OPTIMIZED, PORTABLE, is_stock_operator
from selbuild.model import features
from selbuild.model.call import Call
from selbuild.model.finding import Answer, Finding, Unjudged
from selbuild.model.operator import base_name, namespace_of
from selbuild.model.selection import Source, model_names
from selbuild.model.selector import Selector
from selbuild.runtime import Context

Releases = tuple[Release, ...]

# What one release does: with each of the kernels that it may link, a refusal or None.
Trial = Callable[[Release], Sequence[Finding | None]]

_INDEXING = frozenset(
    f"aten::{name}"
    for name in (
        *("embedding", "gather", "index", "index_put", "index_put_", "index_select"),
        *("masked_scatter", "masked_select", "nonzero", "repeat_interleave"),
        *("scatter", "scatter_add", "_local_scalar_dense"),
    )
)
# Any other feature is one of a backend's payload.
_FILE_FIXES = {
    features.OLD_CONSTANTS: "export the model again, with ExecuTorch 1.0 or newer",
    features.UNBOUNDED: "export the model with a maximum for each dynamic dimension",
}


def _named(release: str | None, own: Facts | None = None) -> Releases:
    """Every known one for None. `own` is where a checkout differs from its release."""
    if own:
        return (Release(release or "", changed(_facts_of(release), own)),)
    return tuple(found for name, found in known_releases().items() if release in (None, name))


def _facts_of(release: str | None) -> Facts:
    return found.facts if (found := known_releases().get(release or "")) else {}


def recorded(build: ExecuTorchBuild) -> Releases | None:
    return _named(build.release, build.own_facts) if build.release or build.own_facts else None


def in_context(context: Context, sources: Iterable[Source]) -> Releases:
    operators = {name for source in sources for name in source.selector.operators}
    return _named(context.release, own_facts(context, operators))


def own_facts(context: Context, operators: Collection[str]) -> dict[str, Any]:
    """Where the checkout differs from the release of its number. Of `operators` it says all."""
    if context.checkout is None:
        return {}
    return _differences(context.catalog, context.checkout, context.release, frozenset(operators))


# The catalog stands for the run, since a checkout may change between two.
@lru_cache(maxsize=8)
def _differences(
    _: Catalog, checkout: Path, release: str | None, operators: frozenset[str]
) -> dict[str, Any]:
    from selbuild.executorch.release_sources import read_release

    known = _facts_of(release)
    facts = {**read_release(checkout, operators)}
    for library in LIBRARIES.keys() & facts.keys():
        # The kernels that were not read, or that read as the release's do, stay as it has them.
        read = facts[library] = dict(facts[library])
        for name, kernel in known.get(library, {}).items():
            if name in read and (name not in operators or read[name] == kernel.get("as_read")):
                read[name] = kernel
    readable = {name: known[name] for name in known.keys() - {KERNEL_LABELS, MARKS}}
    return changes(readable, facts)


def inferred(operators: Collection[str], holds: Callable[[bytes], bool]) -> Releases:
    """Of a binary that registers `operators`. `holds` says whether it has some text."""
    releases = list(known_releases().values())
    stock = set(filter(is_stock_operator, operators))
    marks = [any(holds(text.encode()) for text in r.section(MARKS)) for r in releases]
    newest_mark = max((index for index, is_held in enumerate(marks) if is_held), default=0)
    fitting = [r for r in releases[newest_mark:] if all(map(r.libraries_with, stock))]
    # What is absent tells something only where it would have been linked: a text in a binary
    # that logs, and a kernel beside all the others.
    for index, release in enumerate(fitting[1:], 1):
        is_whole = stock.issuperset(fitting[index - 1].section(PORTABLE))
        if (marks[0] and release.section(MARKS)) or (
            is_whole and not stock.issuperset(release.section(PORTABLE))
        ):
            return tuple(fitting[:index])
    return tuple(fitting)


class Refusals:
    """Fails what every one of `releases` refuses, and names what only some do.

    `is_optimized` says whether the optimized kernels replace the portable ones, if that is known.
    """

    def __init__(self, releases: Releases, is_optimized: bool | None) -> None:
        self.releases, self.is_optimized = releases, is_optimized
        # Models share most of their calls, and builds their releases.
        self._without_kernel, self._of_call = cache(self._lacking), cache(self._refused_call)

    def of_model(self, source: Source, context: Context) -> Iterator[Answer]:
        yield from self.of_file(source)
        for name in sorted(source.selector.et_calls.keys() - kernels_of(context).replaced):
            lacking = None if context.catalog.kernels(name) else self.without_kernel(source, name)
            yield from [lacking] if lacking else self.of_calls(source, name)

    def without_kernel(self, source: Source, name: str) -> Answer | None:
        return (answer := self._without_kernel(name)) and replace(answer, source=source)

    def of_calls(self, source: Source, name: str) -> Iterator[Answer]:
        for call in source.selector.et_calls.get(name, ()):
            if isinstance(call, Call) and (answer := self._of_call(name, call)):
                yield replace(answer, source=source)
        if base_name(name) in _INDEXING:
            yield Unjudged("the indices and counts, which are data, in", name)

    def of_file(self, source: Source) -> Iterator[Answer]:
        answers = (*self._of_nodes(source.selector), *self._of_features(source.selector))
        yield from (replace(answer, source=source) for answer in answers if answer)
        yield from _weights(source)

    def _of_nodes(self, selector: Selector) -> Iterator[Answer | None]:
        read = selectable(selector.delegates)
        for name in sorted(selector.delegates.difference(backend.name for backend in read)):
            yield Unjudged("what runs inside", name)
        for backend in read:
            if backend.unjudged:
                yield Unjudged(f"in {backend.title}:", backend.unjudged)
            for node in selector.nodes(backend.name):
                if kind := backend.kind(node):
                    why, fix = f"{backend.title} has no {kind}", "do not delegate that operator"
                    refused = Finding("unsupported-node", "", why, fix)
                    yield self._offered(backend.name, kind, node, refused)
                elif "(" not in node:
                    yield Unjudged(f"in {backend.title}:", node)

    def _of_features(self, selector: Selector) -> Iterator[Answer | None]:
        for feature in selector.file_features:
            if not feature.startswith((features.WEIGHTS, features.FOUND, features.WEIGHTS_FILE)):
                why = f"the file has {feature}, and cannot be loaded"
                fix = _FILE_FIXES.get(feature, "do not delegate the operators that use it")
                refused = Finding("unsupported-file", "", why, fix)
                yield self._offered(FILES, feature, feature, refused)

    def _lacking(self, name: str) -> Answer | None:
        if not is_stock_operator(name) and namespace_of(name) != "aten":
            return None
        fix = "export the model without it, or pass a library that has it with --kernels"
        fix = fix if is_stock_operator(name) else f"no release has this kernel; {fix}"
        refused = Finding("no-kernel", "", f"{name} has no kernel", fix)
        return self._verdict(name, lambda r: [None if r.libraries_with(name) else refused])

    def _offered(self, section: str, name: str, subject: str, refused: Finding) -> Answer | None:
        outcomes = {True: (None,), False: (refused,), None: (None, refused)}
        return self._verdict(subject, lambda release: outcomes[release.offers(section, name)])

    def _refused_call(self, name: str, call: Call) -> Answer | None:
        def trial(release: Release) -> list[Finding | None]:
            libraries = release.libraries_with(name)
            if {OPTIMIZED, PORTABLE}.issubset(libraries) and self.is_optimized is not None:
                libraries = [OPTIMIZED if self.is_optimized else PORTABLE]
            facts = [release.section(library)[name] for library in libraries]
            tried.update((id(f), refusal(Kernel(**f), call)) for f in facts if id(f) not in tried)
            return [tried[id(fact)] for fact in facts]

        # Releases share the kernels that did not change.
        tried: dict[int, Finding | None] = {}
        answer = self._verdict(name, trial)
        if not isinstance(answer, Finding):
            return answer
        place = f"{name} in {call.method}" if call.method else name
        return replace(answer, message=f"{place} {answer.message}; the call is {call.types}")

    def _verdict(self, subject: str, trial: Trial) -> Answer | None:
        outcomes = [outcome for release in self.releases for outcome in trial(release)]
        refused = next(filter(None, reversed(outcomes)), None)
        if refused is None:
            return None
        trials = {number: trial(release) for number, release in known_releases().items()}
        taking = [number for number, results in trials.items() if results and not any(results)]
        if not all(outcomes):
            needed = f"needs {_span(taking)}" if taking else "some of its builds refuse"
            return Unjudged(f"whether this ExecuTorch runs what {needed}:", subject, may_fail=True)
        span = " to ".join(dict.fromkeys([self.releases[0].name, self.releases[-1].name]))
        where = f" in ExecuTorch {span}" if span else " in this checkout"
        fix = f"it needs {_span(taking)}; or {refused.fix}" if taking else refused.fix
        return Finding(refused.code, subject, refused.message + where, fix)


refusals_of = lru_cache(maxsize=32)(Refusals)


def refused(sources: Sequence[Source], context: Context) -> Iterator[Finding]:
    """Why no build of the run's release can run a model, whatever is selected."""
    refusals = refusals_of(in_context(context, sources), OPTIMIZED in context.links or None)
    for source in sources:
        yield from (a for a in refusals.of_model(source, context) if isinstance(a, Finding))


def oldest_releases(source: Source, context: Context) -> dict[str, str]:
    """For each model of `source`, the first release that is known to refuse nothing of it."""
    models, oldest = model_names([source]), dict[str, str]()
    for number, release in known_releases().items() if not source.may_hide_delegates else ():
        failing: set[str] = set()
        for answer in refusals_of((release,), True).of_model(source, context):
            if isinstance(answer, Finding) and answer.code != "missing-weights":
                failing.update(source.models_of(answer.asked_as))
            elif isinstance(answer, Unjudged) and answer.may_fail:
                failing.update(source.models_of(answer.name))
        oldest = {model: number for model in models if model not in failing} | oldest
        if len(oldest) == len(models):
            break
    return oldest


def _span(numbers: list[str]) -> str:
    known = list(known_releases())
    if numbers == known[-len(numbers) :]:
        return f"{numbers[0]} or newer"
    return f"{numbers[-1]} or older" if numbers == known[: len(numbers)] else " or ".join(numbers)


def _weights(source: Source) -> Iterator[Answer]:
    known, missing = source.selector.file_features, []
    for wanted, models in known.items():
        key = wanted.removeprefix(features.WEIGHTS)
        if key == wanted or features.FOUND + key in known:
            continue
        if features.WEIGHTS_FILE in known and {*models} <= {*known[features.WEIGHTS_FILE]}:
            missing.append(key)
        else:
            what = "the weights, which are in a .ptd file that the app must load too, of"
            yield from (Unjudged(what, model) for model in source.models_of(wanted))
    if missing:
        keys = listed(map(unquote, missing))
        message = f"the .ptd files among the inputs lack {counted(len(missing), 'weight')}: {keys}"
        fix = "pass the .ptd file that was exported with this model"
        yield Finding("missing-weights", features.WEIGHTS + missing[0], message, fix, source)
