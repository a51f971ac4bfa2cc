"""Works out which (label, dtype) pairs an ExecuTorch build must keep.

A label is the string that a kernel gives to `ET_SWITCH_*`. There are three kinds:

- The label of a selected operator keeps what that operator may ask for.
- The label of any other known operator keeps every dtype that the selection uses. Its own kernel is
  not linked, so this costs little, and it serves a release in which another kernel borrows it.
- An unknown label keeps every dtype, unless a trace has recorded it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field

from selbuild.catalog.operators import by_base_name
from selbuild.catalog.schema import qualified
from selbuild.collect import grouped
from selbuild.diagnostics import Diagnostic, counted, did_you_mean, listed, note, quoted, warning
from selbuild.executorch.dtypes import rules
from selbuild.executorch.release.facts import KERNEL_LABELS, in_any_release
from selbuild.executorch.release.stock import PRIM_NAMESPACE
from selbuild.model.build import DtypeTable
from selbuild.model.dtype import DType
from selbuild.model.operator import base_name, operator_name
from selbuild.model.selection import Reason
from selbuild.model.selector import Selector

# The first and the last release that the labels and the rules hold for.
COVERED_RELEASES = ("0.7", "1.6")
# What `__func__` gives inside ET_SWITCH, whose body is a lambda.
LAMBDA_LABEL = "operator()"

# The prim operators in ATen's namespace are in no kernel library.
_OF_PRIMS = {
    "aten::_local_scalar_dense": ["_local_scalar_dense"],
    "aten::sym_numel": [],
    "aten::sym_size.int": [],
}
# Labels of other operators that releases before 1.0 asked under. A label that was only renamed
# needs no entry, because an unknown label keeps every dtype.
_ONCE_BORROWED = {
    "aten::div.out": "sub.out",
    "aten::full_like.out": "scalar_tensor.out",
    "aten::linear.out": "mm.out",
    "aten::logical_and.out": LAMBDA_LABEL,
    "aten::logical_or.out": LAMBDA_LABEL,
    "aten::logical_xor.out": LAMBDA_LABEL,
    "aten::mean.dtype_out": "add.out",
    "aten::mean.out": "add.out",
}

_KNOWN = in_any_release(KERNEL_LABELS) | _OF_PRIMS
LABELS = {name: frozenset(_KNOWN[name]) for name in sorted(_KNOWN)}
EARLIER_LABELS = {name: frozenset([label]) for name, label in _ONCE_BORROWED.items()}


@dataclass(frozen=True)
class DtypePlan:
    """What the header answers, and why."""

    table: DtypeTable
    # Each selected operator, with a family's known overloads in place of the family.
    needs: Mapping[str, rules.OperatorNeeds] = field(default_factory=dict)
    notes: tuple[Diagnostic, ...] = ()


def resolve_dtypes(selector: Selector, known: "KnownKernels | None" = None) -> DtypePlan:
    """By default it goes by the built-in labels."""
    catalog = known or KnownKernels()
    selected = selected_calls(selector, catalog)
    symbolic = rules.computes_scalars(selected)
    needs = {n: catalog.kernel(n).called(calls, symbolic) for n, calls in sorted(selected.items())}
    if selector.include_all_operators:
        return DtypePlan(DtypeTable(), needs)

    traced = selector.traced_labels
    used = frozenset(dtype for need in needs.values() for dtype in need.dtypes)
    kept = defaultdict(frozenset, _spare_labels(catalog, needs, used, traced))
    for need in needs.values():
        for label, asked in need.by_label(traced).items():
            kept[label] |= frozenset(asked)
    if not catalog.facts:
        # Any kernel of another release may pass `__func__`.
        kept[LAMBDA_LABEL] |= used
    widened = widened_labels(selector, catalog.every_label, needs)
    for label, dtypes in widened.items():
        if label in kept:
            kept[label] |= dtypes
        elif label in traced:
            # `used` stands in for the models that were not traced.
            kept[label] = dtypes | used
    is_open = all(dtypes == rules.EVERY_DTYPE for dtypes in kept.values())
    return DtypePlan(
        # These are sound already, and checking each dtype again would double the planning.
        DtypeTable.model_construct(labels={} if is_open else dict(sorted(kept.items()))),
        needs,
        tuple(widening_notes(needs, widened.keys() - traced, traced, kept.keys())),
    )


class KnownKernels:
    """The operators whose labels are known: from the user's sources first, then built in."""

    def __init__(
        self,
        facts: Mapping[str, rules.KernelFacts] | None = None,
        replaced: Set[str] = frozenset(),
        others: Set[str] = frozenset(),
    ) -> None:
        """`replaced` are ExecuTorch's operators with another's kernel; `others` were read."""
        self.facts, self.replaced, self._unseen = facts or {}, replaced, replaced - others
        self.labels = LABELS | {name: facts.labels for name, facts in self.facts.items()}
        self.every_label = frozenset().union(*self.labels.values())
        self.overloads = by_base_name(self.labels)

    def kernel(self, name: str) -> rules.OperatorNeeds:
        """How the kernel of `name` asks, before any call is known."""
        if name.startswith(PRIM_NAMESPACE):
            return rules.OperatorNeeds(is_scalar=True)
        has_rule = name in LABELS and name not in self.replaced
        rule = rules.RULES.get(name, rules.Rule()) if has_rule else rules.ANY_RULE
        labels = self.labels.get(name, frozenset([name.removeprefix("aten::")]))
        return rules.OperatorNeeds(
            labels=labels,
            other_labels=self._possible_labels(name) - labels,
            rule=rules.fitted(rule, self.facts[name]) if name in self.facts else rule,
            has_rule=has_rule,
        )

    def is_seen(self, name: str) -> bool:
        """Whether the labels of the kernel that will be linked for `name` were read."""
        return name in self.labels and name not in self._unseen

    def _possible_labels(self, name: str) -> frozenset[str]:
        """Labels that the operator may ask under in a release or a kernel that was not seen."""
        own_name = name.partition("::")[2]
        # Overloads share code, and a custom `my::add.out` is likely to say `add.out`.
        shared = self.overload_labels(qualified(own_name)) | EARLIER_LABELS.get(name, frozenset())
        if not self.is_seen(name):
            return shared | {LAMBDA_LABEL, name.removeprefix("aten::")}
        if name in self.facts:
            # Its own name could be put together by a macro, which reading does not show.
            return self.every_label & {own_name}
        return self.overload_labels(name) | EARLIER_LABELS.get(name, frozenset())

    def overload_labels(self, name: str) -> frozenset[str]:
        overloads = self.overloads.get(base_name(name), ())
        return frozenset().union(*(self.labels[overload] for overload in overloads))


