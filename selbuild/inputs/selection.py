"""From INPUT arguments and `--keep` to the selection that every command works on."""

from collections.abc import Iterable, Iterator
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
from selbuild.formats.text import STDIN, Mentions, StrPath, as_paths
from selbuild.inputs.paths import Exclude, InputPaths, as_exclusions
from selbuild.inputs.sources import Progress, read_sources
from selbuild.model.frozen import as_list
from selbuild.model.operator import entries_of, malformed_name, operator_name
from selbuild.model.selection import Selection, Source
from selbuild.model.selector import Selector
from selbuild.model.union import merge_sources, merge_warnings
from selbuild.runtime import TARGETS, runtime_named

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
    given = [*read, *map(_kept, dict.fromkeys(as_list(keep)))]
    graph = united(pair for one in graphs for pair in one.items()) if graphs else None
    for runtime in map(runtime_named, TARGETS if graphs or derivatives is not None else ()):
        given, more = runtime.extended(given, graph, derivatives)
        files += more
    if derivatives is not None:
        message = "gradient formulas also call C++ helpers, whose operators are not added"
        hint = "'selbuild training' names them; record a training step for the whole set"
        diagnostics.append(note("incomplete-derivatives", message, help=hint))
    sources = tuple(sorted(given, key=lambda source: (source.name, source.path)))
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
    backends = [name for t in TARGETS for name in runtime_named(t).stock_links.get("backend", ())]
    if name := operator_name(entry):
        operators = entries_of([name], all_overloads="." not in name)
        selector = Selector(operators=operators, hides_delegates=False)
    elif "::" in entry:
        raise _refusal(*malformed_name(entry))
    elif backend not in backends:
        hint = did_you_mean(backend, backends) or "write aten::gelu.out or XnnpackBackend:int8"
        raise _refusal(f"{quoted(backend)} is neither an operator nor a backend", hint)
    elif mark and datatype not in DATATYPES:
        raise _refusal(f"{quoted(datatype)} is no datatype", f"write one of {', '.join(DATATYPES)}")
    else:
        nodes: dict[str, tuple[str, ...]] = {f"any({datatype})": ()} if mark else {}
        selector = Selector(delegates=frozenset([backend]), delegate_nodes={backend: nodes})
    return Source(f"--keep {name or entry}", "--keep", "list", selector)


def _refusal(message: str, hint: str | None) -> SelbuildError:
    return failure("bad-name", f"--keep: {message}", help=hint)
