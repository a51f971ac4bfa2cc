"""No command overwrites or hides one of its inputs."""

import os
import shutil
from pathlib import Path

import pytest
from support import FIXTURES, ROOT, run_ok, write

import selbuild

ET = ("--target", "executorch", "--aten", "none")
SELECTOR = "operators:\n  aten::mul.out: {include_all_overloads: false}  # by hand\n"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def _app(cli):
    for name, model in (("a", "feed_ranker"), ("b", "keyword_spotter")):
        write(f"app/{name}.pte", (FIXTURES / f"models/{model}.pte").read_bytes())
        write(f"lists/{name}.yaml", SELECTOR)
        write(f"python/{name}.py", (FIXTURES / "custom/my_ops.py").read_bytes())
        write(f"firmware/{name}.h", run_ok("xxd", "-i", f"app/{name}.pte"))
    write("policy.yaml", "version: 1\ndeny: {dtypes: [Double]}\n")
    write("kernels.yaml", "- op: add.out\n  kernels: [{arg_meta: null, kernel_name: add}]\n")
    write("report.json", '{\n  "report": "check",\n')
    write("device.log", "all is well\n")
    write("pointer.pte", "version https://git-lfs.github.com/spec/v1\n")
    write("files", "lists/a.yaml\n")
    write("rules", str(write("rule/selected_operators.yaml", SELECTOR).parent))
    os.link("lists/a.yaml", "twin.yaml")


@pytest.mark.parametrize(
    "command",
    [
        # The output's name is forgotten, and the shell's first match takes its place.
        "merge -o app/a.pte app/b.pte",
        "merge -o firmware/a.h firmware/b.h",
        "merge -o lists/a.yaml lists/b.yaml",
        "merge -o pointer.pte app/b.pte",
        "merge -o policy.yaml twin.yaml",
        "inspect -o lists/b.yaml app",
        "schema -o python/a.py python/b.py",
        "emit --target executorch -o gen --depfile app/a.pte app/b.pte",
        # It is somebody's work, or a result of another kind.
        "schema python/a.py --format executorch -o kernels.yaml",
        "emit app -o rule",
        "emit app -o gen --depfile files",
        "merge app -o device.log --format list",
        "merge app -o report.json --format json",
        "why addmm app -o report.json --format json",
        # The output is read by the same command.
        "merge lists/b.yaml app -o lists/b.yaml",
        "merge lists -o lists/b.yaml",
        "merge lists/a.yaml -o twin.yaml",
        "merge @files -o lists/a.yaml",
        "merge @files -o files",
        "diff lists/a.yaml app -o lists/a.yaml",
        "diff lists app -o lists/a.yaml",
        "check app --kernels kernels.yaml -o kernels.yaml",
        "check app --policy policy.yaml -o policy.yaml",
        "diagnose device.log --against app -o device.log",
        "compat gen_all_oplist --model_file_list_path=@rules --output_dir=rule",
        "compat gen_oplist --model_file_path firmware/a.h --output_path firmware/a.h",
        "compat gen_oplist --ops_schema_yaml_path kernels.yaml --output_path kernels.yaml",
    ],
)
def test_refused(cli, command):
    before = contents()
    result = cli(*command.split())
    assert (result.code, result.out) == (2, "")
    assert "error[would-overwrite]" in result.err
    assert contents() == before


@pytest.mark.parametrize(
    "command",
    [
        "merge app -o app/all.yaml",
        "merge app -o app/all.json --format json",
        "merge app -o app/all.txt --format list",
        "merge app/a.pte -o app/a.yaml",
        "merge lists/a.yaml lists/b.yaml -o lists/0.yaml",
        "inspect app -o app/report.json --format json",
        "inspect app -o app/report.txt",
        "why aten::addmm.out app --aten none -o app/why.txt",
        "schema python/a.py --format executorch -o ops.yaml",
        "schema python/a.py -o ops.txt",
        "emit app -q -o gen --depfile gen.d",
    ],
)
def test_an_earlier_result_is_replaced_and_not_read(cli, command):
    first, before = cli(*command.split()), contents()
    assert (first.code, cli(*command.split())) == (0, first)
    assert contents() == before


