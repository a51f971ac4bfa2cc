"""Files as users have stored them. Add one for each new format version, and never edit the old."""

import pytest
from support import FIXTURES, ROOT

import selbuild
from selbuild.analyse.policy import read_policy

STORED = ROOT / "tests/data/stored"


def test_selector_version_1():
    selector = selbuild.load(STORED / "selector-1.yaml")
    assert selector.operators["aten::cat.out"].debug_info == ("feed_ranker",)
    assert list(map(str, selector.calls("aten::cat.out"))) == [
        "[Float(0,1)] int Float(0,1) Float(0,1)"
    ]
    assert (selector.delegates, selector.traced_labels) == ({"XnnpackBackend"}, {"my_kernel"})


def test_trace_version_1():
    assert selbuild.load(STORED / "trace-1.log").kernel_metadata == {"my_kernel": ["Float", "Half"]}


def test_policy_version_1():
    policy = read_policy(STORED / "policy-1.yaml").policy
    assert (policy.deny.dtypes, policy.budgets.operators) == (("Double",), 40)


@pytest.mark.parametrize(
    ("folder", "served", "refused"),
    [
        ("executorch", "models/keyword_spotter.pte", "models/smart_reply.pte"),
        ("executorch-fitted", "models/keyword_spotter.pte", "models/smart_reply.pte"),
        ("executorch-tracing", "models/feed_ranker.pte", "models/keyword_spotter.pte"),
        ("pytorch", "selectors/feed_ranker.yaml", "selectors/smart_reply.yaml"),
    ],
)
@pytest.mark.parametrize("version", ["emitted-1"])
def test_emitted_directories(version, folder, served, refused):
    def check(model):
        return selbuild.check(selbuild.load(FIXTURES / model), against=STORED / version / folder)

    assert (check(served).findings, check(refused).passed) == ((), False)
    assert not any(found.code == "stale-lock" for found in check(served).diagnostics)
    assert not selbuild.diff(FIXTURES / served, STORED / version / folder).is_breaking
