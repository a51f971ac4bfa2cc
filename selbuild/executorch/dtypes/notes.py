"""Says where a dtype plan keeps more than the models' tensors show, one note for each cause."""

from collections.abc import Iterator, Mapping, Set

from selbuild.diagnostics import Diagnostic, counted, did_you_mean, listed, note, quoted, warning
from selbuild.executorch.dtypes.operator_needs import OperatorNeeds
from selbuild.model.need import Reason


def widening_notes(
    needs: Mapping[str, OperatorNeeds], by_hand: Set[str], traced: Set[str], known: Set[str]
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


def _kept_for(needs: Mapping[str, OperatorNeeds], *reasons: Reason) -> list[str]:
    """`Float for aten::add.out`, for each operator that keeps a dtype for one of `reasons`."""
    entries = []
    for name, need in needs.items():
        if dtypes := [dtype.name for dtype, reason in need.dtypes.items() if reason in reasons]:
            entries.append(f"{'/'.join(dtypes)} for {name}")
    return entries
