"""Why ExecuTorch logged a failure, and what mends it."""

from collections.abc import Iterator
from dataclasses import replace

from selbuild.diagnostics import quoted
from selbuild.executorch.backends import Backend, selectable
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.kernels.libraries import kernels_of
from selbuild.executorch.logs import messages
from selbuild.executorch.release.facts import known_releases
from selbuild.executorch.release.stock import BACKENDS, LIBRARIES, PORTABLE, is_prim, library_of
from selbuild.model import failure as words
from selbuild.model.call import DEFAULT_KEY
from selbuild.model.failure import Case, Clarity, Failure
from selbuild.model.finding import CODES, Finding
from selbuild.model.memory import WIDTHS, by_model, together
from selbuild.model.operator import entries_of, namespace_of
from selbuild.model.selector import Selector
from selbuild.model.union import merge_sources
from selbuild.runtime import Context

failures, is_logging = messages.failures, messages.is_logging

_LINK_BACKEND = f"link the backend's library {words.WHOLE}"
_LINK_RUNTIME = (
    f"link the runtime's own library, executorch, {words.WHOLE}; executorch_core has no prim "
    "operators, and a runtime older than the model may lack this one"
)
_ADD_MODEL = "add the model that was being loaded to the inputs; then emit and link again"
_CHECK_DEVICE = "check the device's drivers and system version, or fall back to a model for the CPU"
_LOG = "build ExecuTorch with -DEXECUTORCH_ENABLE_LOGGING=ON, and it logs the cause"
_SAME_RELEASE = "export the model with the release of ExecuTorch that the app links"
_READ_ABOVE = "read the runtime's own messages above this line"
_REFUSALS = ("wrong-arguments", *(code for code in CODES if code.startswith("refused-")))
_OWN_CODES = {
    messages.REGISTRY_FULL: "registry-full",
    messages.ALREADY_REGISTERED: "duplicate-kernel",
}
# The gaps that end in each code.
_CAUSES = {
    messages.OPERATOR_MISSING: words.OPERATOR_GAPS,
    messages.INVALID_ARGUMENT: _REFUSALS,
    messages.NOT_IMPLEMENTED: ("unsupported-node",),
    messages.INVALID_PROGRAM: ("wrong-arguments", "unsupported-file"),
    messages.INTERNAL: ("unsupported-node", "unsupported-file"),
}
_SKEW = "the exporter and the runtime are of different releases"
_UPGRADE = f"{_SAME_RELEASE}, or upgrade the runtime"
_LOAD_WEIGHTS = "pass the .ptd file that was exported with the model, when the app loads the model"
_BAD_FILES = {
    "not-a-program": "the file that the app loaded is not a .pte program",
    "cut-short": "the model's file is cut short or damaged",
    "cut-weights": "the model's .ptd file is cut short or damaged",
}
_FORMATS = {"newer": "newer than the runtime", "older": "older than the runtime reads"}


def explain(failure: Failure, case: Case, context: Context) -> Iterator[Finding]:
    build = case.build if isinstance(case.build, ExecuTorchBuild) else None
    name, where = failure.subject, failure.detail
    match failure.kind:
        case "operator":
            yield replace(_operator(name, build, context), causes=words.OPERATOR_GAPS)
        case "dtype":
            # Float may be what Half was promoted to, and Half would be refused next.
            kernels = build.kernels.items() if build else ()
            askers = [op for op, need in kernels if name in (need.labels or need.other_labels)]
            yield words.refused_dtype(failure, build, _in_any_dtype(*askers))
        case "unhandled-dtype":
            yield words.unhandled_dtype(failure)
        case "backend":
            yield _unlinked_backend(name)
        case "backend-unavailable":
            message = f"{name} is linked, but cannot run on this device"
            yield Finding("backend-failed", name, message, _CHECK_DEVICE)
        case "backend-failed" | "kernel-failed":
            yield _failed_inside(failure)
        case kind if kind in BACKENDS:
            yield _dropped_part(selectable([kind])[0], name, build, context)
        case "duplicate":
            yield _duplicate(name, context)
        case "registry-full":
            yield _full_registry(build, *failure.numbers)
        case "method":
            message = f"the model has no method {quoted(name)}"
            yield Finding("bad-model", name, message, "call a method that was exported")
        case "status":
            yield from _bare_code(failure, case, build, context)
        case "arguments":
            taken, given = failure.numbers
            message = f"{where or 'a kernel'} takes {taken} arguments and got {given}: {_SKEW}"
            yield Finding("release-skew", where, message, _UPGRADE, causes=["wrong-arguments"])
        case "node":
            message = f"{where or 'a backend'} lacks {name or 'a node of the model'}: {_SKEW}"
            causes, symptom = ["unsupported-node"], "hence this line"
            yield Finding("release-skew", name, message, _UPGRADE, causes=causes, symptom=symptom)
        case "weights":
            what = f"the weight {quoted(name)}" if name else "the model's weights"
            message = f"no .ptd file that the app loaded has {what}"
            yield Finding("missing-weights", name, message, _LOAD_WEIGHTS)
        case "pool" | "planned":
            yield _full_pool(failure, case, context)
        case kind if kind in _FORMATS:
            message = f"the model's format is {_FORMATS[kind]}: {_SKEW}"
            yield Finding("release-skew", "", message, _SAME_RELEASE)
        case kind:
            yield Finding("bad-model", "", _BAD_FILES[kind], words.COMPARE_FILE)


