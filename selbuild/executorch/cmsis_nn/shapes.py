"""Sorts a Cortex-M convolution by the shapes and arguments that CMSIS-NN's wrappers test."""

from collections.abc import Iterable
from itertools import islice

CONVOLUTION = "cortex_m::quantized_conv2d.out"
DEPTHWISE = "cortex_m::quantized_depthwise_conv2d.out"
TRANSPOSED = "cortex_m::quantized_transpose_conv2d.out"
_MOST_CHANNELS_DIRECT = 16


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
