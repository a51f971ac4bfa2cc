"""The union of selectors.

Whatever an input selects, makes a root, trains or allows, the result does too. The result has one
canonical form, so merging is commutative, associative and idempotent.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from selbuild.diagnostics import Diagnostic, Location, warning
from selbuild.model.call import Call
from selbuild.model.kernel_key import DEFAULT_KEY, KernelKey
from selbuild.model.memory import MethodMemory
from selbuild.model.names import Exact
from selbuild.model.operator import Operator, base_name
from selbuild.model.selection import Source
from selbuild.model.selector import UNLISTED_NODES, Selector


def merge(selectors: Iterable[Selector]) -> Selector:
    """The smallest selector that serves everything that any of `selectors` serves."""
    union = _Union()
    for selector in selectors:
        union.add(selector, ())
        union.hides = union.hides or selector.may_hide_delegates
    return union.result()


def merge_sources(sources: Iterable[Source]) -> Selector:
    """Like `merge`, and records for each operator the models that need it."""
    union = _Union()
    for source in sources:
        union.add(source.selector, (source.name,))
        union.hides = union.hides or source.may_hide_delegates
    return union.result()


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
            yield warning(
                "selects-everything",
                "include_all_operators switches selection off for all models",
                place,
                "list this model's operators instead",
            )
        elif selector.et_kernel_metadata:
            continue
        elif any_traced and (lacks_dtype_data(selector) or selector.include_all_non_op_selectives):
            yield _no_dtype_data(place, "every dtype, class and feature is kept for all models")
        elif any_keyed and lacks_dtype_data(selector):
            yield _no_dtype_data(place, "its operators keep every dtype")


def _no_dtype_data(place: Location, consequence: str) -> Diagnostic:
    return warning(
        "no-dtype-data",
        f"this input does not restrict dtypes, unlike the others, so {consequence}",
        place,
        "pass this model's .pte file or traced selector instead",
    )


@dataclass(slots=True)
class _Need:
    """The union so far for one operator name."""

    root: bool = False
    training: bool = False
    all_overloads: bool = False
    models: set[str] = field(default_factory=set)


class _Union:
    def __init__(self) -> None:
        self.all_operators = self.all_non_op = self.any_without_dtypes = self.any_keys = False
        self.hides = False
        self.notes: set[str] = set()
        self.classes: set[str] = set()
        self.features: set[str] = set()
        self.nodes: defaultdict[str, dict[str, set[str]]] = defaultdict(dict)
        self.file_features: defaultdict[str, set[str]] = defaultdict(set)
        self.traced: set[str] = set()
        self.memory: set[MethodMemory] = set()
        self.needs: defaultdict[str, _Need] = defaultdict(_Need)
        self.dtypes: defaultdict[str, set[str]] = defaultdict(set)
        self.calls: defaultdict[str, set[Call | KernelKey]] = defaultdict(set)
        self.unrestricted: set[str] = set()

    def add(self, selector: Selector, default_models: tuple[str, ...]) -> None:
        self.all_operators |= selector.include_all_operators
        self.all_non_op |= selector.include_all_non_op_selectives
        self.any_without_dtypes |= lacks_dtype_data(selector)
        self.notes.update(selector.debug_info or ())
        self.classes |= selector.custom_classes
        self.features |= selector.build_features
        for backend in selector.delegates:
            for node, models in selector.nodes(backend).items():
                users = self.nodes[backend].setdefault(node, set())
                users.update(() if node == UNLISTED_NODES else models or default_models)
        for feature, models in selector.file_features.items():
            self.file_features[feature].update(models or default_models)
        self.traced |= selector.traced_labels
        for method in selector.memory:
            recorded = next((entry.debug_info for entry in selector.operators.values()), None)
            model = method.model or min(recorded or default_models, default="")
            self.memory.add(method._replace(model=model))
        for name, operator in selector.operators.items():
            need = self.needs[name]
            need.root |= operator.is_root_operator
            need.training |= operator.is_used_for_training
            need.all_overloads |= operator.include_all_overloads
            need.models.update(operator.debug_info or default_models)
        for tag, dtypes in selector.kernel_metadata.items():
            self.dtypes[tag].update(dtypes)
        self.unrestricted |= selector.operators.keys() - selector.et_kernel_metadata.keys()
        for name in selector.et_kernel_metadata:
            self.any_keys = True
            calls = selector.calls(name)
            if calls is None:
                self.unrestricted.add(name)
            self.calls[name].update(calls or selector.et_calls.get(name, ()))

    def result(self) -> Selector:
        self._spread_families()
        keys, calls = self._kernels()
        merged = Selector(
            include_all_operators=self.all_operators,
            # Beside another input's dtypes, "none known" would read as "none needed".
            include_all_non_op_selectives=self.all_non_op
            or (self.any_without_dtypes and bool(self.dtypes)),
            debug_info=tuple(sorted(self.notes)) or None,
            operators={
                name: Operator(
                    name=Exact(name),
                    is_root_operator=need.root,
                    is_used_for_training=need.training,
                    include_all_overloads=need.all_overloads,
                    debug_info=tuple(sorted(need.models)) or None,
                )
                for name, need in sorted(self.needs.items())
            },
            kernel_metadata={tag: sorted(names) for tag, names in sorted(self.dtypes.items())},
            et_kernel_metadata=keys,
            et_calls=calls,
            custom_classes=frozenset(self.classes),
            build_features=frozenset(self.features),
            delegates=frozenset(self.nodes),
            delegate_nodes={
                backend: {node: tuple(sorted(models)) for node, models in sorted(nodes.items())}
                for backend, nodes in sorted(self.nodes.items())
                if nodes.keys() != {UNLISTED_NODES}
            },
            file_features={f: tuple(sorted(m)) for f, m in sorted(self.file_features.items())},
            traced_labels=frozenset(self.traced),
            memory=tuple(sorted(self.memory)),
        )
        if merged.may_hide_delegates == self.hides:
            return merged
        return merged.model_copy(update={"hides_delegates": self.hides})

    def _spread_families(self) -> None:
        """An overload's own entry hides its family's, so it takes on all that the family needs."""
        for name in {*self.needs, *self.calls}:
            base = base_name(name)
            family = self.needs.get(base)
            if base == name or family is None or not family.all_overloads:
                continue
            if name in self.needs:
                self.needs[name].root |= family.root
                self.needs[name].training |= family.training
            if base in self.unrestricted:
                self.unrestricted.add(name)
            else:
                self.calls[name] |= self.calls[base]

    def _kernels(self) -> tuple[dict[str, list[str]], dict[str, tuple[Call | KernelKey, ...]]]:
        # Any entry would narrow include_all_operators, and PyTorch selectors need none.
        if self.all_operators or not self.any_keys:
            return {}, {}
        keys, details = {}, {}
        for name in sorted({*self.calls, *self.unrestricted}):
            calls = {call for call in self.calls[name] if isinstance(call, Call)}
            explained = {call.key for call in calls}
            bare = {key for key in self.calls[name] if isinstance(key, KernelKey)}
            keys[name] = sorted(map(str, explained | bare))
            if name in self.unrestricted:
                # Its calls stay, since a kernel may refuse one whatever is selected.
                keys[name], bare = [DEFAULT_KEY], set()
            if calls:
                details[name] = tuple(sorted(calls | (bare & explained), key=str))
        return keys, details
