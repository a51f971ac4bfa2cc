"""The rules, beside what real XNNPACK entered, and their laws."""

from functools import cache
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from xnnpack_rules import dropped_functions

from selbuild.executorch.backends.xnnpack.payload import NODES
from selbuild.executorch.backends.xnnpack.rules import (
    droppable,
    functions_by_node,
)


@cache
def traces():
    """Pairs of a graph's nodes and the functions that it entered. The file says how they came."""
    text = Path(__file__).with_name("xnnpack_traces.txt").read_text()
    rows = (line.split(" | ") for line in text.splitlines() if not line.startswith("#"))
    return [(set(nodes.split("; ")), set(entered.split())) for nodes, entered in rows]


def test_nothing_that_a_graph_entered_is_dropped_for_it():
    for nodes, entered in traces():
        assert entered <= droppable()
        assert not entered & dropped_functions(nodes), nodes


def test_most_of_what_it_did_not_enter_is():
    for nodes, _ in traces():
        assert len(dropped_functions(nodes)) > 0.75 * len(droppable()), nodes


def test_the_traces_hold_every_node_that_the_backend_runs():
    kinds = {node.partition("(")[0] for nodes, _ in traces() for node in nodes}
    assert NODES.keys() - kinds == {"ScaledDotProductAttention", "ApproxGelu"}


def test_a_conversion_changes_what_its_neighbour_needs():
    product, gelu = "BatchMatrixMultiply(fp32, fp32) -> fp32", "Gelu(fp32) -> fp32"
    for node, conversion, function in (
        (product, "Convert(qint8) -> fp32", "xnn_init_f32_qc8w_gemm_config"),
        (gelu, "Convert(fp16) -> fp32", "xnn_init_f16_gelu_config"),
    ):
        assert function in dropped_functions({node}) & dropped_functions({conversion})
        assert function in functions_by_node({node, conversion})[node]


def test_odd_nodes_have_no_rule():
    for node in (
        "Nonsense(fp32) -> fp32",
        "Conv2d(fp32) -> fp32",
        "FullyConnected(fp32, const qcint8) -> fp32",
        "Softmax(qdint8) -> qdint8",
        "ScaledDotProductAttention(fp32, fp32, fp32) -> fp32",
        "Add",
    ):
        assert functions_by_node({node}) == {node: None}


@given(st.data())
def test_more_nodes_never_drop_more(data):
    nodes = st.sets(st.sampled_from(sorted(set().union(*(n for n, _ in traces())))), min_size=1)
    some, others = data.draw(nodes), data.draw(nodes)
    assert dropped_functions(some | others) <= dropped_functions(some) & dropped_functions(others)