def selected_calls(selector: Selector, catalog: KnownKernels) -> dict[str, rules.Calls]:
    selected: dict[str, rules.Calls] = {}
    for name in {*selector.operators, *selector.et_kernel_metadata}:
        entry, calls = selector.operators.get(name), selector.calls(name)
        members = catalog.overloads.get(name) if entry and entry.is_family else None
        for member in members or [name]:
            known = selected.get(member, ())
            selected[member] = None if calls is None or known is None else known + calls
    return selected


def _spare_labels(
    catalog: KnownKernels,
    needs: Mapping[str, rules.OperatorNeeds],
    used: frozenset[DType],
    traced: frozenset[str],
) -> dict[str, frozenset[DType]]:
    """What to keep under the known labels that no selected operator is known to ask under."""
    spare = catalog.every_label.difference(*(need.labels for need in needs.values()))
    if any(not (need.has_rule or catalog.is_seen(name)) for name, need in needs.items()):
        # An operator whose source was not seen may call any kernel, with any dtype.
        return {label: used if label in traced else rules.EVERY_DTYPE for label in spare}
    # An unused overload shares a file with a used one, and g++ links its strings even so.
    overloads = {label for name in needs for label in catalog.overload_labels(name)}
    return {label: frozenset() if label in overloads else used for label in spare}


