"""The pre-commit hooks and the GitHub Actions job, as docs/ci.md gives them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import FIXTURES, ROOT, run_ok, write

BLOCKS = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)


def documented(start):
    (block,) = (block for block in BLOCKS if block.startswith(start))
    return block


def commit(directory):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (("init",), ("add", "."), (*identity, "commit", "--no-gpg-sign", "-m", "step")):
        run_ok("git", *command, cwd=directory)
    return run_ok("git", "rev-parse", "HEAD", cwd=directory).strip()


@pytest.fixture
def app(cli, tmp_path, monkeypatch):
    """A repository with one model, its emitted files, and a release made from it."""
    directory = tmp_path / "app"
    write(directory / "policy.yaml", documented("version: 1"))
    write(directory / "selbuild.yaml", documented("inputs:"))
    monkeypatch.chdir(directory)
    add_model("keyword_spotter")
    for output in ("gen", "shipped"):
        assert cli("emit", "-o", output).code == 0
    return directory


def add_model(name):
    write(f"models/{name}.pte", (FIXTURES / f"models/{name}.pte").read_bytes())


def test_hooks_pass_then_catch_a_new_model(app, tmp_path):
    clone = tmp_path / "clone"
    for name in ("selbuild", "schemas"):
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, clone)
    config = yaml.safe_load(documented("repos:"))
    config["repos"][0] |= {"repo": str(clone), "rev": commit(clone)}
    write(".pre-commit-config.yaml", config)
    commit(app)

    def pre_commit(*arguments):
        command = [sys.executable, "-m", "pre_commit", "run", *arguments]
        environment = os.environ | {"PRE_COMMIT_HOME": str(tmp_path / "cache")}
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    clean = pre_commit("--all-files")
    assert (clean.returncode, clean.stdout.count("Passed")) == (0, 2), clean.stdout
    add_model("smart_reply")
    run_ok("git", "add", "models")
    caught = pre_commit()
    assert (caught.returncode, caught.stdout.count("...Failed")) == (1, 2), caught.stdout
    assert "aten::gelu.out is not in the build" in caught.stdout
    assert "aten::gelu.out" in Path("gen/selected_operators.yaml").read_text()


@pytest.mark.conda
def test_job_passes_actionlint(tmp_path):
    assert shutil.which("actionlint"), "actionlint is not on PATH; run 'make test-conda'"
    job = documented("name: selbuild")
    run_ok("actionlint", write(tmp_path / "job.yml", job))
    broken = write(tmp_path / "broken.yml", job.replace("github.token", "github.tokn"))
    assert subprocess.run(["actionlint", broken], capture_output=True).returncode == 1


def test_jobs_steps_report_a_new_model(app, tmp_path):
    commit(app)
    add_model("smart_reply")
    commit(app)
    summary = write(tmp_path / "runner/summary.md", "")
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "RUNNER_TEMP": str(summary.parent),
        "GITHUB_STEP_SUMMARY": str(summary),
    }
    steps = yaml.safe_load(documented("name: selbuild"))["jobs"]["selection"]["steps"]
    compared, fresh, shipped = (
        subprocess.run(
            ["bash", "-ec", step["run"]], env=environment, capture_output=True, text=True
        )
        for step in steps
        if step.get("run", "").startswith("selbuild")
    )
    assert [done.returncode for done in (compared, fresh, shipped)] == [0, 1, 1], compared.stderr
    assert "| `+ aten::gelu.out` | Half | smart_reply |" in summary.read_text()
    assert "::error file=models/smart_reply.pte,title=selbuild operator-missing::" in shipped.stdout
