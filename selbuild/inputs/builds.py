"""BUILD arguments: emitted directories, locks, binaries, releases, or inputs to plan for."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from selbuild.binary import detect
from selbuild.diagnostics import Diagnostic, all_problems, failure, listed
from selbuild.formats.text import StrPath, display_path
from selbuild.inputs.build_folders import Survey, emitted_directory, headers_in, survey
from selbuild.inputs.classify import classify
from selbuild.inputs.paths import Exclude, as_exclusions
from selbuild.inputs.selection import as_selection, load, read_selection
from selbuild.lock import read_lock
from selbuild.model.build import LOCK_PATH, SELECTOR_PATH, Held, Target
from selbuild.model.selection import Selection, Shape, Source, model_names
from selbuild.model.selector import Selector
from selbuild.runtime import OF_BINARIES, TARGETS, Context, runtime_named

BuildLike = StrPath | Selection | Selector


@dataclass(frozen=True)
class BuildInput:
    """What was read for one BUILD, before the runtime is settled."""

    name: str
    # The models that it was made for.
    selection: Selection
    # None where it depends on the runtime.
    stored: Held | None = None
    # It is a selector that goes to a runtime's own tools as it stands, with no `emit` between.
    is_bare: bool = False
    # The argument that it was read from, if that is a binary.
    binary: str | None = None

    def build(self, context: Context) -> tuple[Held, list[Diagnostic]]:
        """The build, and the warnings from reading or planning it."""
        if self.stored:
            return self.stored, []
        if self.is_bare:
            return context.runtime.read_headers(self.selection.selector, {}), []
        plan = context.plan(self.selection)
        found = (*self.selection.diagnostics, *plan.diagnostics)
        return plan.build, [diagnostic for diagnostic in found if diagnostic.severity == "warning"]


def read_builds(
    values: BuildLike | Iterable[BuildLike], target: Target | None, exclude: Exclude = ()
) -> list[BuildInput]:
    """Each build that `values` name, once. Raises SelbuildError with the problems of all."""
    builds: dict[object, BuildInput] = {}
    given = [values] if isinstance(values, str | os.PathLike | Selection | Selector) else values
    with all_problems() as step:
        for value in given:
            if isinstance(value, Selection | Selector):
                name = f"selector {len(builds) + 1}" if builds else "the selector"
                builds[id(value)] = BuildInput(name, as_selection(value))
                continue
            with step():
                for build in _builds(os.fspath(value), target, exclude):
                    builds.setdefault(os.path.realpath(build.name), build)
    return list(builds.values())


def read_build(
    value: BuildLike, target: Target | None, exclude: Exclude = (), keep: Iterable[str] = ()
) -> BuildInput:
    """For a command that takes one. Nothing is ambiguous then, so a folder of inputs is that."""
    if isinstance(value, Selection | Selector):
        return read_builds(value, target)[0]
    value = os.fspath(value)
    if emitted_directory(Path(value)) or not is_build(value, exclude):
        return _read(value, target, exclude, keep)
    first, *others = builds = _builds(value, target, exclude)
    # ABIs that register the same are one build.
    if any(
        not other.binary or other.selection.selector != first.selection.selector for other in others
    ):
        abi = first.name.removeprefix(value)
        example = f"{value}#{abi[2:-1]}" if abi.startswith(" (") else first.name
        message = f"it holds builds that differ: {listed(build.name for build in builds)}"
        raise failure("usage", message, value, f"name one of them, as in {example}")
    return replace(first, name=value) if others else first


def is_build(value: str, exclude: Exclude = ()) -> bool:
    """Whether it is a build that exists, or a folder of those, and not inputs."""
    path = detect.split_abi(value)[0]
    if os.path.isdir(path):
        found = survey(path, as_exclusions(exclude))
        return bool(found.places or found.binaries) and not found.inputs
    is_lock = os.path.isfile(path) and classify(path).role == "lock"
    return is_lock or detect.is_binary(path) or _release(value) is not None


def _builds(value: str, target: Target | None, exclude: Exclude) -> list[BuildInput]:
    path = detect.split_abi(value)[0]
    found = survey(path, as_exclusions(exclude)) if os.path.isdir(path) else Survey(path)
    builds = []
    with all_problems() as step:
        with step():
            found.refuse_the_unclear()
        for place in found.places:
            with step():
                builds.append(_read(str(place), target))
        with step():
            if found.binaries or detect.is_binary(path):
                reader = runtime_named(target or OF_BINARIES)
                for name, held in reader.read_binaries(value, found.binaries):
                    holding = _holding(held.selector, name, value, "pte")
                    builds.append(BuildInput(name, holding, held, binary=value))
    builds.sort(key=lambda build: _in_natural_order(build.name))
    return builds or [_read(value, target, exclude)]


def _in_natural_order(name: str) -> list[tuple[str, int]]:
    return [(text, int(number or -1)) for text, number in re.findall(r"(\D*)([0-9]{0,20})", name)]


def _release(value: str) -> tuple[str, str] | None:
    """The runtime and the release of a name such as `executorch==1.2`."""
    runtime, mark, release = value.partition("==")
    return (runtime, release) if mark and runtime in TARGETS else None


def _read(
    name: str, target: Target | None, exclude: Exclude = (), keep: Iterable[str] = ()
) -> BuildInput:
    if release := _release(name):
        held = runtime_named(release[0]).published(release[1])
        _require_runtime(target, [held.target], name)
        return BuildInput(name, _holding(held.selector, name, name, "pte"), held)
    path = Path(name)
    # Either file stands for its directory, since that is what a build goes by.
    is_part = path.name in (LOCK_PATH, SELECTOR_PATH) and os.path.isfile(path)
    if directory := path.parent if is_part else emitted_directory(path):
        headers = headers_in(directory)
        name = str(directory) if is_part and headers and directory.name else name
        return _read_directory(name, directory / LOCK_PATH, headers, target)
    if os.path.isfile(path) and classify(path).role == "lock":
        return _read_directory(name, path, {}, target)
    return BuildInput(display_path(name), read_selection(name, exclude=exclude, keep=keep))


def _require_runtime(target: Target | None, offered: Sequence[Target], name: str) -> None:
    if target and offered and target not in offered:
        message = f"it was made for {offered[0]}, not for {target}"
        raise failure("other-runtime", message, name, "leave out --target")


def _read_directory(
    name: str, lock: Path, headers: dict[Target, dict[str, Path]], target: Target | None
) -> BuildInput:
    if target is None and len(headers) > 1:
        message = "it holds headers for both runtimes"
        raise failure("other-runtime", message, name, "say which with --target")
    locked = read_lock(lock) if os.path.lexists(lock) else None
    offered = [*headers, *([locked.target] if locked else [])]
    _require_runtime(target, offered, name)
    target = target or (offered[0] if offered else None)
    path = lock.with_name(SELECTOR_PATH)
    if locked and locked.target == target:
        place = path if headers else lock
        return BuildInput(
            name, _holding(locked.selector, place.parent.name or place.name, place), locked
        )
    # As it stands: the generators read this file, not its merge.
    selection = _holding(load(path), path.parent.name or path.name, path)
    if target is None or not headers:
        return BuildInput(name, selection, is_bare=True)
    stored = runtime_named(target).read_headers(selection.selector, headers[target])
    stored = stored.model_copy(update={"models": model_names(selection.sources)})
    return BuildInput(name, selection, stored)


def _holding(selector: Selector, name: str, path: StrPath, shape: Shape = "selector") -> Selection:
    return Selection(selector, (Source(name, os.fspath(path), shape, selector),))
