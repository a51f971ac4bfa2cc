"""Leaves out the kernel sources that no model needs, and gives each of the rest its own table."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from selbuild.diagnostics import listed
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.cmake.contents import Contents
from selbuild.executorch.cmake.edits import Edits, is_replaceable, unused_sources
from selbuild.executorch.dtypes import header as dtype_header
from selbuild.executorch.dtypes.rules import EVERY_DTYPE
from selbuild.executorch.kernels.checkout import UNITS, RuntimeSources
from selbuild.formats.cpp import IDENTIFIER
from selbuild.model.operator import namespace_of

_REGISTERS = re.compile(r"\bEXECUTORCH_LIBRARY\b|\bregister_(?:kernels?|backend)\b")
_HEADER = re.compile(r'(\w+\.h)[>"]')
_BLAS = "eigen_blas"
_BLAS_CALL = re.compile(
    r"\bi?[sdcz]{1,2}(?:(?:g[eb]|[st][ybpr]|h[ebp])(?:[ms][mv]|r\w{0,2})"
    r"|a(?:xpy|sum|max|min)|copy|dot\w*|nrm2|rot\w*|scal|swap)_\s*\("
)


def called_labels(contents: Contents, sources: RuntimeSources) -> frozenset[str]:
    """Those of the kernels that the app calls itself, since no model shows how it calls them."""
    description, code = contents.description, sources.code
    own = {path for path in contents.code if not description.is_in_checkout(path)}
    own |= contents.files_of(set(description.apps).intersection(contents.users))
    called = _called(contents, sources, own - contents.kernel_files)
    return frozenset[str]().union(*(code.facts(f, code.defined_in(f)).labels for f in called))


def edit_kernel_sources(
    edits: Edits, contents: Contents, sources: RuntimeSources, build: ExecuTorchBuild
) -> None:
    code, description = sources.code, contents.description
    # A library that nothing links has no say in the kernels that it shares with a linked one. It
    # would keep every portable kernel that an optimized one overrides.
    linked = description.in_binaries & contents.offered.keys()
    by_all, reasons = _unused(contents, sources, build, contents.offered)
    by_linked, _ = _unused(contents, sources, build, linked)
    for reason in reasons:
        edits.say(reason)
    behind_linked = description.linked(linked)
    for name, target in description.compiled(contents.users).items():
        unused = by_linked if name in behind_linked else by_all
        eligible = contents.kernel_files if name in contents.kernel_targets else set()
        units = [(s, path) for s, path in target.files() if path.suffix in UNITS]
        # ExecuTorch's own switch would bring in its own table, which refuses what it does not list.
        has_switch = any(
            word.startswith(dtype_header.DEFINITIONS[0]) for word in target.definitions
        )
        left_out, narrowed = [source for source, path in units if path in unused], 0
        edits.leave_out(name, left_out)
        for source, path in units:
            is_kernel = (
                path in eligible or path in contents.registering_files or path in sources.stock
            )
            if (
                is_kernel
                and path not in unused
                and path in code.registered
                and is_replaceable(source)
            ):
                labels = code.labels_of(path)
                rows = {
                    k: v for k, v in build.dtypes.labels.items() if k in labels and v != EVERY_DTYPE
                }
                if rows or has_switch or (build.is_tracing and labels):
                    preamble = dtype_header.preamble(None if build.is_tracing else rows)
                    edits.wrap(name, source, path, preamble)
                    narrowed += bool(rows)
        if left_out or narrowed:
            compiled = f"{name} compiles {len(units) - len(left_out)} of {len(units)} files"
            edits.say(f"{compiled}, {narrowed} of them for fewer dtypes" if narrowed else compiled)
    _edit_blas(edits, contents, by_linked)


def _edit_blas(edits: Edits, contents: Contents, unused: set[Path]) -> None:
    """Eigen's routines are all compiled, unless what links them is left with no call of one."""
    description = contents.description
    targets = description.compiled(description.targets)
    callers = [name for name, target in targets.items() if _BLAS in target.links]
    # With no app, or with a caller that is not read, there may be calls that are not seen.
    is_seen = description.apps and not description.compile_all and set(callers) <= {*contents.users}
    texts = (text for path, text in contents.code.items() if path not in unused)
    if _BLAS in targets and is_seen and not any(map(_BLAS_CALL.search, texts)):
        edits.leave_out(_BLAS, targets[_BLAS].sources + targets[_BLAS].c_sources)
        edits.say(f"{_BLAS} is not compiled, since no kernel calls it")


