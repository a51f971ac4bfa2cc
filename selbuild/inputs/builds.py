"""BUILD arguments: emitted directories, locks, binaries, folders of them, or inputs to plan for."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from selbuild.binary import detect
from selbuild.diagnostics import Diagnostic, all_problems, failure, listed
from selbuild.formats.text import StrPath, display_path
from selbuild.inputs.selection import as_selection, load, read_selection
from selbuild.inputs.suffixes import MODEL_SUFFIXES
from selbuild.lock import read_lock
from selbuild.model.build import LOCK_PATH, SELECTOR_PATH, Held, Target
from selbuild.model.selection import Selection, Source, model_names
from selbuild.model.selector import Selector
from selbuild.runtime import TARGETS, Context, runtime_named

BuildLike = StrPath | Selection | Selector

_MODELS_AND_SELECTORS = (*MODEL_SUFFIXES, ".yaml", ".yml")
_INPUT_SUFFIXES = (*_MODELS_AND_SELECTORS, ".json", ".txt", ".list")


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
    # The files in its folder of builds that may be builds too, and were not taken for one.
    beside: tuple[str, ...] = ()
    # The argument that it was read from, if that is a binary.
    binary: str | None = None

    def build(self, context: Context) -> tuple[Held, list[Diagnostic]]:
        """The build, and the warnings from reading or planning it."""
        found = self.selection.diagnostics
        if self.stored:
            build = self.stored
        elif self.is_bare:
            build = context.runtime.read_headers(self.selection.selector, {})
        else:
            plan = context.plan(self.selection)
            build, found = plan.build, (*found, *plan.diagnostics)
        return build, [diagnostic for diagnostic in found if diagnostic.severity == "warning"]


def built_for(builds: Iterable[BuildInput]) -> set[Target]:
    return {build.stored.target for build in builds if build.stored}


def sources_of(builds: Iterable[BuildInput]) -> list[Source]:
    return [source for build in builds for source in build.selection.sources]


def read_builds(
    values: BuildLike | Iterable[BuildLike], target: Target | None, exclude: Sequence[StrPath] = ()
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
            places, others = _builds_in(os.fspath(value))
            for file in sorted(Path(value).iterdir()) if places else ():
                if detect.is_package(file):
                    places.append(str(file))
                elif detect.head(file).startswith(detect.NATIVE):
                    others.append(str(file))
            for place in places or [os.fspath(value)]:
                with step():
                    for build in binaries_in(place, target) or [_read(place, target, exclude)]:
                        key = (os.path.realpath(place), build.name.removeprefix(place))
                        builds.setdefault(key, replace(build, beside=tuple(others)))
    return list(builds.values())


def read_build(
    value: BuildLike, target: Target | None, exclude: Iterable[StrPath] = ()
) -> BuildInput:
    """For a command that takes one. A folder of models stays that, though it hold a build."""
    if isinstance(value, Selection | Selector):
        return read_builds(value, target)[0]
    places, others = _builds_in(os.fspath(value))
    if not places and (binaries := binaries_in(os.fspath(value), target)):
        return one_binary(binaries, os.fspath(value))
    if len(places) > 1 and not others:
        message = f"it holds several builds: {listed(places)}"
        raise failure("usage", message, os.fspath(value), "name one of them")
    return _read(places[0] if places and not others else os.fspath(value), target, exclude)


def binaries_in(value: str, target: Target | None) -> list[BuildInput]:
    """One build for each ABI; none if `value` is no binary."""
    path = detect.split_abi(value)[0]
    if _emitted_directory(value) or not detect.is_binary(path):
        return []
    from selbuild.inputs.binaries import binary_builds

    has_inputs = any(
        name.lower().endswith(_MODELS_AND_SELECTORS)
        for *_, names in os.walk(path)
        for name in names
    )
    return [
        BuildInput(
            name,
            Selection(build.selector, (Source(name, value, "pte", build.selector),)),
            build,
            binary=value,
        )
        for name, build in binary_builds(value, target, has_inputs)
    ]


def one_binary(binaries: list[BuildInput], value: str) -> BuildInput:
    """ABIs that register the same are one build, for a command that takes one."""
    if any(other.selection.selector != binaries[0].selection.selector for other in binaries):
        names = [binary.name for binary in binaries]
        abi = names[0].removeprefix(value)
        example = f"{value}#{abi[2:-1]}" if abi.startswith(" (") else names[0]
        message = f"it holds builds that differ: {listed(names)}"
        raise failure("usage", message, value, f"name one of them, as in {example}")
    return replace(binaries[0], name=value)


def stored_selectors(values: Iterable[str]) -> Iterator[Path]:
    """The selectors of these builds, which are no models though they lie in an input folder."""
    for value in values:
        directories = map(_emitted_directory, _builds_in(value)[0] or [value])
        yield from (directory / SELECTOR_PATH for directory in directories if directory)


def _builds_in(folder: str) -> tuple[list[str], list[str]]:
    """The builds below a folder that is none itself, and the inputs beside them."""
    builds: list[str] = []
    others: list[str] = []
    if _emitted_directory(folder):
        return builds, others
    seen = set()
    for parent, directories, files in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        paths = {name: str(Path(parent, name)) for name in (*directories, *files) if name[0] != "."}
        found = {name for name, path in paths.items() if _emitted_directory(path) or _is_lock(path)}
        builds += (paths[name] for name in found)
        others += (paths[n] for n in files if n in paths and n.lower().endswith(_INPUT_SUFFIXES))
        directories[:] = [
            name
            for name in (paths.keys() & directories) - found
            if os.path.realpath(paths[name]) not in seen
        ]
    return sorted(builds), sorted(others) if builds else []


def _is_lock(path: str) -> bool:
    if not path.endswith(".lock") or not os.path.isfile(path):  # noqa: PTH113 - it never raises
        return False
    # Other tools' locks, such as poetry.lock, have no digest of a selbuild.lock.
    return Path(path).name == LOCK_PATH or f'"{LOCK_PATH}"'.encode() in Path(path).read_bytes()


def _emitted_directory(path: str) -> Path | None:
    """The directory at `path` that a generator filled, if there is one."""
    # PyTorch includes its header as <ATen/selected_mobile_ops.h>.
    for directory in (Path(path), Path(path, "ATen")):
        if _headers(directory) or os.path.exists(directory / LOCK_PATH):  # noqa: PTH110
            return directory
    return Path(path) if os.path.exists(Path(path, SELECTOR_PATH)) else None  # noqa: PTH110


def _headers(directory: Path) -> dict[Target, dict[str, Path]]:
    found = {
        target: {
            name: directory / name
            for name in runtime_named(target).headers
            if os.path.exists(directory / name)  # noqa: PTH110 - it never raises
        }
        for target in TARGETS
    }
    return {target: headers for target, headers in found.items() if headers}


def _read(path: str, target: Target | None, exclude: Iterable[StrPath] = ()) -> BuildInput:
    if _is_lock(path) and Path(path).name != LOCK_PATH:
        return _read_directory(path, Path(path), {}, target)
    # Either file stands for its directory, since that is what a build goes by.
    is_part = Path(path).name in (LOCK_PATH, SELECTOR_PATH) and os.path.isfile(path)  # noqa: PTH113
    directory = Path(path).parent if is_part else _emitted_directory(path)
    if directory is None:
        return BuildInput(display_path(path), read_selection(path, exclude=exclude))
    return _read_directory(path, directory / LOCK_PATH, _headers(directory), target)


def _read_directory(
    name: str, lock: Path, headers: dict[Target, dict[str, Path]], target: Target | None
) -> BuildInput:
    if target is None and len(headers) > 1:
        raise failure(
            "other-runtime", "it holds headers for both runtimes", name, "say which with --target"
        )
    locked = read_lock(lock) if lock.exists() else None
    offered = [*headers, *([locked.target] if locked else [])]
    if target and offered and target not in offered:
        message = f"it was emitted for {offered[0]}, not for {target}"
        raise failure("other-runtime", message, name, "leave out --target")
    target = target or (offered[0] if offered else None)
    path = lock.with_name(SELECTOR_PATH)
    if locked and locked.target == target:
        return BuildInput(name, _models(locked.selector, path if headers else lock), locked)
    # As it stands: the generators read this file, not its merge.
    selection = _models(load(path), path)
    if target is None or not headers:
        return BuildInput(name, selection, is_bare=True)
    stored = runtime_named(target).read_headers(selection.selector, headers[target])
    stored = stored.model_copy(update={"models": model_names(selection.sources)})
    return BuildInput(name, selection, stored)


def _models(selector: Selector, path: Path) -> Selection:
    name = path.parent.name or path.name
    return Selection(selector, (Source(name, os.fspath(path), "selector", selector),))
