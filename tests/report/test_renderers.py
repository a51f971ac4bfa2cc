"""Every report command in every format."""

import json
import re
from pathlib import Path

import pytest
from support import FIXTURES, write

from selbuild.formats.file_kinds import is_report

MODELS = FIXTURES / "models"
SMALL = MODELS / "feed_ranker.pte"
# Each command's arguments, a name that its report holds, and its further formats.
COMMANDS = {
    "inspect": ([MODELS], "gelu.out", []),
    "why": (["gelu", MODELS], "smart_reply", []),
    "check": ([MODELS, "--against", SMALL], "aten::gelu.out", ["github"]),
    "diff": ([MODELS, SMALL], "aten::gelu.out", ["github"]),
    "diagnose": (["a.log", "--against", SMALL], "aten::gelu.out", ["github"]),
    "ops": ([MODELS], "aten::gelu.out", ["rst"]),
    "training": ([FIXTURES / "pytorch/training_step.yaml"], "AddmmBackward0", []),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_each_format_has_the_facts_and_is_known_again(cli, command):
    arguments, name, more = COMMANDS[command]
    write("a.log", "Missing operator: [3] aten::gelu.out")
    codes = set()
    for format in ("text", "markdown", "html", "json", *more):
        codes.add(cli(command, *arguments, "--format", format, "-o", f"report.{format}").code)
        text = Path(f"report.{format}").read_text()
        assert name in text
        assert is_report(text[:100], command)
        assert format == "github" or not is_report(text[:100], "size")
    assert codes in ({0}, {1})
    assert json.loads(Path("report.json").read_text())["report"] == command


def test_a_users_page_is_no_report():
    assert not is_report("# Supported operators\n\nSee selbuild ops\n", "ops")


def test_one_long_name_does_not_break_a_table(cli):
    lines = cli("diff", SMALL, MODELS).out.splitlines()
    assert "+ aten::_native_batch_norm_legit_no_training.out" in lines
    assert any(re.fullmatch(r"\+ aten::gelu.out +Half +smart_reply", line) for line in lines)
