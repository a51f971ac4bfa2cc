"""How XNNPACK spells its functions. Each helper takes words separated by spaces."""

from collections.abc import Callable, Iterator

from selbuild.executorch.backends.xnnpack.node import Node

Names = Iterator[str]
Rule = Callable[[Node], Names]

# How function names spell the datatypes of activations, and their width.
TYPES = {"fp32": "f32", "fp16": "f16", "bf16": "bf16", "qint8": "qs8"}
BITS = {"fp32": 32, "fp16": 16, "bf16": 16, "qint8": 8}
WEIGHTS = {"qcint8": "qc8w", "qcint4": "qc4w", "qbint4": "qb4w"}


def defines(names: str) -> Names:
    return (f"xnn_define_{name}" for name in names.split())


def configs(names: str) -> Names:
    return (f"xnn_init_{name}_config" for name in names.split())


def operator(name: str) -> Names:
    return (f"xnn_{step}_{name}" for step in ("create", "reshape", "setup"))


def quantizing(datatype: str) -> Names:
    """Dynamic quantization, to unsigned bytes where the CPU multiplies those faster."""
    stem = TYPES[datatype]
    return configs(f"{stem}_rminmax {stem}_to_qs8_cvt {stem}_to_qu8_cvt")
