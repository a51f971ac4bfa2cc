"""Has each app of a CMake build drop unused sections, and judges it once it is linked."""

from collections.abc import Collection, Sequence
from pathlib import Path

from selbuild.binary.packages import read_binaries
from selbuild.diagnostics import Diagnostic, Location, counted, error, listed
from selbuild.executorch.binary.contents import ExecuTorchBinary
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.cmake.contents import PRIM_FILE, Contents
from selbuild.executorch.cmake.description import CORE
from selbuild.executorch.cmake.edits import Edits
from selbuild.executorch.kernels.checkout import self_registered
from selbuild.executorch.kernels.registry import DEFAULT_SLOTS
from selbuild.executorch.release.stock import BACKENDS, is_prim, library_of
from selbuild.formats.selector_file import dumps
from selbuild.model.finding import LINK_WHOLE, Finding
from selbuild.model.selection import Selection, Source
from selbuild.model.selector import Selector, in_no_dtype
from selbuild.runtime import Context

# The folder of the headers that an app may include.
INCLUDE = "cmake/include"


def expected_by_app(
    contents: Contents,
    build: ExecuTorchBuild,
    selection: Selection,
    declared: Collection[str],
    is_second_stage: bool,
) -> dict[str, Selector]:
    """For each app, what the models need of the libraries that it links."""
    description, wanted = contents.description, selection.selector
    # A list of names may stand for overloads that have no kernel.
    called = {name for name in wanted.et_kernel_metadata if build.has_operator(name)}
    found = {}
    for app in description.apps or [""]:
        linked = description.linked([app]) if app else description.shipped
        names = {name for library in linked for name in contents.offered.get(library, ())}
        files = contents.files_of(linked.intersection(contents.users))
        names.update(name for path in files for name, _ in self_registered(contents.code[path]))
        names &= called if is_second_stage else build.selector.operators.keys()
        if any(path.name == PRIM_FILE for path in files):
            names.update(filter(is_prim, called))
        backends = {name for name, stock in BACKENDS.items() if stock.target in linked}
        if is_second_stage and linked >= description.prebuilt:
            names |= {name for name in called if library_of(name) not in declared}
            backends |= wanted.delegates.difference(declared)
        found[app] = in_no_dtype(names, delegates=wanted.delegates & backends)
    return found


def edit_links(
    edits: Edits, contents: Contents, build: ExecuTorchBuild, expected: dict[str, Selector]
) -> None:
    description = contents.description
    users = description.shipped & {CORE, *contents.users, *contents.kernel_targets}
    cut = description.linked(BACKENDS[name].target for name in build.dropped.keys() & BACKENDS)
    for name, target in description.compiled(users | cut).items():
        if target.type.endswith("_LIBRARY") and target.type != "INTERFACE_LIBRARY":
            edits.call("_selbuild_split_sections", name)
    for name, target in description.compiled(description.shipped & {*contents.users}).items():
        if name in description.apps or not description.is_in_checkout(target.directory):
            edits.call("_selbuild_include", name, INCLUDE)
    for app in description.apps:
        needs = edits.write(f"cmake/expected/{app}.yaml", dumps(expected[app]))
        edits.call("_selbuild_drop_sections", app)
        edits.call("_selbuild_check_link", app, needs, build.registry_size or 0)
    if description.apps:
        edits.say(f"unused sections are dropped from {listed(description.apps)}")


def judge_app(
    path: Path, needs: Sequence[Source], slots: int, context: Context
) -> tuple[str, list[Diagnostic]]:
    """One line about it, and what is sure to stop it. Raises SelbuildError if it is unreadable."""
    binary = read_binaries(path)[0]
    held, place = ExecuTorchBinary(binary), Location(str(path))

    problems = []
    for found in (a for a in context.runtime.judge(held, needs, context) if isinstance(a, Finding)):
        # It may register a kernel's name in an unseen way. A backend's is in every embedded model.
        is_gone = found.code == "backend-missing" or (
            found.code == "operator-missing" and not held.holds(found.subject.encode() + b"\0")
        )
        if found.code == "duplicate-kernel":
            problems.append(found.at(place))
        # What is not here may be in a library that it loads.
        elif is_gone and not held.absent_libraries:
            message = f"{found.subject} is selected, but lost at the link"
            problems.append(error("lost-at-link", message, place, LINK_WHOLE))
    kernels, slots = sum(map(len, held.keys.values())), slots or DEFAULT_SLOTS
    if kernels > slots:
        message = f"it registers {kernels} kernels, and its registry has {counted(slots, 'slot')}"
        hint = "raise MAX_KERNEL_NUM, or --extra-kernels, where ExecuTorch is built"
        problems.append(error("registry-too-small", message, place, hint))
    size = sum(image.size for image in binary.images)
    holds = f"{counted(kernels, 'kernel')} and {counted(len(held.backends), 'backend')}"
    return f"{path.name} has {size:,} bytes of code and data, with {holds}", problems
