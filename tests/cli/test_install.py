"""The package as users get it: outside the checkout, and with no torch."""

import os
import re
import shutil
import sys
from importlib import metadata
from pathlib import Path

import pytest
from support import COMMANDS, FIXTURES, ROOT, run_ok, write

import selbuild

PROJECT = (ROOT / "pyproject.toml").read_text()
VERSION = re.search(r'^version = "(.*)"', PROJECT, re.M)[1]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree's package, committed to a repository of its own."""
    copy = tmp_path_factory.mktemp("repository")
    for name in ("selbuild", "schemas"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Package"]):
        run_ok("git", *arguments, cwd=copy)
    return copy


def install_and_use(python, directory, cli, *requirements):
    run_ok(python, "-m", "venv", directory / "venv")
    scripts = directory / "venv" / "bin"
    run_ok(scripts / "pip", "install", "--quiet", *requirements)
    assert "torch" not in run_ok(scripts / "pip", "list")
    program = scripts / "selbuild"
    assert run_ok(program, "--version") == f"selbuild {VERSION}\n"
    for inputs, target in ((FIXTURES / "models", "executorch"), (FIXTURES / "pytorch", "pytorch")):
        run_ok(program, "merge", inputs, "-o", "all.yaml")
        emit = ["emit", "all.yaml", "--target", target, "-o", target, "--aten", "none"]
        run_ok(scripts / "python", "-m", "selbuild", *emit)
        assert cli(*emit, "--check").code == 0
        assert " models need " in run_ok(program, "inspect", "all.yaml")
        run_ok(program, "check", inputs, "--against", target)
        run_ok(program, "diff", target, "all.yaml")
        assert "addmm" in run_ok(program, "why", "aten::addmm", inputs)
        assert "addmm" in run_ok(program, "ops", inputs)
    custom = FIXTURES / "custom" / "my_ops.py"
    assert run_ok(program, "schema", custom) == cli("schema", custom).out
    module = Path(run_ok(program, "cmake-dir").strip())
    assert module.is_relative_to(directory)
    assert list(module.glob("*.cmake"))
    assert (module.parent / "py.typed").is_file()
    assert (module.parent / "schemas" / "selector.schema.json").is_file()


@pytest.mark.conda
def test_wheel_on_the_lowest_python_and_dependencies(repository, tmp_path, cli):
    run_ok(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", repository)
    python = re.search(r'requires-python = ">=(.*)"', PROJECT)[1]
    declared = re.search(r"^dependencies = \[(.*?)\]", PROJECT, re.M | re.S)[1]
    lowest = [f"{name}=={version}" for name, version in re.findall(r'"(\S+)>=(\S+)"', declared)]
    assert len(lowest) == declared.count(",")
    install_and_use(f"python{python}", tmp_path, cli, *(tmp_path / "dist").glob("*.whl"), *lowest)


def test_git_url(repository, tmp_path, cli):
    install_and_use(sys.executable, tmp_path, cli, f"git+{repository.as_uri()}")


def test_version(cli):
    assert cli("--version").out == f"selbuild {metadata.version('selbuild')}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, command):
    result = cli(command, "--help")
    assert result.code == 0
    assert re.search(rf"Example:\n.*selbuild {command}", result.out)


def test_usage_errors(cli):
    assert cli("emit", "m.pte").code == 2
    mistyped = cli("mrege")
    assert mistyped.code == 2
    assert "did you mean 'merge'" in mistyped.err


@pytest.mark.parametrize(
    ("words", "expected"), [("selbuild me", "merge"), ("selbuild emit --target ex", "executorch")]
)
def test_shell_completion(words, expected):
    request = {"COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    environment = os.environ | request | {"_SELBUILD_COMPLETE": "bash_complete"}
    assert run_ok(sys.executable, "-m", "selbuild", env=environment) == f"plain,{expected}\n"


def test_every_public_name_exists_and_is_documented():
    manual = (ROOT / "docs" / "library.md").read_text()
    for name in selbuild.__all__:
        assert getattr(selbuild, name).__doc__
        assert re.search(rf"`{name}\b", manual), name


def test_a_type_checker_knows_the_public_names(tmp_path):
    program = "import selbuild\n" + "".join(f"selbuild.{name}\n" for name in selbuild.__all__)
    user = write(tmp_path / "user.py", program)
    run_ok(sys.executable, "-m", "mypy", "--cache-dir", tmp_path / "cache", user, cwd=ROOT)
