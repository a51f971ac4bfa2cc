"""From INPUT arguments and `--keep` to the selection that every command works on."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from selbuild.collect import united
from selbuild.diagnostics import (
    Diagnostic,
    SelbuildError,
    did_you_mean,
    failure,
    listed,
    note,
    quoted,
    warning,
)
from selbuild.executorch.backends import BACKENDS
from selbuild.formats.mentions import Mentions
from selbuild.formats.text import STDIN, StrPath, as_paths
from selbuild.inputs.folders import Exclude, as_exclusions
from selbuild.inputs.paths import InputPaths
from selbuild.inputs.sources import Progress, read_sources
from selbuild.model.frozen import as_list
from selbuild.model.names import malformed_name, operator_name
from selbuild.model.operator import entries_of
from selbuild.model.selection import Selection, Source
from selbuild.model.selector import Selector
from selbuild.model.union import merge_sources, merge_warnings

DATATYPES = ("fp32", "fp16", "bf16", "int8", "int4")


def read_selection(
    inputs: StrPath | Iterable[StrPath],
    *,
    derivatives: StrPath | None = None,
    exclude: Exclude = (),
    keep: str | Iterable[str] = (),
    progress: Progress = iter,
) -> Selection:
    """Reads and merges files, directories, `-` and `@list` files of any shape.

    A dependency graph among them extends the PyTorch inputs. So does `derivatives`, the path of
    a `derivatives.yaml` or the word `installed`, for operators that are trained. Directories do
    not contribute the paths in `exclude`, where a `str` may also be a glob. `keep` makes room
    for later models, as `--keep` does. `progress` wraps the loop over the files.

    Raises SelbuildError with the problems of all the inputs.
    """
    exclusions = as_exclusions(exclude)
    paths = InputPaths(as_paths(inputs), exclusions)
    read, graphs = read_sources(paths, progress)
    diagnostics = [*paths.diagnostics, *(() if exclusions is exclude else exclusions.typos())]
    files = sorted(
        [*(Path(path) for path in paths.files if path != STDIN), *paths.containers.values()]
    )
    extensions: list[Callable[[Source], Source]] = []
    if derivatives is not None:
        from selbuild.pytorch.derivatives import read_derivatives
        from selbuild.pytorch.training import add_derivative_operators

        formulas = read_derivatives(derivatives)
        files += formulas.files
        extensions.append(lambda source: add_derivative_operators(source, formulas))
        message = "gradient formulas also call C++ helpers, whose operators are not added"
        hint = "'selbuild training' names them; record a training step for the whole set"
        diagnostics.append(note("incomplete-derivatives", message, help=hint))
    if graphs:
        from selbuild.pytorch.dependencies import add_dependencies

        graph = united(pair for graph in graphs for pair in graph.items())
        extensions.append(lambda source: add_dependencies(source, graph))
    given = [*read, *map(_kept, dict.fromkeys(as_list(keep)))]
    sources = tuple(
        sorted((_extended(s, extensions) for s in given), key=lambda s: (s.name, s.path))
    )
    # In ExecuTorch a kept operator has every dtype on purpose, and widens no other.
    is_keyed = any(source.selector.et_kernel_metadata for source in sources)
    diagnostics += merge_warnings([s for s in sources if not is_keyed or s.path != "--keep"])
    merged = merge_sources(sources)
    return Selection(merged, sources, (*diagnostics, *_idle_keys(sources, merged)), tuple(files))


def _idle_keys(sources: Iterable[Source], merged: Selector) -> Iterator[Diagnostic]:
    """Kernel keys only narrow an operator that some input selects."""
    for source in sources:
        keyed = source.selector.et_kernel_metadata
        if idle := sorted(name for name in keyed if not merged.is_operator_selected(name)):
            message = f"no input selects {listed(idle)}, so et_kernel_metadata has no effect there"
            place = Mentions().locate(source, idle[0])
            yield warning("not-selected", message, place, "list it under 'operators' too")


def _extended(source: Source, extensions: list[Callable[[Source], Source]]) -> Source:
    """A dependency may have a gradient, and a gradient dependencies, so this repeats."""
    before = None
    while not source.is_for_executorch and source != before:
        before = source
        for extend in extensions:
            source = extend(source)
    return source


def load(path: StrPath) -> Selector:
    """The selector of one input of any shape, with each operator marked with its model.

    Raises SelbuildError with all the input's problems.
    """
    selection = read_selection(path)
    if len(selection.sources) > 1:
        return selection.selector
    (source,) = selection.sources
    operators = {
        n: op.for_models(source.models_of(n)) for n, op in source.selector.operators.items()
    }
    memory = tuple(method.of(source.name) for method in source.selector.memory)
    return source.selector.model_copy(update={"operators": operators, "memory": memory})


def as_selection(value: Selection | Selector) -> Selection:
    """Lets the library's functions take a selector that was made in code."""
    if isinstance(value, Selection):
        return value
    source = Source("selector", "<selector>", "selector", value)
    return Selection(merge_sources([source]), (source,))


def _kept(entry: str) -> Source:
    """Of an operator, a backend, or `BACKEND:DATATYPE`. Raises SelbuildError."""
    backend, mark, datatype = (entry := entry.strip()).partition(":")
    if name := operator_name(entry):
        operators = entries_of([name], all_overloads="." not in name)
        selector = Selector(operators=operators, hides_delegates=False)
    elif "::" in entry:
        raise _refusal(*malformed_name(entry))
    elif backend not in BACKENDS:
        hint = did_you_mean(backend, BACKENDS) or "write aten::gelu.out or XnnpackBackend:int8"
        raise _refusal(f"{quoted(backend)} is neither an operator nor a backend", hint)
    elif mark and datatype not in DATATYPES:
        raise _refusal(f"{quoted(datatype)} is no datatype", f"write one of {', '.join(DATATYPES)}")
    else:
        nodes: dict[str, tuple[str, ...]] = {f"any({datatype})": ()} if mark else {}
        selector = Selector(delegates=frozenset([backend]), delegate_nodes={backend: nodes})
    return Source(f"--keep {name or entry}", "--keep", "list", selector)


def _refusal(message: str, hint: str | None) -> SelbuildError:
    return failure("bad-name", f"--keep: {message}", help=hint)
