"""The laws of the gate, for both runtimes and by every route from inputs to a verdict.

1. A model passes against any build emitted from inputs that include it.
2. If it passes, the compiled headers allow all that it would get from being emitted itself.
3. Adding an input never removes anything from a header.
"""

import random
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import probes
import pytest
from checkout import make_checkout, with_kernels
from executorch_cpp import FLAGS
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import selector_dicts
from support import operator, package_dir, write
from torchgen.selective_build.selector import SelectiveBuilder

from selbuild import Selector, check, diff, dumps, generate, read_selection
from selbuild.executorch.release.stock import PRIM_OPERATORS
from selbuild.lock import read_lock

BUILDS, MODELS = 4, 12
ODD_PROGRAMS = [
    {"operators": {"my::warp.out": operator()}, "et_kernel_metadata": {"my::warp.out": ["Half"]}},
    {"operators": {"aten::add.out": operator()}},
    {"operators": {"aten::sym_numel": operator()}, "et_kernel_metadata": {"aten::sym_numel": "v1"}},
    {"debug_info": ["selbuild/1 delegate VulkanBackend"]},
]


@dataclass
class Emitted:
    """One build, reached in every way that `--against` can reach it."""

    members: list[int]
    directory: Path
    routes: dict[str, tuple[Path, dict]]


def emit(root, models, members, target, **options):
    for number in members:
        write(root / f"models/m{number}.yaml", dumps(models[number]))
    selection = read_selection(root / "models")
    write(root / "merged.yaml", dumps(selection.selector))
    generate(selection, target, aten="none", **options).write(root / "gen")
    shutil.copytree(root / "gen", root / "old", ignore=shutil.ignore_patterns("*.lock"))
    shutil.copy(root / "gen/selbuild.lock", root / "v1.lock")
    write(root / "list", "\n".join(str(source.path) for source in selection.sources))
    # Only inputs need to be told the checkout; an emitted directory must know it by itself.
    inputs = {"models": f"@{root}/list", "merged.yaml": root / "merged.yaml"}
    routes = {name: (path, options | {"target": target}) for name, path in inputs.items()}
    routes |= {name: (root / name, {}) for name in ("gen", "v1.lock", "old")}
    return Emitted(members, root / "gen", routes)


def emit_all(root, models, target, **options):
    """Each model alone, then pairs of builds of which the second has one more input."""
    rng = random.Random(9)
    groups = [[number] for number in range(len(models))]
    for _ in range(BUILDS):
        members = rng.sample(range(len(models)), rng.randint(3, 7))
        groups += [members[:-1], members]
    return [emit(root / str(n), models, group, target, **options) for n, group in enumerate(groups)]


def assert_laws(models, builds, holdings, wanted):
    """`holdings` are what each build's compiled files allow; `wanted`, the part that it uses."""
    verdicts = []
    for index, build in enumerate(builds[len(models) :], len(models)):
        for number, model in enumerate(models):
            for route, (path, options) in build.routes.items():
                passed = check(model, against=path, aten="none", **options).passed
                assert passed or number not in build.members, (index, number, route)
                assert not passed or wanted[number] <= holdings[index], (index, number, route)
                verdicts += [passed] * (number not in build.members)
    assert 0.03 < sum(verdicts) / len(verdicts) < 0.9
    for smaller in range(len(models), len(builds), 2):
        assert wanted[smaller] <= holdings[smaller + 1], smaller


def printed_by(allowed, count):
    found = [set() for _ in range(count)]
    for line in allowed:
        number, _, thing = line.partition(" ")
        found[int(number)].add(thing)
    return found


def test_pytorch(tmp_path):
    rng = random.Random(9)
    models = [probes.pytorch_selector(rng, 0.25) for _ in range(MODELS - 2)]
    models += [Selector(operators={"my::op": operator()}), Selector(custom_classes="Foo")]
    builds = emit_all(tmp_path, models, "pytorch")
    source = probes.PYTORCH_MAIN + "".join(
        probes.pytorch_probe(number, (build.directory / "selected_mobile_ops.h").read_text())
        for number, build in enumerate(builds)
    )
    flags = ("-std=gnu++20", "-isystem", package_dir("torch") / "include")
    holdings = printed_by(probes.compile_and_run(tmp_path, source, *flags), len(builds))
    assert_laws(models, builds, holdings, holdings)


@pytest.mark.parametrize("has_checkout", [False, True], ids=["built-in rules", "checkout"])
def test_executorch(tmp_path, has_checkout):
    rng, options = random.Random(9), {}
    if has_checkout:
        root = make_checkout(tmp_path / "checkout", sorted(PRIM_OPERATORS))
        options["runtime_src"] = with_kernels(root, fill_scalar_out=True, le_scalar_out=False)
    # Few dtypes, so that one model often passes on the build of others.
    programs = [
        [
            model
            for model, _ in calls
            if set(re.findall(r"(\w+)\(", dumps(model))) <= {"Float", "Int", "Bool"}
        ]
        for calls in probes.recorded_programs("add.out", "fill.Scalar_out", "le.Scalar_out")
    ]
    models = [model for calls in programs for model in rng.sample(calls, 4)]
    models += map(Selector.from_yaml_dict, ODD_PROGRAMS)
    builds = emit_all(tmp_path, models, "executorch", **options)
    locks = [read_lock(build.directory / "selbuild.lock") for build in builds]
    asked = [{label for k in lock.kernels.values() for label in k.labels} for lock in locks]
    source = probes.EXECUTORCH_MAIN + "".join(
        probes.executorch_probe(
            n, build.directory / "selected_op_variants.h", sorted(set().union(*asked))
        )
        for n, build in enumerate(builds)
    )
    holdings = printed_by(probes.compile_and_run(tmp_path, source, *FLAGS), len(builds))
    wanted = []
    for build, lock, labels, held in zip(builds, locks, asked, holdings, strict=True):
        # The labels of kernels that are not linked hold no code, so they are nobody's loss.
        unlinked = {thing for thing in held if thing.split()[0] not in labels}
        selector = SelectiveBuilder.from_yaml_path(str(build.directory / "selected_operators.yaml"))
        held |= {*filter(selector.is_root_operator, selector.et_kernel_metadata), *lock.backends}
        prims = (build.directory / "selected_prim_ops.h").read_text()
        held |= {"INCLUDE_ATEN_SYM_NUMEL", "other prims"} if "#undef" in prims else set()
        held = (held - PRIM_OPERATORS) | set(re.findall(r"INCLUDE_\w+", prims))
        holdings[len(wanted)] = held
        wanted.append(held - unlinked)
    assert_laws(models, builds, holdings, wanted)


@pytest.mark.parametrize("target", ["pytorch", "executorch"])
@settings(max_examples=25)
@given(models=st.lists(selector_dicts, min_size=1, max_size=3))
def test_any_selector_passes_against_its_own_build(tmp_path_factory, target, models):
    selectors = list(map(Selector.from_yaml_dict, models))
    build = emit(tmp_path_factory.mktemp("own"), selectors, list(range(len(models))), target)
    selection = read_selection(build.routes["models"][0])
    for route, (path, options) in build.routes.items():
        report = check(selection, against=path, aten="none", **options)
        assert [f for f in report.findings if f.code != "unknown-operator"] == [], route
        for old, new in ((path, build.directory), (build.directory, path)):
            report = diff(old, new, aten="none")
            assert (report.changes, report.findings) == ((), ()), route
