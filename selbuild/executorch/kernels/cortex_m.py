"""A Cortex-M model is exported for one kind of core: with Helium (MVE), or without."""

from collections.abc import Iterator

from selbuild.model.call import Call
from selbuild.model.finding import Answer, Finding, Unjudged
from selbuild.model.selection import Source

# With MVE, CMSIS-NN reads the sums and not the bias. Without, it reads the bias and not the sums.
_LINEAR, _BIAS, _SUMS = "cortex_m::quantized_linear.out", 2, 3
# The export sizes their scratch tensors for its core.
_WITH_SCRATCH = ("conv2d.out", "avg_pool2d.out", "batch_matmul.out")


def other_core(source: Source, has_mve: bool | None) -> Iterator[Answer]:
    """`has_mve` is of the runtime, and None where that is not known."""
    selector = source.selector
    calls = (c.arguments for c in selector.calls(_LINEAR) or () if isinstance(c, Call))
    # For each call that runs on one kind only, whether that is the kind with MVE.
    kinds = {a[_SUMS] != "none" for a in calls if len(a) > _SUMS and "none" in (a[_BIAS], a[_SUMS])}
    if has_mve is None or not kinds:
        names = (name for name in selector.operators if name.startswith("cortex_m::"))
        if any(name == _LINEAR or name.endswith(_WITH_SCRATCH) for name in names):
            yield Unjudged("whether the core is the one that was exported for, in", source.name)
    elif (not has_mve) in kinds:
        message = (
            "it was exported for a core without MVE, and CMSIS-NN refuses it on one with"
            if has_mve
            else "it was exported for a core with MVE, and gives wrong numbers on one without"
        )
        yield Finding("other-core", _LINEAR, message, "export it again for this core", source)
