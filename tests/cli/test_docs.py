"""The manual's examples run, its links lead somewhere, and its references are complete."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
import yaml
from support import COMMANDS, FIXTURES, ROOT, run_ok

from selbuild.cli.main import cli as program

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def shell_examples(page):
    """(command, the output shown under it)."""
    for block in blocks(page, "console"):
        for example in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.M)[1:]:
            command, _, shown = example.partition("\n")
            yield command, shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(FIXTURES, tmp_path / "fixtures")
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    for command, shown in shell_examples(page):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command], capture_output=True, text=True
        )
        expected = re.search(r"# exits (\d)", command)
        assert done.returncode == (int(expected[1]) if expected else 0), f"{command}\n{done.stderr}"
        printed = " ".join((done.stdout + done.stderr).split())
        for line in shown.splitlines():
            assert line.strip() == "..." or " ".join(line.split()) in printed, command
    for index, source in enumerate(blocks(page, "python")):
        Path(f"example_{index}.py").write_text(source)
        run_ok(sys.executable, f"example_{index}.py")
    for source in blocks(page, "yaml"):
        yaml.safe_load(source)


def test_format_examples_are_valid_inputs(cli):
    for source in blocks(ROOT / "docs/formats.md", "yaml"):
        Path("example.yaml").write_text(source)
        assert cli("merge", "example.yaml", "--strict").code == 0, source


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.M) if anchor else [""]
        assert anchor in {re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles}
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()


def test_every_option_is_in_the_command_reference():
    reference = (ROOT / "docs/commands.md").read_text()
    for name in COMMANDS:
        assert f"selbuild {name}" in reference
        for option in program.get_command(click.Context(program), name).params:
            is_shown = isinstance(option, click.Option) and not option.hidden
            assert not is_shown or option.opts[-1] in reference, option.opts


def test_diagnostics_reference_has_exactly_the_codes_in_use():
    source = "".join(path.read_text() for path in (ROOT / "selbuild").rglob("*.py"))
    documented = set(
        re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs/diagnostics.md").read_text(), re.M)
    )
    makers = "_?error|warning|note|failure|Problem"
    raised = set(
        re.findall(rf'\b(?:{makers})\(\s*(?:"(?:error|warning)",\s*)?"([a-z-]+)",', source)
    )
    assert raised - documented - {"error", "warning"} == set()
    assert {code for code in documented if f'"{code}"' not in source} == set()


def test_picture_shows_todays_report():
    def words(svg):
        return "".join(re.findall(r"<text[^>]*>([^<]*)", svg))

    drawn = runpy.run_path(str(ROOT / "docs/make_picture.py"))["picture"]()
    assert words(drawn) == words((ROOT / "docs/report.svg").read_text()), "run 'make picture'"
