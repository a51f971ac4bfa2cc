"""The inspect report in each format."""

import json
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from support import FIXTURES, operator, write

ODD = "[bold]x[/] :smile: <b>&amp; *a* `b` | é \x1b[31m\nz"
SHOWN = ODD.replace("\x1b", "\\x1b").replace("\n", "\\n")


@pytest.fixture
def app(cli):
    camera = {
        "operators": {"aten::add": operator(all_overloads=True), "my::blur": operator()},
        "kernel_metadata": {"add_stub": ["Float", "Half"]},
        "custom_classes": ["Blur"],
    }
    voice = {
        "operators": {"aten::add": operator(), "aten::mm": operator(root=False, training=True)},
        "kernel_metadata": {"add_stub": ["Float"]},
        "build_features": ["FFT"],
    }
    write("in/camera.yaml", camera)
    write("in/voice.yaml", voice)
    return "in"


def lines_of(result):
    assert result.code == 0
    return [" ".join(line.split()) for line in result.out.splitlines()]


def page_text(page):
    texts, tags = [], set()
    parser = HTMLParser()
    parser.handle_data = texts.append
    parser.handle_starttag = lambda tag, attributes: tags.update([tag, *dict(attributes)])
    parser.feed(page)
    return texts, tags


def test_text(cli, app):
    lines = lines_of(cli("inspect", app))
    assert "│ 2 models need 3 operators │" in lines
    assert "camera 2 ━━━━━━━━ 1 operator: my::blur; Half in 1 kernel; Blur" in lines
    assert {"add R·* camera, voice", "mm ·T· voice", "add_stub ● ●", "FFT feature voice"} <= set(
        lines
    )


def test_json(cli, app):
    report = json.loads(cli("inspect", app, "--format", "json").out)
    assert (report["report"], report["version"]) == ("inspect", 1)
    assert report["operators"]["aten::add"]["models"] == ["camera", "voice"]
    assert report["models"]["camera"]["own_kernel_dtypes"] == [["add_stub", "Half"]]
    assert report["unrestricted"] == []


def test_a_merged_file_still_knows_its_models(cli, app):
    cli("merge", app, "-o", "all.yaml")
    report = json.loads(cli("inspect", "all.yaml", "--format", "json").out)
    assert {name: model["own_operators"] for name, model in report["models"].items()} == {
        "camera": ["my::blur"],
        "voice": ["aten::mm"],
    }


def test_kernel_keys_are_decoded_with_what_kernels_add(cli):
    report = cli("inspect", FIXTURES / "models/smart_reply.pte", "--format", "json").out
    kernel = json.loads(report)["kernels"]["aten::add.out"]
    assert kernel["dtypes"] == ["Half"]
    assert "Float" in kernel["implied_dtypes"]


def test_says_who_leaves_what_unrestricted(cli, app):
    write("in/old.txt", "aten::t")
    report = json.loads(cli("inspect", app, "--format", "json").out)
    assert [(entry["what"], entry["inputs"]) for entry in report["unrestricted"]] == [
        ("every dtype, class and feature", ["old"])
    ]


def test_the_summary_names_each_unrestricted_thing_once(cli):
    lines = lines_of(
        cli("inspect", write("old.txt", "aten::t"), FIXTURES / "pytorch/classifier.ptl")
    )
    assert "│ Unrestricted every dtype, class and feature │" in lines


def test_filters(cli, app):
    def operators(*filters):
        return list(json.loads(cli("inspect", app, "--format", "json", *filters).out)["operators"])

    assert operators("--model", "voice") == ["aten::add", "aten::mm"]
    assert operators("--match", "my::*", "--match", "mm") == ["aten::mm", "my::blur"]
    assert "did you mean 'camera'" in cli("inspect", app, "--model", "camrea").err


def test_a_fleet_fits_80_columns_and_a_few_screens(cli):
    dtypes = ["Float", "Double", "ComplexFloat", "ComplexDouble", "BFloat16", "QUInt4x2", "Long"]
    for model in range(200):
        names = (f"aten::operator_with_a_long_name_{(model * 7 + n) % 700}" for n in range(20))
        tags = {f"a_kernel_tag_with_a_long_name_{model % 60}": dtypes}
        write(f"in/m{model}.yaml", {"operators": dict.fromkeys(names), "kernel_metadata": tags})
    lines = cli("inspect", "in").out.splitlines()
    assert "200 models need 700 operators" in lines[1]
    assert len(lines) < 160
    assert max(map(len, lines)) <= 80
    assert all(any(dtype in line for line in lines[-70:]) for dtype in dtypes)
    assert len(set(re.findall(r"operator_with\w+", cli("inspect", "in", "--all").out))) == 700
    assert len(cli("inspect", "in", "--format", "markdown").out) < 65_536  # GitHub's limit.


def test_users_text_stays_text(cli, monkeypatch):
    entry = {"debug_info": [ODD]}
    write("m.yaml", {"operators": {"a::b": entry}, "kernel_metadata": {ODD: ["Int"]}})
    monkeypatch.setenv("COLUMNS", "200")
    assert cli("inspect", "m.yaml").out.count(SHOWN) == 3
    markdown = MarkdownIt("commonmark").enable("table")
    for page in (
        cli("inspect", "m.yaml", "--format", "html").out,
        markdown.render(cli("inspect", "m.yaml", "--format", "markdown").out),
    ):
        texts, tags = page_text(page)
        assert texts.count(SHOWN) >= 3
        assert tags.isdisjoint({"link", "src", "href", "em"})


def test_colour(cli, app, monkeypatch):
    assert "\x1b" not in cli("inspect", app).out
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b[32m" in cli("inspect", app, "--color", "always").out
    assert "\x1b[32m" in cli("--color", "always", "inspect", app).out
