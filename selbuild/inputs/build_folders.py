"""A folder that is given as a BUILD.

Each entry is a build, or stops the run, or is plainly something else. So adding a file to the
folder, or damaging one, never turns a failure into a pass.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from selbuild.binary import detect
from selbuild.collect import grouped
from selbuild.diagnostics import Diagnostic, Location, SelbuildError, error, listed
from selbuild.formats import limits
from selbuild.formats.file_kinds import KERNEL_LIBRARY, POLICY, FileKind
from selbuild.formats.text import head_text
from selbuild.inputs.classify import classify, is_emitted
from selbuild.inputs.paths import Exclusions, walk, way_out
from selbuild.model.build import LOCK_PATH, SELECTOR_PATH, Target
from selbuild.runtime import TARGETS, runtime_named

_BUNDLES = (".app", ".appex", ".framework", ".xcframework")
_SYMBOLS = (".debug", ".dbg", ".sym")
_IMAGES = (".bin", ".hex", ".srec", ".uf2")
_BUILD_NAME = re.compile(
    r"(?![A-Z][A-Z_0-9]+$|\w*[fF]ile$|(?i:readme|licen[cs]e|changelog|notes|.*stamp)$)[^.]*"
    r"|.*\.(?i:\d[^.]*|so|a|dylib|elf|axf|out|exe|bin|x86\w*|a(?:rm|arch)\w*|aar|apk|aab|ipa|whl|zip|ya?ml)"
)


@dataclass
class Survey:
    top: Path
    # Emitted directories, and locks that stand alone.
    places: list[Path] = field(default_factory=list)
    binaries: list[Path] = field(default_factory=list)
    inputs: dict[Path, FileKind] = field(default_factory=dict)
    # What may be a build that is damaged, or in a form that selbuild cannot read.
    unread: dict[Path, FileKind] = field(default_factory=dict)

    def refuse_the_unclear(self) -> None:
        problems = [*self._unread(), *self._ambiguous()][: limits.PROBLEMS_PER_FILE]
        if problems:
            raise SelbuildError(*problems)

    def _unread(self) -> Iterator[Diagnostic]:
        programs = {path.with_suffix("") for path in self.binaries}
        for path, kind in self.unread.items():
            # Such as the `app.hex` that is made of `app.elf`.
            if path.suffix not in _IMAGES or path.with_suffix("") not in programs:
                message = f"cannot judge this as a build: it is {kind.description or 'only text'}"
                hint = f"restore or unpack it; {way_out(path, 'build')}"
                yield error("unclear-build", message, Location(str(path)), hint)

    def _ambiguous(self) -> Iterator[Diagnostic]:
        """Several inputs may be of one build, or each a build; only models in one place are one."""
        builds = [*self.places, *self.binaries]
        models = [path for path, kind in self.inputs.items() if kind.role == "model"]
        if builds:
            # A model that lies with a build is no other build.
            homes = {self.top, *map(self._entry, builds)}
            fine = {p for p in models if {p.parent, self._entry(p)} & homes or self.top in builds}
        else:
            is_one = len(self.inputs) == 1 or (
                len(models) == len(self.inputs) and len({path.parent for path in models}) == 1
            )
            fine = set(self.inputs) if is_one else set()
        if unclear := sorted(self.inputs.keys() - fine):
            names = listed(path.relative_to(self.top).as_posix() for path in unclear)
            message = f"cannot tell whether these are builds, or inputs of a build: {names}"
            hint = "give each build its own --against, merge the inputs of one, or --exclude them"
            yield error("unclear-build", message, Location(str(self.top)), hint)

    def _entry(self, path: Path) -> Path:
        return self.top.joinpath(*path.relative_to(self.top).parts[:1])


def survey(top: Path, exclusions: Exclusions) -> Survey:
    found, real_paths = Survey(top), set()
    for path in walk(top, exclusions, {}, _is_searched):
        if path.name.startswith(".") or os.path.realpath(path) in real_paths:
            continue
        real_paths.add(os.path.realpath(path))
        kind = classify(path)
        is_part = path.name == LOCK_PATH or path.name.startswith("selected_")
        if is_part and _is_filled(directory := path.parent):
            is_nested = directory.name == "ATen" and directory != top
            is_outer = is_nested and not _is_filled(directory.parent)
            found.places += {directory.parent if is_outer else directory}.difference(found.places)
        elif kind.role == "lock":
            found.places.append(path)
        elif detect.is_package(path) or (kind.role == "binary" and path.suffix not in _SYMBOLS):
            found.binaries.append(path)
        elif kind.role in ("selection", "doubtful") and _serves_a_build(path, top):
            continue
        elif kind.role in ("model", "selection"):
            found.inputs[path] = kind
        elif _may_be_a_build(path, kind):
            found.unread[path] = kind
    return found


def emitted_directory(path: Path) -> Path | None:
    """The directory at `path` that a generator filled, if there is one."""
    # PyTorch includes its header as <ATen/selected_mobile_ops.h>.
    return next(filter(_is_filled, (path, path / "ATen")), None)


def headers_in(directory: Path) -> dict[Target, dict[str, Path]]:
    known = ((target, name) for target in TARGETS for name in runtime_named(target).headers)
    found = grouped(pair for pair in known if os.path.exists(directory / pair[1]))
    return {target: {name: directory / name for name in names} for target, names in found.items()}


def _is_filled(directory: Path) -> bool:
    parts = (directory / name for name in (LOCK_PATH, SELECTOR_PATH))
    return any(map(os.path.lexists, parts)) or bool(headers_in(directory))


def _serves_a_build(text: Path, top: Path) -> bool:
    """Whether it is an input of the emitted directory that it lies in, or in a folder of that."""
    for folder in text.parents[: len(text.relative_to(top).parts)]:
        if is_emitted(folder):
            return folder != text.parent or f'"{text.stem}"' in head_text(folder / LOCK_PATH)
    return False


def _is_searched(folder: Path) -> bool:
    name = folder.name
    return not (
        name.startswith(".") or name.endswith(".dSYM") or name in ("__MACOSX", "CMakeFiles")
    )


def _may_be_a_build(path: Path, kind: FileKind) -> bool:
    if kind.role in ("own", "binary") or kind in (POLICY, KERNEL_LIBRARY):
        return False
    if any(folder.suffix in _BUNDLES for folder in path.parents):
        return path.name == path.parent.stem or path.suffix in (".a", ".dylib")
    if _BUILD_NAME.fullmatch(path.name):
        return not head_text(path).startswith("#!")
    return kind.role in ("unread", "opaque") and not kind.stands_for