def widened_labels(
    selector: Selector, known_labels: Set[str], needs: Mapping[str, rules.OperatorNeeds]
) -> dict[str, frozenset[DType]]:
    """`kernel_metadata` by label. An operator's name there stands for its labels too."""
    widened: defaultdict[str, frozenset[DType]] = defaultdict(frozenset)
    for tag, names in selector.kernel_metadata.items():
        is_label = tag in known_labels or (
            tag in selector.traced_labels and qualified(tag) not in needs
        )
        for label in (not is_label and _labels_meant(tag, needs)) or [tag]:
            widened[label] |= rules.EVERY_DTYPE.intersection(map(DType.parse, names))
    return widened


def _labels_meant(spelling: str, needs: Mapping[str, rules.OperatorNeeds]) -> frozenset[str]:
    """Of the selected operator of that name. People also write `addmm` or `add.Tensor` for it."""
    name = operator_name(spelling) or qualified(spelling)
    if name in needs:
        return needs[name].labels
    family = (need for other, need in needs.items() if base_name(other) == base_name(name))
    return frozenset().union(*(need.labels | need.other_labels & {spelling} for need in family))


def widening_notes(
    needs: Mapping[str, rules.OperatorNeeds], by_hand: Set[str], traced: Set[str], known: Set[str]
) -> Iterator[Diagnostic]:
    """`by_hand` and `traced` are the labels in `kernel_metadata`; `known`, those in the header."""
    asking = {name: need for name, need in needs.items() if need.has_rule and need.labels}
    if computed := _kept_for(asking, Reason.PROMOTION, Reason.KERNEL):
        yield note(
            "computed-dtypes",
            f"kept dtypes that kernels work out but none of their tensors has: {listed(computed)}",
            help="'selbuild why OPERATOR INPUT...' gives the reason for each",
        )
    if possible := [name for name, need in asking.items() if need.widened_for_scalars]:
        yield note(
            "computed-scalars",
            "a model computes scalars as it runs, and its file does not give their types,"
            f" so kept what any scalar would need for {listed(possible, 3)}",
        )
    if guessed := _kept_for(asking, Reason.INCOMPLETE_KEY):
        yield note(
            "incomplete-keys",
            f"kernel keys leave out scalars and tensor lists, so kept {listed(guessed, 3)}",
            help="pass the .pte files themselves for a smaller build",
        )
    if whole := [name for name, n in asking.items() if n.is_unrestricted]:
        yield note(
            "unrestricted-operators",
            f"kept every dtype for {counted(len(whole), 'operator')} that an input does not"
            f" restrict: {listed(whole)}",
            help="pass .pte files to keep only the dtypes that they use",
        )
    if unknown := [name for name, need in needs.items() if not need.has_rule]:
        yield note(
            "unknown-kernels",
            f"no dtype rule for {listed(unknown)}, so kept every dtype under the labels that"
            f" {'it' if len(unknown) == 1 else 'they'} may use"
            + (", except those traced" if traced else ""),
            help="trace every model that uses one, or a dtype that it needs may be missing"
            if traced
            else "to narrow them, run a build made with --trace and pass its log as an input",
        )
    if widened := sorted((by_hand | traced) & known):
        yield note(
            "widened-labels",
            f"added the dtypes that a trace or kernel_metadata lists for {listed(widened)}",
        )
    if strange := sorted(by_hand - known):
        yield warning(
            "unknown-labels",
            f"no known kernel asks under {listed(map(quoted, strange))} of kernel_metadata;"
            " an unknown label keeps every dtype anyway",
            help=did_you_mean(strange[0], known),
        )


def _kept_for(needs: Mapping[str, rules.OperatorNeeds], *reasons: Reason) -> list[str]:
    """`Float for aten::add.out`, for each operator that keeps a dtype for one of `reasons`."""
    asked = ((name, *pair) for name, need in needs.items() for pair in need.dtypes.items())
    kept = grouped((name, dtype.name) for name, dtype, why in asked if why in reasons)
    return [f"{'/'.join(dtypes)} for {name}" for name, dtypes in kept.items()]
