"""The operators that real code runs in stock PyTorch, as its profiler sees them."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from selbuild.diagnostics import failure
from selbuild.model.operator import namespace_of, shared_operator
from selbuild.model.selector import Selector

# Around each backward node, and around the sums and reshapes that the engine does for it.
_ENGINE_STEP = "autograd::engine::evaluate_function"


class Recording:
    """What `record` yields."""

    _selector: Selector | None = None

    @property
    def selector(self) -> Selector:
        """What the `with` block ran. Raises SelbuildError until it has ended without an error."""
        if self._selector is None:
            hint = "read `selector` after the `with` block"
            raise failure("cannot-record", "the recording is not complete", help=hint)
        return self._selector


@contextmanager
def record() -> Iterator[Recording]:
    """Records the operators that the `with` block runs, on any thread, with their overloads.

    Those that the block calls itself are roots. If it runs a backward pass, all are marked for
    training. Kernel dtypes cannot be seen, so all are kept.

    Raises SelbuildError if torch is not installed, or if its profiler is already running.
    """
    try:
        import torch
    except ImportError as problem:
        message, hint = f"recording needs PyTorch: {problem}", "pip install 'selbuild[torch]'"
        raise failure("cannot-record", message, help=hint) from None
    if torch.autograd.profiler._is_profiler_enabled or torch.autograd._profiler_enabled():
        message, hint = "PyTorch's profiler is already running", "end it, or the other recording"
        raise failure("cannot-record", message, help=hint)
    options = torch._C._profiler._ExperimentalConfig(
        capture_overload_names=True, profile_all_threads=True
    )
    recording = Recording()
    with torch.autograd.profiler.profile(experimental_config=options) as profile:
        yield recording
    # The profiler's usual list of events drops a call of one overload by another.
    events = profile.kineto_results.experimental_event_tree()
    recording._selector = _selector(events, set(torch._C._dispatch_get_all_op_names()))


def _selector(events: Iterable[Any], operators: Collection[str]) -> Selector:
    """`operators` tells calls from the profiler's other events, whose names can look alike."""
    is_root: dict[str, bool] = {}
    training = False
    pending = [(event, False) for event in events]
    while pending:
        event, nested = pending.pop()
        name = f"{event.name}.{event.overload_name}" if event.overload_name else event.name
        if name in operators and namespace_of(name) != "profiler":
            # Outside ATen, operators are registered by hand and only if they are roots, so one
            # that is not would be missing even for the operator that calls it.
            is_root[name] = is_root.get(name) or not nested or namespace_of(name) != "aten"
            nested = True
        elif name.startswith(_ENGINE_STEP):
            training = nested = True
        pending += ((child, nested) for child in event.children)
    entries = {op: shared_operator(op, is_root[op], training, False) for op in sorted(is_root)}
    return Selector(operators=entries, include_all_non_op_selectives=True)