def _unused(
    contents: Contents, sources: RuntimeSources, build: ExecuTorchBuild, libraries: Collection[str]
) -> tuple[set[Path], list[str]]:
    """The sources that `libraries` can do without, and why a library needs all of its own."""
    if contents.description.compile_all:
        return set(), []
    description, code = contents.description, sources.code
    units = {path for path in contents.kernel_files if path.suffix in UNITS}
    # ExecuTorch's own sources that register themselves, but nothing that is selected.
    idle = {
        path
        for path in units & sources.stock
        if 0 < len(_REGISTERS.findall(contents.code[path])) <= len(code.registered[path])
        and not any(build.has_operator(name) for name, _ in code.registered[path])
    }
    # These are compiled whatever they define.
    registering = {path for path in units if _REGISTERS.search(contents.code[path])}
    kept = (registering - idle) | (contents.code.keys() - units)
    for name, target in description.compiled(contents.users).items():
        is_fixed = name not in contents.kernel_targets
        kept |= {path for source, path in target.files() if is_fixed or not is_replaceable(source)}
    wanted: set[str] = set()
    kernels, reasons = set(sources.functions), []
    for library, offered in contents.offered.items():
        declared = (kernel for some in offered.values() for kernel in some)
        functions = {(k.operator, (k.function or "").rpartition("::")[2]) for k in declared}
        kernels.update(function for _, function in functions)
        if library not in libraries:
            continue
        needed = {function for operator, function in functions if build.has_operator(operator)}
        wanted |= needed
        behind = description.compiled(description.linked([library])).values()
        files = units.intersection(path for target in behind for _, path in target.files())
        unseen = needed.difference(*map(code.exports, files))
        if files and (unseen or library in contents.unread):
            why = f"no source defines {listed(sorted(unseen))}" if unseen else "it is unread"
            reasons.append(f"every kernel source of {library} is compiled, since {why}")
            kept |= files
    wanted |= _names(contents, kept & contents.code.keys())
    wanted |= _called(contents, sources, kept & contents.code.keys())
    # An app that is linked later may have kernels of its own that use ExecuTorch's helpers.
    helpers = sources.stock if description.apps else set()
    optional = {path for path in units - kept if path in helpers or code.exports(path) & kernels}
    exports = {path: code.exports(path) if path in optional else set() for path in units}
    for path in idle - kept:
        # A namespace in the macro only looks like an export. With none at all, a file would stay.
        namespaces = {namespace_of(name) for name, _ in code.registered[path]}
        exports[path] = code.exports(path) - namespaces | {path.name}
    # A header's templates can hide a call, so to include a source's own header is to use it.
    exports |= {path: names | {f"{path.stem}.h"} for path, names in exports.items() if names}

    def mentions(path: Path) -> set[str]:
        return code.mentions(path).union(_HEADER.findall(contents.code[path]))

    return unused_sources(exports, mentions, wanted), reasons


def _called(contents: Contents, sources: RuntimeSources, paths: Iterable[Path]) -> set[str]:
    """The kernels that `paths`, or a prebuilt library, may call."""
    names = _names(contents, paths) | contents.prebuilt.functions
    # The generated `add_outf` calls whichever kernel of `add` fits its arguments.
    stems = (name.removesuffix("outf") for name in names if name.endswith("_outf"))
    starts = tuple(start + stem for stem in stems for start in ("", "opt_"))
    known = (f for f in sources.functions if sources.code.defined_in(f))
    return {function for function in known if function in names or function.startswith(starts)}


def _names(contents: Contents, paths: Iterable[Path]) -> set[str]:
    return {name for path in paths for name in IDENTIFIER.findall(contents.code[path])}
