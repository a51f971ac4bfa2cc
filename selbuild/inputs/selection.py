"""From INPUT arguments and `--keep` to the selection, with each input named after its model."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from selbuild.binary.detect import NATIVE
from selbuild.collect import grouped, united
from selbuild.diagnostics import (
    Diagnostic,
    Location,
    SelbuildError,
    did_you_mean,
    error,
    failure,
    gathered,
    listed,
    note,
    quoted,
    warning,
)
from selbuild.formats.file_kinds import (
    C_SUFFIXES,
    MODEL_SUFFIXES,
    NO_INPUT,
    TEXT_SUFFIXES,
    ZIP,
    kind_by_signature,
    opens_with_selector_key,
)
from selbuild.formats.selector import Content, read_text_input, read_trace
from selbuild.formats.text import (
    STDIN,
    Buffer,
    Mentions,
    StrPath,
    as_paths,
    decode,
    display_path,
    log_text,
    open_buffer,
    reject_broken_text,
)
from selbuild.inputs.classify import is_trace_log, model_arrays
from selbuild.inputs.paths import Exclude, InputPaths, as_exclusions
from selbuild.model.features import with_weights
from selbuild.model.frozen import as_list
from selbuild.model.operator import entries_of, malformed_name, operator_name
from selbuild.model.selection import DependencyGraph, Selection, Source
from selbuild.model.selector import Selector
from selbuild.model.union import merge_sources, merge_warnings
from selbuild.runtime import OF_BINARIES, TARGETS, runtime_named

DATATYPES = ("fp32", "fp16", "bf16", "int8", "int4")

_SUFFIXES = (*MODEL_SUFFIXES, *TEXT_SUFFIXES)
# Wraps the loop over the files, for example in a progress bar.
Progress = Callable[[list[str]], Iterable[str]]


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
    entries = source.selector.operators
    operators = {name: entries[name].for_models(source.models_of(name)) for name in entries}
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


def read_contents(data: Buffer, path: str) -> list[Content | DependencyGraph]:
    """One for each file, or for each model in C source."""
    if kind_by_signature(data):
        return [read_model(data, path)]
    if data[:8].startswith(NATIVE):
        if models := runtime_named(OF_BINARIES).embedded_models(data, path):
            return [Content("pte", selector, array=name) for name, selector in models]
        raise failure("build-as-input", "this is a binary that embeds no model", path, NO_INPUT)
    if opens_with_selector_key(data):
        return [read_text_input(decode(data, path), path)]
    if is_trace_log(data):
        text = log_text(data)
        reject_broken_text(text, path)
        return [Content("trace", read_trace(text, path))]
    if arrays := model_arrays(data, path):
        return [read_model(array.read(), path)._replace(array=array.name) for array in arrays]
    return [read_text_input(decode(data, path), path)]


def read_model(data: Buffer, path: str) -> Content:
    kind = kind_by_signature(data) or ZIP
    if kind.target is None:
        raise kind.refusal(path)
    runtime = runtime_named(kind.target)
    return Content(runtime.model_shape, runtime.read_model(data, path))


def read_sources(
    paths: InputPaths, progress: Progress
) -> tuple[list[Source], list[DependencyGraph]]:
    """Adds to the diagnostics of `paths`, and raises SelbuildError if one is an error."""
    diagnostics = paths.diagnostics
    sources: list[Source] = []
    named_after_file: list[Source] = []
    graphs = []
    for path in progress(paths.files):
        problems: list[Diagnostic] = []
        with gathered(problems), open_buffer(path) as data:
            contents = read_contents(data, display_path(path))
        if problems:
            diagnostics += paths.with_way_out(path, problems)
            continue
        for content in contents:
            if not isinstance(content, Content):
                graphs.append(content)
                continue
            source, names_itself = _source(path, content)
            if len(contents) > 1:
                source = replace(source, name=f"{source.name}/{content.array}")
            (sources if names_itself else named_after_file).append(source)
    sources = with_weights([*sources, *_told_apart(named_after_file)])
    diagnostics += (found for source in sources for found in _suspicions(source))
    if any(diagnostic.severity == "error" for diagnostic in diagnostics):
        raise SelbuildError(*diagnostics)
    if not sources:
        message = "no model, selector or operator list was given"
        hint = "a dependency graph only extends the models that are given with it"
        raise SelbuildError(
            *diagnostics, error("no-inputs", message, help=hint if graphs else None)
        )
    return sources, graphs


def _suspicions(source: Source) -> Iterator[Diagnostic]:
    selector, place = source.selector, Location(source.path)
    if selector.is_empty and not selector.delegates:
        hint = "check the step that writes it"
        yield warning("selects-nothing", "this input selects nothing", place, hint)
    for name in (*selector.kernel_metadata, *selector.custom_classes, *selector.build_features):
        if "\ufffd" in name:
            message = f"{quoted(name)} has a letter that is not in Unicode, so it matches nothing"
            yield warning("bad-name", message, place, "save the file as UTF-8")


def _source(path: str, content: Content) -> tuple[Source, bool]:
    """The source, and whether its content, not its file, gave it its name."""
    shape, selector, model, array = content
    default = () if model is None else (model,)
    recorded = {operator.debug_info for operator in selector.operators.values()}
    # Upstream writes a null where it knows no model.
    named = {k: {_model_name(t.strip()) for t in k or default if t != "None"} for k in recorded}
    models = {key: tuple(sorted(names)) or None for key, names in named.items()}
    file = Path(path)
    file_name = file.stem if array is not None and file.suffix.lower() in C_SUFFIXES else file.name
    name, names_itself = "stdin" if path == STDIN else _stem(file_name), False
    first, *others = set(models.values()) or [None]
    if first and len(first) == 1 and not others:
        # Every operator is for one model, so the file is that model.
        name, names_itself, models = first[0], True, dict.fromkeys(models)
    if any(before != after for before, after in models.items()):
        entries = selector.operators.values()
        operators = {entry.name: entry.for_models(models[entry.debug_info]) for entry in entries}
        selector = selector.model_copy(update={"operators": operators})
    return Source(name, display_path(path), shape, selector), names_itself


@lru_cache(maxsize=16384)
def _model_name(text: str) -> str:
    """Upstream records a model's path, which would tie the output to one machine."""
    path = PureWindowsPath(text)  # Splits at both kinds of slash.
    return _stem(path.name) or text if path.root or text.lower().endswith(_SUFFIXES) else text


def _stem(file_name: str) -> str:
    stem, suffix = os.path.splitext(file_name)  # noqa: PTH122 - the name may hold a backslash
    return _stem(stem) if suffix.lower() in _SUFFIXES else _encodable(file_name)


def _encodable(name: str) -> str:
    """The same text under any locale, whatever bytes the file system holds."""
    return name.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def _told_apart(sources: list[Source]) -> Iterator[Source]:
    """Different models in files of one name get their directories in front."""
    for namesakes in grouped((source.name, source) for source in sources).values():
        if all(source.selector == namesakes[0].selector for source in namesakes[1:]):
            yield from namesakes
            continue
        directories = [Path(source.path).parent.resolve() for source in namesakes]
        levels = zip(*(directory.parts for directory in directories), strict=False)
        shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
        for source, directory in zip(namesakes, directories, strict=True):
            name = "/".join([*map(_encodable, directory.parts[shared:]), source.name])
            yield replace(source, name=name)
