"""Files as users have stored them. Add one for each new format version, and never edit the old."""

import json
import shutil
from pathlib import Path

import firmware
import pytest
from support import FIXTURES, ROOT, write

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
@pytest.mark.parametrize("version", ["emitted-1", "locked-1", "locked-2"])
def test_emitted_directories(version, folder, served, refused):
    def check(model):
        return selbuild.check(selbuild.load(FIXTURES / model), against=STORED / version / folder)

    assert (check(served).findings, check(refused).passed) == ((), False)
    assert not any(found.code == "stale-lock" for found in check(served).diagnostics)
    assert not selbuild.diff(FIXTURES / served, STORED / version / folder).is_breaking


def test_selector_version_1_with_nodes():
    nodes = selbuild.load(STORED / "selector-1-delegated.yaml").nodes("XnnpackBackend")
    assert nodes["Add(fp32, fp32) -> fp32"] == ("classifier_fp32",)


@pytest.mark.parametrize("alone", [False, True])
def test_lock_version_1_knows_what_was_dropped(tmp_path, alone):
    build = STORED / "locked-1/executorch-xnnpack"
    if alone:
        build = shutil.copy(build / "selbuild.lock", tmp_path / "1.0.lock")
    for model, runs in {"classifier_fp32": True, "classifier_int8": False}.items():
        verdict = selbuild.check(selbuild.load(FIXTURES / f"delegated/{model}.pte"), against=build)
        assert verdict.passed == runs
        assert runs or "node-missing" in {found.code for found in verdict.findings}


def test_project_version_1(cli):
    shutil.copy(STORED / "project-1.yaml", "selbuild.yaml")
    shutil.copy(STORED / "policy-1.yaml", "policy.yaml")
    shutil.copytree(STORED / "locked-1/executorch", "releases/1.0")
    write("models/ranker.pte", (FIXTURES / "models/feed_ranker.pte").read_bytes())
    write("models/labels.txt", "cat\ndog\n")
    write("extra/spotter.pte", (FIXTURES / "models/keyword_spotter.pte").read_bytes())
    assert cli("emit").code == 0
    assert Path("gen/inputs.d").is_file()
    report = json.loads(cli("check", "--format", "json").out)
    assert (report["passed"], report["models"]) == (True, ["ranker", "spotter"])


def test_size_baseline_version_1(cli):
    app = firmware.build("cortex-m", "app", "-fvisibility=hidden")
    done = cli("size", app, "--baseline", STORED / "size-baseline-1.json", "--format", "json")
    assert done.code == 0, done.err
    assert "demo::large.out" in json.dumps(json.loads(done.out)["growth"])