def test_a_models_own_selector_is_no_earlier_result(cli):
    for name in "ab":
        cli("merge", f"app/{name}.pte", "-o", f"selectors/{name}.yaml")
    assert cli("merge", "-o", "selectors/a.yaml", "selectors/b.yaml").code == 2
    assert cli("merge", "selectors", "-o", "selectors/a.yaml").code == 2


def test_the_library_replaces_no_model():
    shutil.copy("app/a.pte", write("gen/selected_prim_ops.h", ""))
    with pytest.raises(selbuild.SelbuildError, match="would-overwrite"):
        selbuild.generate(selbuild.load("app"), "executorch", aten="none").write("gen")


@pytest.mark.parametrize("output", ["app/assets", "app"])
def test_an_output_directory_hides_no_input_and_is_not_read_back(cli, output):
    Path("app/assets").mkdir()
    shutil.move("app/b.pte", "app/assets")
    write("app/assets/extra.yaml", SELECTOR)
    emit = ("emit", "app", *ET, "-o", output, "--depfile", f"{output}/inputs.txt")
    for _ in range(2):
        result = cli(*emit)
        assert (result.code, "skipped" in result.err) == (0, False)
        operators = selbuild.load(f"{output}/selected_operators.yaml").operators
        assert {"aten::mul.out", *selbuild.load("app/assets/b.pte").operators} <= set(operators)
    Path("app/assets/extra.yaml").unlink()
    assert cli(*emit).code == 0
    assert "extra" not in Path(output, "selected_operators.yaml").read_text()
    assert cli("check", "app", "--against", output).code == 0


@pytest.mark.parametrize("version", ["emitted-1", "locked-1"])
def test_emit_replaces_what_an_older_selbuild_wrote(cli, version):
    shutil.copytree(ROOT / "tests/data/stored" / version / "executorch", "gen")
    assert cli("emit", "app", "-o", "gen").code == 0


def test_emit_knows_its_files_under_a_licence(cli):
    assert cli("emit", "app", "-o", "gen").code == 0
    for name, mark in (("selected_operators.yaml", "#"), ("selected_op_variants.h", "//")):
        write(f"gen/{name}", f"{mark} Some rights reserved.\n" * 20 + Path("gen", name).read_text())
    assert cli("emit", "app", "-o", "gen").code == 0


@pytest.mark.parametrize("after_emit", [False, True])
def test_emit_keeps_a_users_selector_of_its_own_files_name(cli, after_emit):
    emit = ("emit", "app", *ET, "-o", "app/assets")
    if after_emit:
        cli(*emit)
    write("app/assets/selected_operators.yaml", SELECTOR)
    before = contents()
    assert (cli(*emit).code, contents()) == (2, before)


@pytest.mark.parametrize("target", ["executorch", "pytorch"])
def test_an_emitted_selector_is_an_input_only_when_it_is_named(cli, target):
    clean = cli("merge", "app").out
    cli("emit", "lists", "--target", target, "--aten", "none", "-o", "app/gen/ATen")
    result = cli("merge", "app", "--strict")
    assert (result.code, result.out) == (0, clean)
    for directory in ("app/gen", "app/gen/ATen"):
        assert "error[build-as-input]" in cli("merge", directory).err
    named = "app/gen/ATen/selected_operators.yaml"
    assert cli("merge", named, "--format", "list").out == "aten::mul.out\n"


@pytest.mark.parametrize(
    "command",
    [
        "merge app",
        "emit app --target executorch -o gen",
        "inspect app",
        "check app --against app/a.pte",
        "diff app app",
        "why aten::addmm.out app",
        "ops app",
    ],
)
def test_every_command_takes_exclusions(cli, command):
    write("app/broken.yaml", "operators: [")
    assert "broken.yaml" in cli(*command.split()).err
    result = cli(*command.split(), "--exclude", "brok*")
    assert (result.code < 2, "broken.yaml" in result.err) == (True, False)


def test_merge_may_add_to_its_own_result(cli):
    assert cli("merge", "app/a.pte", "-o", "all.yaml").code == 0
    assert cli("merge", "all.yaml", "app/b.pte", "-o", "all.yaml", "--format", "list").code == 2
    assert cli("merge", "all.yaml", "app/b.pte", "-o", "all.yaml").code == 0
    assert Path("all.yaml").read_text() == cli("merge", "app").out