def _in_any_dtype(*names: str) -> Selector:
    """A log does not say in which dtypes an operator would have run."""
    keys = {name: [DEFAULT_KEY] for name in names}
    return Selector(operators=entries_of(names), et_kernel_metadata=keys)


def _operator(name: str, build: ExecuTorchBuild | None, context: Context) -> Finding:
    if lack := _without_kernel(name, build, context):
        return lack
    library, given = library_of(name), context.catalog.kernels(name)
    if build and not build.has_operator(name):
        fix = words.SELECT
        if library not in (None, PORTABLE, *build.libraries):
            fix += f", and link the {library} library {words.WHOLE}"
        remedy = _in_any_dtype(name)
        return Finding("operator-missing", name, f"{name} is not selected", fix, remedy=remedy)
    if given and all(kernel.key is not None for kernel in given):
        message = f"{name} is selected, but has only specialised kernels"
        fix = "run 'selbuild check MODEL --kernels ...'"
        return Finding("no-fitting-kernel", name, message, fix)
    fix = _LINK_RUNTIME if is_prim(name) else words.LINK
    if library not in (None, PORTABLE):
        fix = f"link the {library} library {words.WHOLE}, built from this selection"
    message = f"{name} is selected, yet not registered"
    if build is None:
        message = f"{name} is not registered"
        since = [n for n, release in known_releases().items() if release.libraries_with(name)]
        if since and since[0] != next(iter(known_releases())):
            message += f"; it came with ExecuTorch {since[0]}"
            fix = f"upgrade the runtime if it is older than {since[0]}; otherwise {fix}"
        elif not is_prim(name):
            fix = f"if the build is selective, add the model to it; {fix}"
    return Finding("not-linked", name, message, fix, unregistered="operator")


def _without_kernel(name: str, build: ExecuTorchBuild | None, context: Context) -> Finding | None:
    catalog, library = context.catalog, library_of(name)
    if catalog.kernels(name):
        return None
    exists = kernels_of(context).exists(name)
    # A library of the user's own operators says nothing of ExecuTorch's.
    is_covered = namespace_of(name) in map(namespace_of, catalog.implemented)
    fix = "export the model without it, or write a kernel"
    if catalog.libraries and not is_prim(name) and (is_covered or not exists):
        where = "no given library"
        if exists and library in LIBRARIES:
            fix = f"add ExecuTorch's {library} library to the build, and the model to the inputs"
    elif exists is False or (build and name in build.without_kernel):
        where = "no library of this ExecuTorch"
    elif exists is None and namespace_of(name) == "aten":
        where = "no release of ExecuTorch that selbuild knows"
        fix += "; if one of yours has it, pass that with --kernels or --runtime-src"
    else:
        return None
    message = f"{name} is in {where}, so selecting it will not help"
    return Finding("no-kernel", name, message, fix)


def _unlinked_backend(name: str, remark: str = "") -> Finding:
    message = f"{name} is not linked into the app{remark}"
    found = Finding("not-linked", name, message, _LINK_BACKEND, causes=["backend-missing"])
    return replace(found, unregistered="backend")


def _because(failure: Failure) -> str:
    return f"; before that it logged {quoted(failure.detail)}" if failure.detail else ""


def _failed_inside(failure: Failure) -> Finding:
    status = failure.status or 0
    name, known = failure.subject, messages.ERROR_CODES.get(status)
    outcome = f"failed with error {messages.spelled(status)}{_because(failure)}"
    if failure.kind == "kernel-failed":
        fix = "check the shapes, dtypes and dim orders of the model's inputs; no selection mends it"
        message, symptom = f"{name} is linked, but {outcome}", f"hence error {status:#x}"
        return Finding("kernel-failed", name, message, fix, causes=_REFUSALS, symptom=symptom)
    fix = (known and known.next_step) or "read the backend's own messages above this line"
    return Finding("backend-failed", name, f"{name or 'a backend'} is linked, but {outcome}", fix)


def _dropped_part(
    backend: Backend, name: str, build: ExecuTorchBuild | None, context: Context
) -> Finding:
    if build and build.release and not context.checkout:
        context = replace(context, release=build.release)
    is_dropped = build and name in build.dropped.get(backend.name, ())
    if not (is_dropped or backend.uncovered(context) or name in backend.parts(context)):
        message = f"{name} is not in this release's {backend.title}, so selecting will not help"
        fix = "export the model with the runtime's release, or keep the operator on the CPU"
        return Finding("no-kernel", name, message, fix)
    if build and name not in build.dropped.get(backend.name, ()):
        message = f"{name} is kept by this selection, yet the binary dropped it"
        fix = f"build {backend.title} again, with this selection's files"
        return Finding("stale-binary", name, message, fix)
    # Vulkan says the same of a name that it never had.
    fate = "was dropped from" if build else "is not in this build of"
    message = f"{name} {fate} {backend.title}, and a model called it"
    return Finding("node-missing", name, message, _ADD_MODEL, causes=["node-missing"])


