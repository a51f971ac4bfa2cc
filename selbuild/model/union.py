"""The union of selectors.

Whatever an input selects, makes a root, trains or allows, the result does too. The result has one
canonical form, so merging is commutative, associative and idempotent.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from selbuild.collect import united
from selbuild.diagnostics import Diagnostic, Location, warning
from selbuild.model.call import DEFAULT_KEY, Call, KernelKey
from selbuild.model.operator import Operator, base_name, shared_operator
from selbuild.model.selection import Source
from selbuild.model.selector import UNLISTED_NODES, Selector

# Each selector, with the models that it stands for wherever it records none.
_Inputs = Sequence[tuple[Selector, tuple[str, ...]]]


def merge(selectors: Iterable[Selector]) -> Selector:
    """The smallest selector that serves everything that any of `selectors` serves."""
    selectors = list(selectors)
    return _union([(one, ()) for one in selectors], any(s.may_hide_delegates for s in selectors))


def merge_sources(sources: Iterable[Source]) -> Selector:
    """Like `merge`, and records for each operator the models that need it."""
    sources = list(sources)
    hides = any(source.may_hide_delegates for source in sources)
    return _union([(source.selector, (source.name,)) for source in sources], hides)


def lacks_dtype_data(selector: Selector) -> bool:
    """Whether PyTorch's format would turn off every dtype for this selector's operators."""
    return bool(selector.operators) and not selector.kernel_metadata


def merge_warnings(sources: Sequence[Source]) -> Iterator[Diagnostic]:
    """Names each input that undoes the selection of the others."""
    any_traced = any(
        source.shape != "trace"
        and source.selector.kernel_metadata
        and not source.selector.include_all_non_op_selectives
        for source in sources
    )
    any_keyed = any(source.selector.et_kernel_metadata for source in sources)
    for source in sources:
        selector, place = source.selector, Location(source.path)
        if selector.include_all_operators:
            message = "include_all_operators switches selection off for all models"
            yield warning("selects-everything", message, place, "list this model's operators")
        elif selector.et_kernel_metadata:
            continue
        elif any_traced and (lacks_dtype_data(selector) or selector.include_all_non_op_selectives):
            yield _no_dtype_data(place, "every dtype, class and feature is kept for all models")
        elif any_keyed and lacks_dtype_data(selector):
            yield _no_dtype_data(place, "its operators keep every dtype")


def _no_dtype_data(place: Location, consequence: str) -> Diagnostic:
    message = f"this input does not restrict dtypes, unlike the others, so {consequence}"
    return warning("no-dtype-data", message, place, "pass its .pte file or traced selector instead")


def _union(inputs: _Inputs, hides: bool) -> Selector:
    selectors = [selector for selector, _ in inputs]
    operators = _operators(inputs)
    tags = united(pair for one in selectors for pair in one.kernel_metadata.items())
    keys, calls = _kernels(selectors, operators)
    backends = frozenset[str]().union(*(one.delegates for one in selectors))
    nodes = {
        backend: united(
            (node, () if node == UNLISTED_NODES else models or own)
            for one, own in inputs
            for node, models in one.nodes(backend).items()
        )
        for backend in sorted(backends)
    }
    merged = Selector(
        include_all_operators=any(one.include_all_operators for one in selectors),
        # Beside another input's dtypes, "none known" would read as "none needed".
        include_all_non_op_selectives=any(
            one.include_all_non_op_selectives or (tags and lacks_dtype_data(one))
            for one in selectors
        ),
        debug_info=tuple(sorted({n for one in selectors for n in one.debug_info or ()})) or None,
        operators=operators,
        kernel_metadata={tag: list(names) for tag, names in tags.items()},
        et_kernel_metadata=keys,
        et_calls=calls,
        custom_classes=frozenset().union(*(one.custom_classes for one in selectors)),
        build_features=frozenset().union(*(one.build_features for one in selectors)),
        delegates=backends,
        delegate_nodes={name: own for name, own in nodes.items() if own.keys() != {UNLISTED_NODES}},
        file_features=united(
            (name, models or own)
            for one, own in inputs
            for name, models in one.file_features.items()
        ),
        traced_labels=frozenset().union(*(one.traced_labels for one in selectors)),
        memory=tuple(sorted({m.of(*own) for one, own in inputs for m in one.memory})),
    )
    if merged.may_hide_delegates == hides:
        return merged
    return merged.model_copy(update={"hides_delegates": hides})


def _operators(inputs: _Inputs) -> dict[str, Operator]:
    # For each name: the flags that any input sets, and the models.
    flags: defaultdict[str, set[tuple[bool, bool, bool]]] = defaultdict(set)
    models: defaultdict[str, set[str]] = defaultdict(set)
    for selector, own in inputs:
        for name, op in selector.operators.items():
            flags[name].add(op.flags)
            models[name].update(op.debug_info or own)
    operators = {}
    for name, given in sorted(flags.items()):
        # An overload's own entry hides its family's, so it takes on all that the family needs.
        family = flags.get(base_name(name), given)
        needed = given | family if any(is_family for *_, is_family in family) else given
        root, training, _ = map(any, zip(*needed, strict=True))
        is_family, users = any(f for *_, f in given), tuple(sorted(models[name])) or None
        operators[name] = shared_operator(name, root, training, is_family, users)
    return operators


def _kernels(
    selectors: Sequence[Selector], operators: Mapping[str, Operator]
) -> tuple[dict[str, list[str]], dict[str, tuple[Call | KernelKey, ...]]]:
    # Any entry would narrow include_all_operators, and PyTorch selectors need none.
    is_keyed = any(one.et_kernel_metadata for one in selectors)
    if not is_keyed or any(one.include_all_operators for one in selectors):
        return {}, {}
    known: defaultdict[str, set[Call | KernelKey]] = defaultdict(set)
    whole = set()
    for one in selectors:
        for name in {*one.operators, *one.et_kernel_metadata}:
            if (own := one.calls(name)) is None:
                whole.add(name)
            known[name].update(own or one.et_calls.get(name, ()))
    keys, details = {}, {}
    for name, found in sorted(known.items()):
        family = operators.get(base_name(name))
        base = base_name(name) if family and family.is_family else name
        found = found if base in whole else found | known[base]
        calls = {call for call in found if isinstance(call, Call)}
        explained = {call.key for call in calls}
        # Whole, its calls stay, since a kernel may refuse one whatever is selected.
        is_whole = name in whole or base in whole
        bare = set() if is_whole else found - calls
        keys[name] = [DEFAULT_KEY] if is_whole else sorted(map(str, explained | bare))
        if calls:
            details[name] = tuple(sorted(calls | (bare & explained), key=str))
    return keys, details
