"""An input directory loses no model in silence, and its other files do not stop the run."""

import gzip
import io
import json
import lzma
import re
import zipfile
from pathlib import Path

import pytest
from support import FIXTURES, write

import selbuild
from selbuild.formats import limits

MODEL = (FIXTURES / "models/keyword_spotter.pte").read_bytes()
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
RECORD = 'selbuild-trace/1 dtype=Half label="gelu.out"'


def zipped(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return file.getvalue()


@pytest.fixture
def clean(cli):
    write("app/kws.pte", MODEL)
    return cli("merge", "app").out


UNREAD = {
    "reply.pte.gz": gzip.compress(MODEL),
    "reply.xz": lzma.compress(MODEL),
    "bundle.zip": zipped("assets/reply.pte", MODEL),
    "ranker.bin": POINTER,
    "reply.pte.b64": "HAAAAEVUMTI=\n",
    "reply.pte.dvc": "outs:\n- path: reply.pte\n",
    "net.onnx": b"\x08\x09\x12\x07pytorch",
    "net.pt": zipped("net/constants.pkl", b""),
    "blob.S": '.incbin "build/reply.pte"\n',
}


@pytest.mark.parametrize(("name", "content"), UNREAD.items(), ids=UNREAD)
def test_a_model_in_another_form_stops_the_run(cli, clean, name, content):
    write(f"app/{name}", content)
    result = cli("merge", "app")
    assert (result.code, result.err.startswith(f"app/{name}: error[not-a-model]")) == (2, True)
    assert cli("merge", "app", "--exclude", name).out == clean


WARNED = {
    "reply.enc": bytes(byte ^ 0x31 for byte in MODEL) + b"\0\1",
    "model_data.cc": "const char g_model[] = {" + "0x20, 0x00, " * 200 + "};",
    ".reply.pte": MODEL,
    ".old/reply.pte": MODEL,
    "ops.yaml.bak": "operators:\n  aten::add: {}\n",
    "labels.txt": "tench\ngoldfish\ngreat white shark, Carcharodon\n",
    "vocab.txt": "[PAD]\n[UNK]\n##s\noperators\n::\n",
    "tokenizer.json": json.dumps({"model": {"vocab": {"operators": 9, "std::vector": 10}}}),
    "config.yaml": "model: bert\ntrain: true\nlayers:\n  operators: [conv]\n",
    "classes.json": '["tench", "goldfish"]',
    "link.txt": "c++ -o app main.o -Wl,-u,et::start libcore.a\n",
    "reply.bin": "<!DOCTYPE html>",
    "device.log": "I 00:01 starting the app\nE 00:02 Missing operator: [0] aten::add.out\n",
    "notes.txt": "",
    "policy.yaml": "version: 1\ndeny:\n  operators: [aten::add]\n",
    "functions.yaml": "- op: add.out\n  kernels: []\n",
}


@pytest.mark.parametrize(("name", "content"), WARNED.items(), ids=WARNED)
def test_a_doubtful_file_is_skipped_with_a_warning(cli, clean, name, content):
    write(f"app/{name}", content)
    result = cli("merge", "app")
    assert (result.code, result.out) == (0, clean)
    assert result.err.startswith(f"app/{name}: warning[skipped-files]")
    assert f"--exclude app/{name}" in result.err
    assert not selbuild.read_selection("app", exclude=f"app/{name}").diagnostics


PLAIN = {
    "README.md": "```yaml\noperators:\n  aten::add: {}\n```\n",
    "icon.png": b"\x89PNG\0\0\1",
    "main.cpp": 'const char* name = "a\\n"; int table[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};',
    "kws.pte.sha256": "0" * 64,
    "CMakeLists.txt": "project(app)",
    "LICENSE": "All rights reserved.",
}


@pytest.mark.parametrize(("name", "content"), PLAIN.items(), ids=PLAIN)
def test_a_file_that_is_plainly_something_else_gets_a_note(cli, clean, name, content):
    write(f"app/{name}", content)
    result = cli("merge", "app", "--strict")
    assert (result.code, result.out) == (0, clean)
    assert f"note[skipped-files]: skipped {name}" in result.err


BROKEN = {
    "a.txt": "aten::add.out\nrelu\nmul\nsub\ndiv\ncat\n",
    "b.txt": "add.out\n",
    "c.yaml": "operatos:\n  aten::add:\n    is_root_operator: true\n",
    "d.json": '{"operators": {"my::op": ',
    "e.list": "my::a my::b oops\n",
    "f.yaml": "",
    "g.pte": POINTER,
    "h.yaml": "  kernel_metadata:\n    add: [Flaot]\n",
    "i.log": RECORD[:-3],
}


@pytest.mark.parametrize(("name", "content"), BROKEN.items(), ids=BROKEN)
def test_an_input_with_a_mistake_stops_the_run(cli, clean, name, content):
    write(f"app/{name}", content)
    result = cli("merge", "app")
    assert (result.code, result.err.startswith(f"app/{name}:")) == (2, True)


def test_project_files_are_passed_over(cli, clean):
    write("app/selbuild.yaml", "inputs: [.]\n")
    write("app/old/selbuild.lock", '{"operators": {}}')
    write("app/._kws.pte", b"\0\5\x16\7")
    result = cli("merge", "app")
    assert (result.out, result.err) == (clean, "")


def test_a_broken_link_is_a_warning(cli, clean):
    Path("app/reply.bin").symlink_to("gone")
    assert "reply.bin: this is a link to nothing" in cli("merge", "app").err


@pytest.mark.parametrize(
    "pattern",
    ["app/old/b.txt", "./app/old/", "old", "b.txt", "b.*", "old/*", "app/**/b.txt", "**/old/**"],
)
def test_exclusions(cli, pattern):
    write("app/a.txt", "my::kept")
    write("app/old/b.txt", "my::dropped")
    for top in ("app", Path.cwd() / "app"):
        for exclude in (pattern, [pattern], Path("app/old"), f"{Path.cwd()}/app/o*"):
            selection = selbuild.read_selection(top, exclude=exclude)
            assert (list(selection.selector.operators), selection.diagnostics) == (["my::kept"], ())


def test_an_exclusion_that_matches_nothing_is_pointed_out(clean):
    (found,) = selbuild.read_selection("app", exclude=["lables.txt", Path("new.yaml")]).diagnostics
    assert (found.severity, found.code) == ("warning", "unused-exclude")


def test_an_exclusion_drops_no_model_that_is_named(clean):
    labels = write("app/labels.txt", "tench")
    selection = selbuild.read_selection(["app/kws.pte", labels], exclude="app/*")
    assert [source.name for source in selection.sources] == ["kws"]


@pytest.mark.parametrize(
    "text",
    [
        f"# {RECORD}\noperators:\n  my::op: {{}}\n",
        f"# {RECORD}\nmy::op\n",
        f"- my::op  # {RECORD}\n",
        f"debug_info: ['{RECORD}']\noperators:\n  my::op: {{}}\n",
    ],
)
def test_a_selection_that_quotes_a_trace_is_no_trace(tmp_path, text):
    assert list(selbuild.load(write(tmp_path / "m.yaml", text)).operators) == ["my::op"]


@pytest.mark.parametrize(
    "log",
    [f"# {RECORD}\n", f"\0boot\0\0\n{RECORD}\n", f"\0\0{RECORD}\n", f"{RECORD}\n".encode("utf-16")],
)
def test_traces_as_consoles_record_them(tmp_path, log):
    write(tmp_path / "run.log", log)
    assert list(selbuild.load(tmp_path).kernel_metadata) == ["gelu.out"]


def test_a_legacy_comment_leaves_other_letters_alone(cli):
    selector = "kernel_metadata:\n  réduce: [Float]\n"
    write("m.yaml", "# für\n".encode("latin-1") + selector.encode())
    assert list(selbuild.load("m.yaml").kernel_metadata) == ["réduce"]
    result = cli("merge", write("m.yaml", selector.encode("latin-1")))
    assert (result.code, "warning[bad-name]" in result.err) == (0, True)


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        ("a\xa0b.txt", "a\xa0b.txt"),
        ("a\xa0b.txt", "c.txt a\xa0b.txt"),
        ("a b.txt", "a\xa0b.txt\xa0"),
        ("a.txt", "c.txt\xa0a.txt"),
        ("modèle.txt", "modèle.txt".encode("cp1252")),
        ("in/a.txt", "in\\a.txt\r\n".encode("utf-16")),
    ],
)
def test_listed_paths_as_people_save_them(cli, name, entry):
    write(name, "my::op")
    write("c.txt", "my::op")
    assert Path(name) in selbuild.read_selection(f"@{write('files', entry)}").files


def test_kernel_keys_for_an_operator_that_nothing_selects(cli):
    write("keys.yaml", "et_kernel_metadata: {aten::add.out: [Float]}")
    assert "keys.yaml:1:22: warning[not-selected]" in cli("merge", "keys.yaml").err
    assert "not-selected" not in cli("merge", "keys.yaml", write("a.txt", "aten::add")).err


def test_a_huge_text_does_not_stop_the_run(cli, clean, monkeypatch):
    for limit in ("TEXT_BYTES", "SOURCE_BYTES"):
        monkeypatch.setattr(limits, limit, 100)
    for name in ("corpus.txt", "corpus", "table.c"):
        write(f"app/{name}", "many words " * 20)
    assert cli("merge", "app").out == clean


def test_a_file_that_only_looks_like_an_input_can_be_excluded(cli, clean):
    write("app/card.json", '{"name": "kws", "operators": ["Conv"]}')
    labels = write("labels.txt", "tench")
    result = cli("merge", "app", labels)
    assert result.code == 2
    excluded = re.findall(r"pass (--exclude) ([\w./]+)", result.err)
    assert cli("merge", "app", labels, *(word for pair in excluded for word in pair)).out == clean