def _duplicate(name: str, context: Context) -> Finding:
    if is_prim(name):
        message = f"{name} is registered twice, so the runtime itself is linked twice"
        fix = "link the executorch library into one binary only; give the others executorch_core"
        return Finding("duplicate-kernel", name, message, fix)
    libraries = sorted({kernel.library for kernel in context.catalog.kernels(name)})
    both = f", by {' and by '.join(libraries)}" if len(libraries) > 1 else ""
    return Finding("duplicate-kernel", name, f"{name} is registered twice{both}", words.LINK_ONCE)


def _full_registry(
    build: ExecuTorchBuild | None, limit: int, registered: int, arriving: int
) -> Finding:
    # Early releases leave the last slot empty.
    wanted, size = max(registered + arriving, limit + 1), build.registry_size if build else None
    message = f"the registry has {limit:,} slots, and needs at least {wanted:,}"
    if size == limit:
        fix = (
            f"raise emit's --extra-kernels by at least {wanted - limit}, "
            "or stop linking a library that was not built from this selection"
        )
        return Finding("registry-too-small", "", message, fix)
    if size is not None and size >= wanted:
        message += f"; this selection gives it {size:,}"
        return Finding("stale-binary", "", message, words.CLEAN_BUILD)
    fix = (
        f"link fewer libraries, or build ExecuTorch with -DMAX_KERNEL_NUM={wanted} or more; "
        "libraries that had yet to register need slots too"
    )
    return Finding("registry-full", "", message, fix)


def _bare_code(
    failure: Failure, case: Case, build: ExecuTorchBuild | None, context: Context
) -> Iterator[Finding]:
    status = failure.status or 0
    error, known = f"error {messages.spelled(status)}", messages.ERROR_CODES.get(status)
    meaning = known.meaning if known else "selbuild does not know this code"
    code = _OWN_CODES.get(status, "error-code")
    otherwise = _READ_ABOVE if case.is_logging or failure.detail else _LOG
    fix = (known and known.next_step) or otherwise
    if status == messages.NOT_FOUND and case.models:
        backends = {name for model in case.models for name in model.selector.delegates}
        unknown = backends - context.links - (build.backends if build else frozenset())
        for name in sorted(unknown or backends):
            yield _unlinked_backend(name, f", to judge by {error}")
        if backends:
            return
        meaning = "something was not found, and it is no backend, since these models use none"
        fix = f"check that this is the model that failed, and that its .ptd file is loaded; {fix}"
    elif status == messages.OPERATOR_MISSING and case.models:
        # This stands only if no gap takes its place.
        code = "not-linked"
        meaning = "the build has the models' operators, yet one is not registered"
        fix = f"link the kernel libraries and the runtime {words.WHOLE}, and build again"
    elif status in (messages.OPERATOR_MISSING, messages.NOT_FOUND):
        fix = f"{words.PASS_MODEL}; or {fix}"
    doubt = ", if it is ExecuTorch's" if failure.clarity == Clarity.GUESS else ""
    message, causes = f"{error}{doubt}: {meaning}{_because(failure)}", _CAUSES.get(status, ())
    number = f"{status:#x}"
    yield Finding(code, number, message, fix, causes=causes, symptom=f"hence error {number}")


def _full_pool(failure: Failure, case: Case, context: Context) -> Finding:
    models = by_model(merge_sources(case.models).memory)
    needs = [[together(own, width, context.release) for width in WIDTHS] for own in models.values()]
    # A firmware's printf may not print the numbers.
    asked, left = failure.numbers if len(failure.numbers) == 2 else (0, 0)
    if failure.kind == "planned":
        pool, sizes = "a planned buffer", [[p.planned for p in pools] for pools in needs]
    elif failure.detail:
        pool = f"the temporary pool, which {failure.detail} draws on,"
        sizes = [[max(p.temporary, asked) for p in pools] for pools in needs]
    elif needs and asked > max(pools[-1].method_without_temporary for pools in needs):
        pool = "the pool that the app takes the planned buffers from"
        sizes = [[max(p.planned, asked) + p.method_without_temporary for p in ps] for ps in needs]
    else:
        pool = "the method pool, from which some apps also take the planned buffers,"
        sizes = [[p.method_without_temporary for p in pools] for pools in needs]
    message = f"{pool} is too small"
    message += f": {asked:,} bytes were asked for, and {left:,} were left" if asked else ""
    if not sizes:
        more = f"at least {asked - left:,} bytes larger" if asked else "larger"
        fix = f"make it {more}; pass the model too, to have its size: selbuild diagnose LOG MODEL"
    else:
        narrow, wide = map(max, zip(*sizes, strict=True))
        fix = f"give it {narrow:,} bytes on a 32-bit target, or {wide:,} on a 64-bit one"
        fix += "; emit writes these sizes to selbuild_memory.h"
    return Finding("out-of-memory", "", message, fix)
