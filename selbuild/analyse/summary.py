"""What a selection holds, which model needs what, and what is left unrestricted."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from selbuild.collect import grouped, united
from selbuild.diagnostics import did_you_mean, failure, quoted
from selbuild.model.build import Build, Target
from selbuild.model.dtype import DType, in_code_order
from selbuild.model.memory import WIDTHS, Pools, by_model, together, uncounted_in
from selbuild.model.operator import Operator
from selbuild.model.selection import Selection, Source, Unrestricted, as_source
from selbuild.model.selector import UNLISTED_NODES, Selector
from selbuild.runtime import Context


@dataclass(frozen=True)
class NodeUse:
    backend: str
    # Its kind, then the datatypes of its values: `Gelu(fp32) -> fp32`.
    node: str
    models: tuple[str, ...]

    @property
    def kind(self) -> str:
        return self.node.partition("(")[0]

    @property
    def datatypes(self) -> str:
        return self.node.partition("(")[2].replace(")", "")


def node_uses(merged: Selector) -> tuple[NodeUse, ...]:
    return tuple(
        NodeUse(backend, node, models)
        for backend, nodes in merged.delegate_nodes.items()
        for node, models in nodes.items()
        if node != UNLISTED_NODES
    )


@dataclass(frozen=True)
class ModelUse:
    name: str
    operators: tuple[str, ...]
    # What the build would lose without this model.
    own_operators: tuple[str, ...]
    own_kernel_dtypes: tuple[tuple[str, DType], ...]
    own_classes_and_features: tuple[str, ...]
    # Backends and kernel libraries.
    own_links: tuple[str, ...] = ()
    # What it delegates, and of that what no other model does.
    nodes: tuple[NodeUse, ...] = ()
    own_nodes: tuple[NodeUse, ...] = ()
    # None if no known release runs it, or only its operators' names are known.
    oldest_release: str | None = None
    # By the bits of a pointer, with all its methods loaded.
    memory: Mapping[int, Pools] = field(default_factory=dict)
    # The backends and kernels that allocate more for themselves.
    uncounted: tuple[str, ...] = ()


@dataclass(frozen=True)
class KernelUse:
    """A PyTorch kernel tag, or an ExecuTorch operator or label."""

    name: str
    dtypes: tuple[DType, ...]
    # Kept too, because the kernel may ask for them although no tensor has them.
    implied_dtypes: tuple[DType, ...] = ()


@dataclass(frozen=True)
class Summary:
    all_operators: bool
    # `debug_info` holds the models that need each.
    operators: tuple[Operator, ...]
    models: tuple[ModelUse, ...]
    kernels: tuple[KernelUse, ...]
    # Each name with the inputs that need it.
    custom_classes: Mapping[str, tuple[str, ...]]
    build_features: Mapping[str, tuple[str, ...]]
    delegates: Mapping[str, tuple[str, ...]]
    unrestricted: tuple[Unrestricted, ...]
    library_users: Mapping[str, tuple[str, ...]]
    target: Target
    # Whether `match` left operators out.
    is_filtered: bool = False
    nodes: tuple[NodeUse, ...] = ()

    @property
    def libraries(self) -> tuple[str, ...]:
        """The kernel libraries that the app must link."""
        return tuple(self.library_users)


def summary_of(
    selection: Selection, context: Context, match: tuple[str, ...], models: tuple[str, ...]
) -> Summary:
    selector, sources = selection.selector, selection.sources
    build = context.plan(selection).build
    classes = united((name, [s.name]) for s in sources for name in s.selector.custom_classes)
    features = united((name, [s.name]) for s in sources for name in s.selector.build_features)
    delegates = united((name, s.users_of(name)) for s in sources for name in s.selector.delegates)
    libraries = _library_users(selector, build, context)
    links = {**delegates, **{f"the {name} library": users for name, users in libraries.items()}}
    summary = Summary(
        all_operators=selector.include_all_operators,
        operators=tuple(selector.operators.values()),
        models=tuple(_model_uses(selection, {**classes, **features}, links, context)),
        kernels=tuple(_kernels(selector, build, context)),
        custom_classes=classes,
        build_features=features,
        delegates=delegates,
        unrestricted=tuple(_unrestricted(sources, build, context)),
        target=build.target,
        library_users=libraries,
        nodes=node_uses(selector),
    )
    if models:
        summary = _of_models(summary, sources, models)
    if match:
        summary = replace(
            summary,
            operators=tuple(op for op in summary.operators if _fits(op.name, match)),
            kernels=tuple(kernel for kernel in summary.kernels if _fits(kernel.name, match)),
            nodes=tuple(use for use in summary.nodes if _fits(use.node, match)),
            is_filtered=True,
        )
    return summary


def _library_users(
    selector: Selector, build: Build, context: Context
) -> dict[str, tuple[str, ...]]:
    users: dict[str, set[str]] = {name: set() for name in sorted(build.links.get("library", ()))}
    for entry, names in context.operators(as_source(selector)) if users else ():
        for library in users.keys() & context.runtime.libraries(names, context):
            users[library].update(entry.debug_info or ())
    return {library: tuple(sorted(models)) for library, models in users.items()}


def _kernel_dtypes(selector: Selector) -> dict[str, set[DType]]:
    """The dtypes that a selector itself names for each kernel."""
    found = {tag: {DType[n] for n in names} for tag, names in selector.kernel_metadata.items()}
    for name in selector.et_kernel_metadata:
        for call in selector.calls(name) or ():
            found.setdefault(name, set()).update(call.dtypes)
    return found


def _kernels(selector: Selector, build: Build, context: Context) -> Iterator[KernelUse]:
    needs = context.needs(build, as_source(selector))
    asked = {
        need.kernel: need.dtypes.keys() for need in needs if need.is_selective and not need.opening
    }
    for name, dtypes in sorted(_kernel_dtypes(selector).items()):
        implied = set(asked.get(name, ())) - dtypes
        if dtypes:
            yield KernelUse(name, in_code_order(dtypes), in_code_order(implied))


def _model_uses(
    selection: Selection,
    others: Mapping[str, tuple[str, ...]],
    links: Mapping[str, tuple[str, ...]],
    context: Context,
) -> Iterator[ModelUse]:
    sources = selection.sources
    dated = (context.runtime.oldest_releases(source, context) for source in sources)
    oldest = {model: release for found in dated for model, release in found.items()}
    methods = by_model(selection.selector.memory)
    entries = selection.selector.operators.values()
    used = grouped((model, entry) for entry in entries for model in entry.debug_info or ())
    delegated = grouped((m, use) for use in node_uses(selection.selector) for m in use.models)
    bare = (s.name for s in sources if not (s.selector.operators or s.selector.delegate_nodes))
    named = ((s.name, *pair) for s in sources for pair in _kernel_dtypes(s.selector).items())
    users = united(((kernel, d.value), [name]) for name, kernel, dtypes in named for d in dtypes)
    own_pairs = grouped((names, (kernel, DType(code))) for (kernel, code), names in users.items())
    for model in sorted({*used, *delegated, *bare}):
        operators = used.get(model, ())
        own = methods.get(model, ())
        yield ModelUse(
            name=model,
            operators=tuple(operator.name for operator in operators),
            own_operators=tuple(op.name for op in operators if op.debug_info == (model,)),
            own_kernel_dtypes=tuple(own_pairs.get((model,), ())),
            own_classes_and_features=tuple(n for n, users in others.items() if users == (model,)),
            own_links=tuple(name for name, users in links.items() if users == (model,)),
            nodes=tuple(delegated.get(model, ())),
            own_nodes=tuple(use for use in delegated.get(model, ()) if use.models == (model,)),
            oldest_release=oldest.get(model),
            memory={width: together(own, width, context.release) for width in WIDTHS if own},
            uncounted=uncounted_in(own),
        )


def _unrestricted(
    sources: Iterable[Source], build: Build, context: Context
) -> Iterator[Unrestricted]:
    # What concerns one kernel comes last.
    culprits: defaultdict[tuple[bool, Unrestricted], set[str]] = defaultdict(set)
    for source in sources:
        for opening in context.runtime.whole_backends(build, source, context):
            culprits[False, opening].add(source.name)
        for need in context.needs(build, source):
            if need.opening:
                culprits[bool(need.kernel), need.opening].add(source.name)
            if need.kernel is None:  # That one says it all.
                break
    for (_, opening), names in sorted(culprits.items()):
        yield replace(opening, inputs=tuple(sorted(names)))


def _fits(name: str, patterns: Iterable[str]) -> bool:
    return any(pattern in name or fnmatchcase(name, pattern) for pattern in patterns)


def _of_models(summary: Summary, sources: Iterable[Source], patterns: tuple[str, ...]) -> Summary:
    known = [model.name for model in summary.models]
    chosen: set[str] = set()
    for pattern in patterns:
        fitting = [pattern] if pattern in known else [n for n in known if _fits(n, [pattern])]
        if not fitting:
            hint = did_you_mean(pattern, known)
            raise failure("usage", f"no model fits {quoted(pattern)}", help=hint)
        chosen.update(fitting)
    operators = tuple(op for op in summary.operators if chosen.intersection(op.debug_info or ()))
    # A merged file does not say which of its models needs a kernel tag, so all of its tags stay.
    kernels = {operator.name for operator in operators}
    names = set(chosen)
    for source in sources:
        if any(chosen.intersection(source.models_of(n)) for n in [*source.selector.operators, ""]):
            kernels.update(source.selector.kernel_metadata)
            names.add(source.name)

    def theirs(users: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        return {name: inputs for name, inputs in users.items() if names.intersection(inputs)}

    return replace(
        summary,
        operators=operators,
        models=tuple(model for model in summary.models if model.name in chosen),
        kernels=tuple(kernel for kernel in summary.kernels if kernel.name in kernels),
        custom_classes=theirs(summary.custom_classes),
        build_features=theirs(summary.build_features),
        delegates=theirs(summary.delegates),
        nodes=tuple(use for use in summary.nodes if chosen.intersection(use.models)),
        library_users=theirs(summary.library_users),
    )
