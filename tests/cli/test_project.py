"""selbuild.yaml."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from support import FIXTURES, ROOT, write

PROJECT = """\
inputs: [models/*.pte, extra]
exclude: [extra/old/*, labels.txt]
output: gen
links: VulkanBackend
aten: none
depfile: gen/read.d
"""


@pytest.fixture
def app(cli):
    root = Path("my [app]").absolute()
    for place, name in (
        ("models", "feed_ranker"),
        ("extra", "keyword_spotter"),
        ("extra/old", "smart_reply"),
    ):
        write(root / place / f"{name}.pte", (FIXTURES / f"models/{name}.pte").read_bytes())
    write(root / "extra/labels.txt", "tench\ngoldfish\n")
    write(root / "selbuild.yaml", PROJECT)
    return root


def check(cli, *arguments):
    return json.loads(cli("check", *arguments, "--format", "json").out)


@pytest.mark.parametrize("folder", [".", "extra/old"])
def test_bare_commands_work_from_any_folder_of_the_project(cli, app, monkeypatch, folder):
    monkeypatch.chdir(app / folder)
    assert (cli("emit", "-q").err, cli("emit", "--check").code) == ("", 0)
    lock = json.loads((app / "gen/selbuild.lock").read_text())
    assert lock["models"] == ["feed_ranker", "keyword_spotter"]
    assert lock["backends"] == ["VulkanBackend"]
    assert "selbuild.yaml" in (app / "gen/read.d").read_text()
    assert (check(cli)["passed"], len(check(cli)["builds"])) == (True, 1)
    assert "2 models" in cli("inspect").out
    assert cli("why", "addmm").code == 0
    (app / "extra/old/smart_reply.pte").rename(app / "models/smart_reply.pte")
    assert (cli("check").code, cli("emit", "--check").code) == (1, 1)


def test_arguments_overrule_it(cli, app, monkeypatch):
    monkeypatch.chdir(app)
    assert cli("emit", "models", "-o", "small").code == 0
    assert not Path("gen/selbuild.lock").exists()
    assert check(cli, "models", "--against", "small")["passed"]
    assert not check(cli, "--against", "small")["passed"]
    assert check(cli, "models", "--project", "none")["builds"] == {}
    monkeypatch.chdir(app.parent)
    assert "no INPUT" in cli("inspect").err
    assert "2 models" in cli("inspect", "--project", app / "selbuild.yaml").out


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (
            "input: models",
            "1:1: error[unknown-key]: unknown key 'input'\n  help: did you mean 'inp",
        ),
        ("runtime-src: et", "1:1: error[unknown-key]: unknown key 'runtime-src'\n  help: did you"),
        ("target: onnx", "1:9: error[wrong-type]: 'target' must be 'pytorch' or 'executorch'"),
        ("inputs:\n- a/*.pte", "2:3: error[no-inputs]: 'a/*.pte' matches no file"),
        ("inputs: {a: b}", "1:9: error[wrong-type]: 'inputs' must be a list"),
        ("against: [a]\nbudgets: {operators: 9}", "2:1: error[unknown-key]: unknown key 'budgets'"),
        ("version: 2\nnew: 1", "1:10: error[unsupported-version]"),
    ],
)
def test_a_mistake_is_located(cli, text, problem):
    write("selbuild.yaml", text)
    done = cli("emit")
    assert (done.code, done.err[: len(problem) + 14]) == (2, f"selbuild.yaml:{problem}")
    assert cli("emit", "--help").code == cli("cmake-dir").code == 0


def test_the_folders_that_a_glob_searches_are_in_the_depfile(cli):
    write("selbuild.yaml", "{inputs: ['in/**/*.txt'], output: gen, depfile: d, target: pytorch}")
    write("in/a/ops.txt", "a::b")
    Path("in/empty").mkdir()
    assert cli("emit").code == 0
    assert {"in:", "in/a:", "in/empty:"} <= set(Path("d").read_text().split("\n"))


def test_a_selector_of_that_name_stays_a_selector(cli):
    write("selbuild.yaml", {"operators": {"a::b": {}}})
    assert cli("merge", "selbuild.yaml", "--format", "list").out == "a::b\n"
    write("c.txt", "a::c")
    assert cli("merge", ".", "--format", "list").out == "a::b\na::c\n"


def test_the_schema_takes_what_the_reader_takes():
    schema = json.loads((ROOT / "schemas/project.schema.json").read_text())
    jsonschema.validate(yaml.safe_load(PROJECT), schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid({"input": ["models"]})
