"""Random well-formed selectors over so few names that they often collide."""

from hypothesis import strategies as st

NAMES = ["aten::add", "aten::add.Tensor", "aten::add.out", "aten::mul", "aten::mul.out", "my::op"]
QUERIES = [*NAMES, "aten::add.Scalar", "my::op.out", "aten::sub"]
TAGS = ["add_stub", "copy_", "a tag"]
DTYPES = ["Float", "Half", "Long", "UInt64"]
KEYS = ["default", "v1", "v1/6;0", "v1/5;0,1|5;0,1", "v1/29;"]

_rarely = st.sampled_from([False] * 7 + [True])
_notes = st.lists(st.sampled_from(["a", "b", "c: d"]), min_size=1, max_size=2)
_operator = st.fixed_dictionaries(
    {},
    optional={
        "is_root_operator": st.booleans(),
        "is_used_for_training": st.booleans(),
        "include_all_overloads": st.booleans(),
        "debug_info": _notes,
    },
)


def _lists(values):
    return st.lists(st.sampled_from(values), min_size=1, max_size=3, unique=True)


selector_dicts = st.fixed_dictionaries(
    {"operators": st.dictionaries(st.sampled_from(NAMES), _operator, max_size=4)},
    optional={
        "include_all_operators": _rarely,
        "include_all_non_op_selectives": _rarely,
        "debug_info": _notes,
        "kernel_metadata": st.dictionaries(st.sampled_from(TAGS), _lists(DTYPES), max_size=2),
        "et_kernel_metadata": st.dictionaries(st.sampled_from(NAMES), _lists(KEYS), max_size=3),
        "custom_classes": _lists(["Foo", "Bar"]),
        "build_features": _lists(["F1", "F2"]),
    },
)
