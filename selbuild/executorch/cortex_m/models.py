"""What a Cortex-M model needs: a core like the one that it was exported for, and some of CMSIS-NN.

A variant is a call that a wrapper may make. Each is listed twice, for cores without and with MVE,
and the preprocessor chooses. So the target core need not be known.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from selbuild.model.call import Call
from selbuild.model.finding import REBUILD, Answer, Finding, Unjudged
from selbuild.model.selection import Source
from selbuild.model.selector import Selector

CONVOLUTION = "cortex_m::quantized_conv2d.out"
DEPTHWISE = "cortex_m::quantized_depthwise_conv2d.out"
TRANSPOSED = "cortex_m::quantized_transpose_conv2d.out"
_MOST_CHANNELS_DIRECT = 16

NAME, MVE = "CMSIS-NN", "+mve"
MARK = f"selbuild dropped from {NAME}: "

_GENERAL, _GROUPED = "arm_convolve_s8", "arm_nn_mat_mult_kernel_row_offset_s8_s16"
_1X1, _STRIDED, _ROW = "arm_convolve_1x1_s8_fast", "arm_convolve_1x1_s8", "arm_convolve_1_x_n_s8"
_3X3, _PLAIN = "arm_depthwise_conv_3x3_s8", "arm_depthwise_conv_s8_opt"
_ANY_DEPTHWISE, _DIRECT = "arm_depthwise_conv_s8", "arm_transpose_conv_s8"
_BY_FOUR, _BY_ONE = "depthwise_conv_s8_mult_4", "depthwise_conv_s8_generic"
# By the source that makes the calls.
CALLS = {
    "arm_convolve_wrapper_s8.c": (_1X1, _STRIDED, _ROW, _GENERAL),
    "arm_convolve_s8.c": (_GROUPED,),
    "arm_depthwise_conv_wrapper_s8.c": (_3X3, _PLAIN, _ANY_DEPTHWISE),
    "arm_depthwise_conv_s8.c": (_BY_FOUR, _BY_ONE),
    "arm_transpose_conv_wrapper_s8.c": (_DIRECT, _GENERAL),
}

# With MVE, CMSIS-NN reads the sums and not the bias. Without, it reads the bias and not the sums.
_LINEAR, _BIAS, _SUMS = "cortex_m::quantized_linear.out", 2, 3
# The export sizes their scratch tensors for its core.
_WITH_SCRATCH = ("conv2d.out", "avg_pool2d.out", "batch_matmul.out")


def shape_class(operator: str, values: Iterable[tuple[int, ...]]) -> str:
    """`values` are a call's arguments: integers, or fixed sizes. Empty if one is not known."""
    if operator not in (CONVOLUTION, DEPTHWISE, TRANSPOSED):
        return ""
    try:
        image, weight, _, stride, padding, dilation, multiplier = islice(values, 7)
        (batch, channels, height, _), (_, rows, columns, filter_channels) = image, weight
        (_, _), (_, _), (_, _) = stride, padding, dilation
    except ValueError:
        return ""
    if operator == TRANSPOSED:
        return "reversed" if max(stride) <= 2 and channels > _MOST_CHANNELS_DIRECT else "direct"
    if operator == DEPTHWISE:
        if not multiplier:
            return ""
        if (multiplier, batch, dilation) != ((1,), 1, (1, 1)):
            by_four = (multiplier[0] % 4, batch, dilation) == (0, 1, (1, 1))
            return ("spreading" if channels == 1 else "general") + "_by_4" * by_four
        return "3x3" if (rows, columns) == (3, 3) and max(padding) <= 1 else "plain"
    if channels != filter_channels:
        return "grouped"
    if (rows, columns, padding, dilation) == (1, 1, (0, 0), (1, 1)):
        return "1x1" if stride == (1, 1) else "1x1_strided"
    return "row" if height == rows == 1 else "general"


def _with_mve(*names: str) -> frozenset[str]:
    return frozenset(name + MVE for name in names)


def _both(*names: str) -> frozenset[str]:
    return _with_mve(*names).union(names)


# With MVE, one channel that becomes many runs as an ordinary convolution.
_AS_CONVOLUTION = _with_mve(_1X1, _STRIDED, _ROW, _GENERAL)
_REACHED = {
    CONVOLUTION: {
        "1x1": _both(_1X1),
        "1x1_strided": _both(_STRIDED),
        "row": _both(_ROW, _GENERAL),
        "general": _both(_GENERAL),
        "grouped": _both(_GENERAL, _GROUPED),
    },
    DEPTHWISE: {
        "3x3": _with_mve(_PLAIN) | {_3X3},
        # Cores without the DSP extension fall back.
        "plain": _both(_PLAIN) | {_BY_ONE},
        "general": _both(_ANY_DEPTHWISE, _BY_ONE),
        "general_by_4": _both(_ANY_DEPTHWISE, _BY_FOUR),
        "spreading": _both(_ANY_DEPTHWISE, _BY_ONE) | _AS_CONVOLUTION,
        "spreading_by_4": _both(_ANY_DEPTHWISE, _BY_FOUR) | _AS_CONVOLUTION,
    },
    TRANSPOSED: {"direct": _both(_DIRECT), "reversed": _both(_GENERAL, _GROUPED)},
}


def _reached(selector: Selector) -> Iterator[tuple[str, str, frozenset[str]]]:
    """Each operator and class. A call of no known class may reach all that its operator can."""
    for operator, classes in _REACHED.items():
        if selector.is_operator_selected(operator):
            calls = selector.calls(operator) or [None]
            for shape in sorted({call.shape if isinstance(call, Call) else "" for call in calls}):
                everything = frozenset[str]().union(*classes.values())
                yield operator, shape, classes.get(shape, everything)


def unreached(selector: Selector) -> frozenset[str]:
    """Empty where there is no convolution, since the link then leaves out all of them."""
    reached = [variants for _, _, variants in _reached(selector)]
    everything = _both(*(name for names in CALLS.values() for name in names))
    return everything.difference(*reached) if reached else frozenset()


def gaps(source: Source, dropped: frozenset[str]) -> Iterator[Finding]:
    for operator, shape, variants in _reached(source.selector):
        if lacking := variants & dropped:
            name = min(lacking).replace(MVE, " on a core with MVE")
            need = f"needs, for a {shape} shape," if shape else "has unknown shapes and may need"
            message = f"{operator} {need} {name}, which the build drops from {NAME}"
            yield Finding("node-missing", operator, message, REBUILD, source, parts=lacking)


def dropped_in(sections: Iterable[bytes]) -> frozenset[str]:
    """By the texts of a binary's stubs."""
    pattern = re.compile(re.escape(MARK.encode()) + rb"([\w+]+)\0")
    return frozenset(name.decode() for data in sections for name in pattern.findall(data))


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
