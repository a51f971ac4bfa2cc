"""Fits a whole CMake build to a selection."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from pydantic import ValidationError

from selbuild.diagnostics import counted, failure, listed, warning
from selbuild.executorch.backends import selectable
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.cmake.contents import Contents
from selbuild.executorch.cmake.description import CORE, Description
from selbuild.executorch.cmake.edits import Edits
from selbuild.executorch.cortex_m.cmake import dropped_variants
from selbuild.executorch.fit import runtime_sources
from selbuild.executorch.fit.held import build_problems, first_stage_problems
from selbuild.executorch.fit.kernel_sources import called_labels, edit_kernel_sources
from selbuild.executorch.fit.links import INCLUDE, edit_links, expected_by_app
from selbuild.executorch.kernels.libraries import kernels_of
from selbuild.executorch.memory import MEMORY_PATH, memory_header
from selbuild.executorch.plan import Found, plan
from selbuild.executorch.release.stock import BACKENDS
from selbuild.formats.text import read_text
from selbuild.lock import read_lock
from selbuild.model.build import LOCK_PATH
from selbuild.model.selection import Selection
from selbuild.runtime import Context, Plan


class Cutter(Protocol):
    """The module `cmake` in the folder of what can be cut."""

    def obstacle(self, contents: Contents) -> str | None:
        """Why nothing can be dropped from it in this build."""

    def cut(self, edits: Edits, contents: Contents, dropped: frozenset[str]) -> None:
        """Makes its libraries do without `dropped`, whoever links them."""


def read_contents(path: Path) -> Contents:
    try:
        description = Description.model_validate_json(read_text(path))
    except ValidationError:
        message = "this is not a description from selbuild's CMake module of this version"
        hint = "set SELBUILD_EXECUTABLE to the selbuild that the module came with"
        raise failure("unknown-format", message, str(path), hint) from None
    if late := [n for n in description.operator_libraries if not description.targets[n].yamls]:
        message = f"selbuild did not see how these operator libraries were made: {listed(late)}"
        hint = "call selbuild_apply before ExecuTorch is added, and before any of its functions"
        raise failure("usage", message, help=hint)
    return Contents(description)


def fit(contents: Contents, selection: Selection, context: Context) -> tuple[Plan, dict[str, str]]:
    """The plan, and the files that apply it. Raises SelbuildError if a model could not run."""
    edits, declared = Edits(contents.checkout), context.links
    names = [source.name for source in selection.sources]
    edits.say(f"{counted(len(names), 'input')}: {listed(names)}")
    links = declared | contents.prebuilt_libraries
    context = replace(context, links=links, kernel_files=contents.files_to_read)
    if first := _first_stage(contents):
        lock, build = first
        # What is compiled here follows the same selection, so one lock speaks for the app.
        warnings = first_stage_problems(contents, build, selection, context)
        planned = Plan(build, tuple(warnings), (lock,))
        edits.say(f"the libraries that were built from {lock} run them")
    else:
        planned = _planned(edits, contents, selection, context)
    assert isinstance(planned.build, ExecuTorchBuild)
    build = planned.build

    for name in contents.shipped_libraries:
        operators = contents.offered[name]
        selected = sum(map(build.has_operator, operators))
        edits.say(f"{name} registers {selected} of {len(operators)} operators")
    if sources := kernels_of(context).sources:
        edit_kernel_sources(edits, contents, sources, build)
    expected = expected_by_app(contents, build, selection, declared, bool(first))
    if not first:
        runtime_sources.edit_prims(edits, contents, build)
        least = max(len(selector.operators) for selector in expected.values())
        runtime_sources.edit_registry(edits, contents, build, least)
        for name, dropped in build.dropped.items():
            _in_cmake(name).cut(edits, contents, dropped)
        runtime_sources.edit_bare_metal(edits, contents)
        edits.call("_selbuild_install_lock")
    # For this build's models, which need not be those of a first stage.
    edits.write(f"{INCLUDE}/{MEMORY_PATH}", memory_header(selection.selector, build.release))
    edit_links(edits, contents, build, expected)
    read = {*selection.files, *context.catalog.files, *planned.read}
    _watch(edits, contents, read.union(contents.description.prebuilt_files))
    return planned, edits.files()


def _first_stage(contents: Contents) -> tuple[Path, ExecuTorchBuild] | None:
    """The lock that the prebuilt libraries were built from. Raises SelbuildError if it is lost."""
    marked = [path for path, digests in contents.prebuilt.digests.items() if digests]
    if not marked or contents.description.compiled([CORE]):
        return None
    digests = set().union(*contents.prebuilt.digests.values())
    names = listed(path.name for path in marked)
    if len(digests) > 1:
        message = f"these libraries were built from different selections: {names}"
        raise failure("stale-binary", message, help="build and install them again")
    # Where it is installed, and where the build that made them wrote it.
    places = [path.with_name(LOCK_PATH) for path in marked]
    places += (folder / "selbuild" / LOCK_PATH for path in marked for folder in path.parents)
    for place in filter(Path.is_file, [Path(contents.description.lock), *places]):
        build = read_lock(place)
        if isinstance(build, ExecuTorchBuild) and digests == {build.digest}:
            return place, build
    hint = "install it with them, or name it with -DSELBUILD_LOCK=FILE"
    raise failure("stale-lock", f"the lock of {names} is not found", help=hint)


def _planned(edits: Edits, contents: Contents, selection: Selection, context: Context) -> Plan:
    description, sources = contents.description, kernels_of(context).sources
    if not sources or not (contents.offered or description.compiled([CORE])):
        message = "this build compiles no part of ExecuTorch, so there is nothing to select"
        hint = "apply it to the build that compiles ExecuTorch too; an installed one cannot shrink"
        raise failure("usage", message, help=hint)
    if Path(description.lock).is_file():
        read_lock(Path(description.lock))  # It is about to be replaced, so it must be a lock.
    problems = build_problems(contents, selection, context)
    for name in contents.unread:
        message = f"the build makes the YAML file of {name}, so its operators are not checked"
        problems.append(warning("unread-library", f"{message}, and every dtype is kept"))
    whole = {}
    for name in (backend.name for backend in selectable(selection.selector.delegates)):
        if not description.compiled([BACKENDS[name].target]):
            whole[name] = "this build does not compile it"
        elif reason := _in_cmake(name).obstacle(contents):
            whole[name] = reason
    offered = (contents.offered[name] for name in contents.shipped_libraries)
    libraries = kernels_of(context).libraries(contents.self_registered.union(*offered))
    # Its operators alone do not tell it from the portable one.
    if any(path.name == "optimized.yaml" for path in contents.yamls(contents.shipped_libraries)):
        libraries.add("optimized")
    found = Found(
        registrants=runtime_sources.registrants_in(contents, context),
        links=frozenset(libraries | contents.backends),
        whole=whole,
        open_labels=None if contents.unread else called_labels(contents, sources),
        dropped=dropped_variants(edits, contents, selection.selector),
        has_mve=description.has_mve,
        selects_prims=runtime_sources.selects_prims(contents),
    )
    planned = plan(selection, context, found)
    assert isinstance(planned.build, ExecuTorchBuild)
    for name, reason in found.whole.items():
        edits.say(f"{name} is left whole, since {reason}")
    if slots := planned.build.registry_size:
        edits.say(f"the registry has {counted(slots, 'slot')}")
    for said in planned.diagnostics:
        if said.severity == "note":
            edits.say(said.message)
    if prebuilt := contents.prebuilt_libraries:
        edits.say(f"left as they are, being prebuilt: {listed(sorted(prebuilt))}")
    recorded = ", ".join(sorted(planned.build.libraries | planned.build.backends))
    edits.say(f"the lock records {recorded or 'no library'}")
    return replace(planned, diagnostics=(*planned.diagnostics, *problems))


def _in_cmake(name: str) -> Cutter:
    folder = f"backends.{BACKENDS[name].folder}" if name in BACKENDS else "cortex_m"
    return cast("Cutter", import_module(f"selbuild.executorch.{folder}.cmake"))


def _watch(edits: Edits, contents: Contents, read: set[Path]) -> None:
    description = contents.description
    # To edit an app is no reason to configure again, unless that changes what is written here.
    others = contents.code.keys() - contents.kernel_files
    own = {path for path in others if not description.is_in_checkout(path)}
    read = read.union(contents.code, contents.yamls(contents.offered), edits.copied) - own
    edits.watch("_selbuild_configure_after", read)
    # A checkout's files are many, and are not swapped for older ones.
    checked = (p for p in read if not description.is_in_checkout(p) or p.suffix == ".pte")
    edits.watch("_selbuild_check_after", own.union(checked))
    edits.call("_selbuild_check_before", *description.compiled([CORE, *description.apps]))
