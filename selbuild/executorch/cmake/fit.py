"""Fits a whole CMake build to a selection."""

from dataclasses import replace
from pathlib import Path

from selbuild.diagnostics import SelbuildError, counted, error, listed, warning
from selbuild.executorch.backends import BACKENDS
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.cmake import held
from selbuild.executorch.cmake.contents import Contents
from selbuild.executorch.cmake.description import CORE, read_description
from selbuild.executorch.cmake.edits import Edits
from selbuild.executorch.cmake.kernel_sources import edit_kernel_sources, with_direct_calls
from selbuild.executorch.cmake.runtime_sources import edit_prims, edit_registry
from selbuild.executorch.digest import sealed
from selbuild.executorch.kernels.libraries import Kernels, kernels_of
from selbuild.model.build import DtypeTable
from selbuild.model.selection import Selection
from selbuild.runtime import Context, Plan

# What a plan says of a build that it cannot see.
_SUPERSEDED = {"registry-default", "registry-size", "libraries", "delegates", "no-kernel"}
_WORTH_NAMING = ("_kernels", "_ops_lib", CORE)


def read_contents(path: Path) -> Contents:
    description = read_description(path)
    if late := [n for n in description.operator_libraries if not description.targets[n].yamls]:
        message = f"selbuild did not see how these operator libraries were made: {listed(late)}"
        hint = "call selbuild_apply before ExecuTorch is added, and before any of its functions"
        raise SelbuildError(error("usage", message, help=hint))
    if not description.operator_libraries:
        message = "this build makes no ExecuTorch operator library, so there is nothing to select"
        hint = "apply it to the build that compiles ExecuTorch; an installed one cannot shrink"
        raise SelbuildError(error("usage", message, help=hint))
    return Contents(description)


def fit(contents: Contents, selection: Selection, context: Context) -> tuple[Plan, dict[str, str]]:
    """The plan, and the files that apply it. Raises SelbuildError if a model could not run."""
    context = replace(
        context,
        links=context.links | contents.prebuilt_libraries,
        kernel_files=contents.files_to_read,
    )
    planned, kernels = context.plan(selection), kernels_of(context)
    build, sources = planned.build, kernels.sources
    assert isinstance(build, ExecuTorchBuild)
    assert sources
    problems = held.problems(contents, selection.sources, context)
    if any(problem.severity == "error" for problem in problems):
        raise SelbuildError(*problems)
    for name in contents.unread:
        message = f"the build makes the YAML file of {name}, so its operators are not checked"
        problems.append(warning("unread-library", f"{message}, and every dtype is kept"))

    edits = Edits(contents.checkout)
    names = [source.name for source in selection.sources]
    edits.say(f"{counted(len(names), 'input')}: {listed(names)}")
    for name in contents.shipped_libraries:
        operators = contents.offered[name]
        selected = sum(map(build.has_operator, operators))
        edits.say(f"{name} registers {selected} of {len(operators)} operators")
    dtypes = DtypeTable() if contents.unread else with_direct_calls(build.dtypes, contents, sources)
    found = {
        "dtypes": dtypes,
        "libraries": build.libraries | _libraries(contents, kernels),
        "backends": build.backends | contents.backends,
        "prim_operators": edit_prims(edits, contents, build),
    }
    build = build.model_copy(update=found)
    slots = edit_registry(edits, contents, build, context)
    build = sealed(build.model_copy(update={"registry_size": slots}))
    edit_kernel_sources(edits, contents, sources, build)
    _edit_links(edits, contents)
    if prebuilt := sorted(n for n in contents.description.prebuilt if n.endswith(_WORTH_NAMING)):
        edits.say(f"left as they are, being prebuilt: {listed(prebuilt, 8)}")
    recorded = ", ".join(sorted(build.libraries | build.backends))
    edits.say(f"the lock records {recorded or 'no library'}")
    _watch(edits, contents, {*selection.files, *context.catalog.files, *planned.read})
    kept = (said for said in planned.diagnostics if said.code not in _SUPERSEDED)
    return replace(planned, build=build, diagnostics=(*kept, *problems)), edits.files()


def _libraries(contents: Contents, kernels: Kernels) -> set[str]:
    """The names of those that the app links."""
    offered = (contents.offered[name] for name in contents.shipped_libraries)
    found = kernels.libraries(contents.self_registered.union(*offered))
    # Its operators alone do not tell it from the portable one.
    if any(path.name == "optimized.yaml" for path in contents.yamls(contents.shipped_libraries)):
        found.add("optimized")
    return found


def _watch(edits: Edits, contents: Contents, read: set[Path]) -> None:
    description = contents.description
    # To edit an app is no reason to configure again, unless that changes what is written here.
    others = contents.code.keys() - contents.kernel_files
    own = {path for path in others if not description.is_in_checkout(path)}
    read = read.union(contents.code, contents.yamls(contents.offered))
    edits.watch("_selbuild_configure_after", read - own)
    if own:
        edits.watch("_selbuild_check_after", own)
        edits.call("_selbuild_check_before", *description.apps)


def _edit_links(edits: Edits, contents: Contents) -> None:
    description = contents.description
    compiled = description.compiled(
        description.shipped & {CORE, *contents.users, *contents.kernel_targets}
    )
    for name, target in compiled.items():
        if target.type.endswith("_LIBRARY") and target.type != "INTERFACE_LIBRARY":
            edits.call("_selbuild_split_sections", name)
    for app in description.apps:
        edits.call("_selbuild_drop_sections", app)
    if description.apps:
        edits.say(f"unused sections are dropped from {listed(description.apps)}")
    xnnpack = BACKENDS["XnnpackBackend"].target
    if with_xnnpack := [app for app in description.apps if xnnpack in description.linked([app])]:
        for app in with_xnnpack:
            edits.call("_selbuild_select_xnnpack", app)
        edits.say(f"XNNPACK is selected in {listed(with_xnnpack)}")
    elif xnnpack in description.shipped:
        edits.say("XNNPACK is left whole: it is selected at a link, and this build links no app")
