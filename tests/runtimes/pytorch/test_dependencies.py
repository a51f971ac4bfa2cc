import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FIXTURES, operator, write

import selbuild
from selbuild.model.selection import Source
from selbuild.pytorch.training import add_dependencies

GRAPH = {
    "__BASE__": ["my::always"],
    "__ROOT__": ["my::autograd"],
    "my::always": ["my::always_inner"],
    "my::a": ["my::a", "my::b"],
    "my::b": ["my::a", "my::c", "__ROOT__"],
    "my::c": [],
    "my::other": ["my::d"],
}


def graph_file(path, graph):
    entries = [{"name": n, "depends": [{"name": c} for c in calls]} for n, calls in graph.items()]
    return write(path, entries)


def closed(operators, graph=GRAPH, **fields):
    selector = selbuild.Selector.from_yaml_dict({"operators": operators, **fields})
    return add_dependencies(Source("model", "model.yaml", "selector", selector), graph)


def chain(source, name):
    names = [name]
    while names[-1] in source.implied:
        names.append(source.implied[names[-1]].by)
        assert len(names) <= len(source.implied) + 1, "the chain is a loop"
    return names[::-1]


def test_what_roots_reach_is_added_with_all_overloads_and_is_no_root():
    result = closed({"my::a.x": operator()})
    added = ("my::a", "my::b", "my::c", "my::always", "my::always_inner")
    assert result.selector.to_dict()["operators"] == {
        "my::a.x": operator(),
        **dict.fromkeys(added, operator(root=False, all_overloads=True)),
    }
    assert chain(result, "my::c") == ["my::a.x", "my::b", "my::c"]
    assert chain(result, "my::always_inner") == ["__BASE__", "my::always", "my::always_inner"]


def test_training_follows_root_and_marks_only_what_trained_operators_reach():
    result = closed({"my::b": operator(training=True), "my::other": operator()})
    assert chain(result, "my::autograd") == ["__ROOT__", "my::autograd"]
    untrained = {n for n, op in result.selector.operators.items() if not op.is_used_for_training}
    assert untrained == {"my::other", "my::d"}


def test_a_root_stays_one_and_only_roots_are_followed():
    result = closed({"my::a": operator(), "my::c": operator(), "my::other": operator(root=False)})
    assert result.selector.is_root_operator("my::c")
    assert "my::c" not in result.implied
    assert "my::d" not in result.selector.operators


@pytest.mark.parametrize(
    ("callees", "keeps_all"), [([], False), (["my::b"], True), (["my::a"], True)]
)
def test_a_trace_stops_restricting_dtypes_once_it_is_extended(callees, keeps_all):
    result = closed({"my::a": operator()}, {"my::a": callees}, kernel_metadata={"tag": ["Float"]})
    assert result.selector.is_kernel_dtype_selected("other_tag", "Half") == keeps_all


NAMES = st.sampled_from([f"my::op{number}" for number in range(8)])


@given(st.dictionaries(NAMES, st.sets(NAMES, max_size=3)), st.sets(NAMES, min_size=1, max_size=2))
def test_the_closure_is_the_least_fixed_point(graph, roots):
    expected = set(roots)
    for _ in graph:
        expected |= {callee for name in expected for callee in graph.get(name, ())}
    result = closed(dict.fromkeys(roots, operator()), graph)
    assert set(result.selector.operators) == expected
    assert set(filter(result.selector.is_root_operator, expected)) == roots
    for name in expected:
        names = chain(result, name)
        assert names[0] in roots
        assert all(callee in graph[names[index]] for index, callee in enumerate(names[1:]))
    assert add_dependencies(result, graph) == result


def test_a_long_cycle_is_walked_once():
    lookups = []

    class Counting(dict):
        def get(self, name, default):
            lookups.append(name)
            return super().get(name, default)

    size = 5000
    graph = Counting(
        {f"my::n{n}": [f"my::n{(n + step) % size}" for step in (1, 2)] for n in range(size)}
    )
    assert len(closed({"my::n0": operator()}, graph).selector.operators) == size
    assert len(lookups) == size + 1


def test_graphs_are_inputs_that_extend_only_pytorch_models(tmp_path):
    program = FIXTURES / "models/feed_ranker.pte"
    first = graph_file(tmp_path / "1.yaml", {"aten::relu": ["my::b.x"], "__BASE__": ["my::base"]})
    second = graph_file(tmp_path / "2.yaml", {"my::b": ["my::c"]})
    inputs = [FIXTURES / "pytorch/classifier.ptl", program, first, second]
    selection = selbuild.read_selection(inputs)
    assert selection.selector.operators["my::c"].debug_info == ("classifier",)
    assert [set(s.implied) for s in selection.sources] == [{"my::b", "my::c", "my::base"}, set()]
    assert selection.selector == selbuild.read_selection(inputs[::-1]).selector


def test_short_forms_of_a_graph(tmp_path):
    text = (
        "- name: my::leaf\n- {name: my::a, depends: [my::b]}\n- {name: my::a, depends: my::c}\n"
        "- {name: my::c, depends: {name: my::leaf}}\n- {name: '__BASE__ ', depends: [my::d]}\n"
    )
    inputs = [write(tmp_path / "graph.yaml", text), write(tmp_path / "ops.txt", "my::a")]
    (source,) = selbuild.read_selection(inputs).sources
    assert set(source.implied) == {"my::b", "my::c", "my::d", "my::leaf"}


def test_a_graph_alone_is_no_input(cli, tmp_path):
    result = cli("merge", graph_file(tmp_path / "graph.yaml", GRAPH))
    assert result.code == 2
    assert "only extends the models" in result.err


def test_a_broken_graph_gets_all_its_problems_located(cli, tmp_path):
    text = "- name: my::a\n  depend: []\n- name: my::b\n  depends:\n  - name: a b\n- name: 3\n"
    write(tmp_path / "graph.yaml", text)
    result = cli("merge", "graph.yaml", FIXTURES / "pytorch/classifier.ptl")
    assert result.code == 2
    assert re.findall(r"graph\.yaml:(\d):\d+: error\[([\w-]+)", result.err) == [
        ("2", "unknown-key"),
        ("5", "bad-name"),
        ("6", "wrong-type"),
    ]
