"""`check --against` agrees with compiled headers and with the runtimes' own selector class."""

import random

from executorch_cpp import FLAGS
from probes import (
    EXECUTORCH_MAIN,
    PYTORCH_MAIN,
    compile_and_run,
    executorch_probe,
    pytorch_probe,
    pytorch_selector,
    recorded_programs,
    some,
)
from support import package_dir, write
from torchgen.selective_build.selector import SelectiveBuilder

from selbuild import check, generate, merge
from selbuild.executorch.dtypes.plan import resolve_dtypes
from selbuild.model.dtype import EXECUTORCH_DTYPES

BUILDS, MODELS_PER_BUILD = 30, 12


def pytorch_lacks(model, allows, torchgen):
    """The subjects that the real consumers would refuse."""
    lacking = {name for name in model.custom_classes if not allows("class", name)}
    lacking |= {name for name in model.build_features if not allows("feature", name)}
    lacking |= {t for t, ds in model.kernel_metadata.items() for d in ds if not allows(t, d)}
    for name, entry in model.operators.items():
        is_aten = name.startswith("aten::")
        answers = [
            allows("operator", name) or (is_aten and not entry.is_root_operator),
            torchgen.is_operator_selected(name) or not is_aten,
            torchgen.is_root_operator(name) or not (is_aten and entry.is_root_operator),
            torchgen.is_operator_selected_for_training(name) or not entry.is_used_for_training,
        ]
        lacking |= set() if all(answers) else {name}
    wanted = []
    if model.include_all_non_op_selectives or (model.operators and not model.kernel_metadata):
        wanted = [("any", "Half"), ("class", "any"), ("feature", "any")]
    if not all(allows(*pair) for pair in wanted):
        lacking.add("include_all_non_op_selectives")
    return lacking


def test_pytorch_verdict_is_the_compiled_headers_and_torchgens(tmp_path):
    rng = random.Random(4)
    source = PYTORCH_MAIN
    for number in range(BUILDS):
        generate(pytorch_selector(rng, 0.8), "pytorch", aten="none").write(tmp_path / str(number))
        header = tmp_path / str(number) / "selected_mobile_ops.h"
        if number % 3 == 0:  # A header that its selector file does not describe.
            other = generate(pytorch_selector(rng, 0.8), "pytorch", aten="none")
            write(header, other.files[header.name])
            header.with_name("selbuild.lock").unlink()
        source += pytorch_probe(number, header.read_text())
    include = package_dir("torch") / "include"
    allowed = compile_and_run(tmp_path, source, "-std=gnu++20", "-isystem", include)
    verdicts = []
    for number in range(BUILDS):
        build = tmp_path / str(number)
        torchgen = SelectiveBuilder.from_yaml_path(str(build / "selected_operators.yaml"))
        for _ in range(MODELS_PER_BUILD):
            model = pytorch_selector(rng, 0.25)
            lacking = pytorch_lacks(
                model, lambda a, b, n=number: f"{n} {a} {b}" in allowed, torchgen
            )
            report = check(model, against=build, aten="none")
            assert {finding.subject for finding in report.findings} == lacking
            verdicts.append(report.passed)
    assert 0.15 < sum(verdicts) / len(verdicts) < 0.85


def test_executorch_verdict_is_the_compiled_headers_and_torchgens(tmp_path):
    rng, by_operator = (
        random.Random(4),
        recorded_programs("add.out", "eq.Scalar_out", "embedding.out", "tanh.out", "sin.out"),
    )
    labels = sorted({label for calls in by_operator for _, pairs in calls for label, _ in pairs})

    def random_build():
        chosen = [rng.choice(calls)[0] for calls in some(rng, by_operator, 0.85) for _ in range(5)]
        return generate(merge(chosen), "executorch", aten="none")

    source = EXECUTORCH_MAIN
    for number in range(BUILDS):
        random_build().write(tmp_path / str(number))
        header = tmp_path / str(number) / "selected_op_variants.h"
        if number % 3 == 0:
            write(header, random_build().files[header.name])
            header.with_name("selbuild.lock").unlink()
        source += executorch_probe(number, header, labels)
    allowed = compile_and_run(tmp_path, source, *FLAGS)
    codes = {dtype.name: dtype.value for dtype in EXECUTORCH_DTYPES}
    verdicts = []
    for number in range(BUILDS):
        build = tmp_path / str(number)
        torchgen = SelectiveBuilder.from_yaml_path(str(build / "selected_operators.yaml"))
        for _ in range(MODELS_PER_BUILD):
            model, asked = rng.choice(rng.choice(by_operator))
            ((name, need),) = resolve_dtypes(model).needs.items()
            registered = torchgen.is_root_operator(name) and name in torchgen.et_kernel_metadata
            foreseen = {(label, dtype.name) for label in need.labels for dtype in need.dtypes}
            runs, covered = (
                registered and all(f"{number} {label} {codes[d]}" in allowed for label, d in pairs)
                for pairs in (asked, foreseen)
            )
            passed = check(model, against=build, aten="none").passed
            assert passed == covered
            assert runs or not passed
            verdicts.append(passed)
    assert 0.15 < sum(verdicts) / len(verdicts) < 0.85
