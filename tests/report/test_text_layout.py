"""Tables in the terminal, at any width."""

import io

import pytest
from rich.cells import cell_len
from rich.console import Console

from selbuild.report.document import USED, Cell, Document, Section
from selbuild.report.render.text import render

LONG = "quantized_decomposed::dequantize_per_channel_group.out"
MODELS = ["wake word v2", "face-detector-large", "模型 一", "kws"]
USERS = Cell(", ".join(MODELS), names=MODELS)
DOCUMENT = Document(
    "inspect",
    Cell("4 models need 2 operators"),
    {},
    [("Backends", Cell("XnnpackBackend, CoreMLBackend"))],
    [
        Section(
            "Operators",
            "most used first",
            ["operator", "models", "used by"],
            [[Cell(name, "name"), Cell("4", "number", 1), USERS] for name in (LONG, "add.out")],
        ),
        Section(
            "Kernels",
            "",
            ["kernel", "Float", "ComplexDouble"],
            [[Cell("a tag", "name"), Cell(USED, "mark"), Cell(USED, "mark")]],
            "grid",
        ),
    ],
)


def drawn(width):
    console = Console(file=io.StringIO(), width=width)
    console.print(render(DOCUMENT), crop=False)
    return console.file.getvalue()


@pytest.mark.parametrize("width", [1, 10, 20, 30, 40, 50, 60, 70, 80, 100, 200])
def test_no_name_is_split_and_only_a_name_passes_the_edge(width):
    text = drawn(width)
    once = (LONG, "add.out", "XnnpackBackend", "CoreMLBackend", "ComplexDouble")
    assert [text.count(name) for name in once] == [1] * len(once)
    assert [text.count(name) for name in MODELS] == [2] * len(MODELS)
    assert "a tag" in text
    if width >= 30:
        assert {line for line in text.splitlines() if cell_len(line) > width} <= {LONG}


def test_a_row_is_one_line_where_there_is_room():
    assert f"{LONG}  4 ━━━━━━━━  {USERS.text}\n" in drawn(200)
