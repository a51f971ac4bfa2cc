"""Which of XNNPACK's functions a node may reach: on any CPU, after any rewrite, at any shape.

The rules are read from the XNNPACK revisions in `releases.py` and hold for all of them at once.
They may spell a name that no revision has; only names in functions.txt are ever dropped.
Many configs are asked for only to learn whether the CPU has them, so they count as reached.
"""

from collections.abc import Iterable

from selbuild.executorch.backends.xnnpack.node import Node
from selbuild.executorch.backends.xnnpack.rules import unweighted, weighted
from selbuild.executorch.backends.xnnpack.rules.names import (
    TYPES,
    WEIGHTS,
    configs,
    defines,
    operator,
)

_RULES = unweighted.RULES | weighted.RULES
_KNOWN = {*TYPES, *WEIGHTS, "qdint8", "qint32", "qcint32"}


def conversions_among(nodes: Iterable[Node]) -> set[tuple[str, str]]:
    """From which datatype to which: the only thing about other nodes that a rule depends on."""
    return {(node.sources[0], node.outputs[0]) for node in nodes if node.kind == "Convert"}


def reached(node: Node, conversions: set[tuple[str, str]]) -> frozenset[str] | None:
    """What `node` may reach in a graph that has these conversions. None if no rule covers it."""
    if not node.datatypes <= _KNOWN:
        return None
    try:
        names = {name for form in _forms(node, conversions) for name in _RULES[form.kind](form)}
    except LookupError:
        return None
    for narrow in node.datatypes & {"fp16", "bf16"}:
        names.update(defines("unary"), operator("unary_elementwise_nc"))
        names.update(configs(f"{TYPES[narrow]}_to_f32_cvt f32_to_{TYPES[narrow]}_cvt"))
    return frozenset({*names, definition(node.kind)})


def definition(kind: str) -> str:
    """The function of ExecuTorch's backend that hands a node of this kind to XNNPACK."""
    return f"define{kind}Node"


def _forms(node: Node, conversions: set[tuple[str, str]]) -> set[Node]:
    """The node, and what the optimizer may turn it into or take it for."""
    # Where the CPU lacks 16-bit arithmetic, the node is rewritten to fp32.
    widened = node.retyped("fp16", "fp32").retyped("bf16", "fp32")
    forms = {node, widened}
    # That rewrite asks for a node's fp16 configs if any of its values is fp16, or was before a
    # conversion was folded into the node.
    folded = {("fp16", source) for source in node.sources if source in ("fp32", "qdint8")}
    if "fp16" in node.datatypes or folded & conversions:
        forms.add(widened.retyped("fp32", "fp16"))
    # A product with a dequantized matrix takes the quantized one instead.
    dequantizes = ("qint8", "fp32") in conversions
    if node.kind == "BatchMatrixMultiply" and node.inputs[1:] == ("fp32",) and dequantizes:
        forms.add(node._replace(kind="DequantizingProduct"))
    return forms
