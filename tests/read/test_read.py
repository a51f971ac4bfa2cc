"""Every text shape, as generators write it and as people save it."""

import codecs
import io
import json
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import selector_dicts
from support import FIXTURES, write

import selbuild
from selbuild import SelbuildError, Selector
from selbuild.formats import limits
from selbuild.formats.yaml_block import parse_block
from selbuild.formats.yaml_nodes import Tree

CLEAN = """\
operators:
  aten::add.Tensor:
    is_root_operator: true
    is_used_for_training: false
  aten::relu:
    is_root_operator: true
    is_used_for_training: false
  my::op: {}
kernel_metadata:
  add_stub:
  - Float
  - Long
custom_classes:
- Tokenizer
"""
FLAGS = "    is_root_operator: true\n    is_used_for_training: false\n"
SELECTOR_VARIANTS = {
    "bom": codecs.BOM_UTF8 + CLEAN.encode(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "powershell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "legacy comment": "# für Zoë\n".encode("cp1252") + CLEAN.encode(),
    "shift-jis comment": "# 演算子\n".encode("shift-jis") + CLEAN.encode(),
    "markers": f"%YAML 1.1\n---\n{CLEAN}...\n",
    "trailing marker": f"---\n{CLEAN}---\n",
    "json with tabs": json.dumps(yaml.safe_load(CLEAN), indent="\t"),
    "anchors": CLEAN.replace(f"Tensor:\n{FLAGS}", f"Tensor: &flags\n{FLAGS}").replace(
        f"relu:\n{FLAGS}", "relu:\n    <<: *flags\n"
    ),
    "set": CLEAN.replace("classes:\n- Tokenizer", "classes: !!set\n  Tokenizer: null"),
    "null sections": CLEAN + "build_features:\net_kernel_metadata: ~\n",
    "tracer's empty mapping": CLEAN + "et_kernel_metadata: []\ninclude_all_kernel_dtypes: false\n",
    "no flags": CLEAN.replace("my::op: {}", "my::op:"),
    "yes and no": CLEAN.replace("true", "Yes").replace("false", "No"),
    "one value": CLEAN.replace("classes:\n- Tokenizer", "classes: Tokenizer"),
    "spaces": CLEAN.replace("\n", "  \n").replace("- Float", "- ' Float '"),
    "no-break spaces": CLEAN.replace("  ", "\xa0\xa0"),
    "python dtypes": CLEAN.replace("Float", "float32").replace("Long", "torch.int64"),
    "c++ dtypes": CLEAN.replace("Float", "kFloat").replace("Long", "at::ScalarType::Long"),
    "python names": CLEAN.replace("aten::add", "torch.ops.aten.add").replace(
        "aten::relu", "aten.relu.default"
    ),
    "same key twice": CLEAN + "custom_classes: [Tokenizer]\n",
}
LIST_VARIANTS = [
    "- aten::add.out  # why\n- aten::relu\n",
    '["aten::add.out", "aten::relu"]',
    "['aten::add.out', 'aten::relu']",
    "# note: two\naten::add.out\n\n  aten::relu",
    "aten::add.out, aten::relu,\n",
    '"aten::add.out;aten::relu;"',
    "---\naten.add.out\ntorch.ops.aten.relu.default\n...\n",
]


@pytest.mark.parametrize("content", SELECTOR_VARIANTS.values(), ids=SELECTOR_VARIANTS)
def test_saved_selector_equals_the_clean_one(tmp_path, content):
    clean = selbuild.load(write(tmp_path / "clean" / "m.yaml", CLEAN))
    assert selbuild.load(write(tmp_path / "m.yaml", content)) == clean


@pytest.mark.parametrize("content", LIST_VARIANTS)
def test_lists(tmp_path, content):
    (source,) = selbuild.read_selection(write(tmp_path / "m", content)).sources
    names = ["aten::add.out", "aten::relu"]
    assert source.selector == Selector.from_legacy_op_registration_allow_list(names, True, False)


def test_default_is_part_of_an_executorch_prim_name(tmp_path):
    path = write(tmp_path / "m", "executorch_prim.et_view.default aten::t.default")
    assert list(selbuild.load(path).operators) == ["aten::t", "executorch_prim::et_view.default"]


def test_traced_model_info(tmp_path):
    info = {
        "model": {"name": "m", "version": 1},
        "root_operators": {"aten::linear": 3},
        "traced_operators": ["aten::addmm"],
        "train": True,
        "kernel_metadata": {"gemm": ["Float"]},
    }
    selector = selbuild.load(write(tmp_path / "m.yaml", info))
    assert selector.is_root_operator("aten::linear")
    assert not selector.is_root_operator("aten::addmm")
    assert selector.is_operator_selected_for_training("aten::addmm")
    assert not selector.is_operator_selected("aten::addmm.out")
    assert not selector.is_kernel_dtype_selected("gemm", "Half")


def test_untraced_model_info_keeps_overloads_and_dtypes(tmp_path):
    selector = selbuild.load(write(tmp_path / "m.yaml", {"root_operators": ["aten::add"]}))
    assert selector.is_root_operator("aten::add.Tensor")
    assert selector.is_kernel_dtype_selected("any", "Half")
    assert not selector.is_operator_selected_for_training("aten::add")


BROKEN = {
    "operatos: {}\n": ("1:1: error[unknown-key]", "did you mean 'operators'"),
    "operators:\n  a::b:\n    is_root: true\n": ("3:5: error[unknown-key]", "is_root_operator"),
    "operators:\n  a::b: {is_root_operator: ture}\n": ("2:28: error[wrong-type]", "mean 'true'"),
    "operators:\n- a::b\n": ("2:1: error[wrong-type]", "must be a mapping"),
    "kernel_metadata:\n  k: [Long, Flaot]\n": ("2:13: error[unknown-dtype]", "mean 'Float'"),
    '{\n\t"kernel_metadata": {"k": ["Hlaf"]}}': ("2:28: error[unknown-dtype]", "mean 'Half'"),
    "operators:\n  aten:add: {}\n": ("2:3: error[bad-name]", "did you mean 'aten::add'"),
    "aten::mul\n add.out\n": ("2:2: error[bad-name]", "did you mean 'aten::add.out'"),
    "- aten::mul\n- 7\n": ("2:3: error[wrong-type]", "must be a name"),
    "et_kernel_metadata:\n  a::b: [v2/6]\n": ("2:10: error[bad-kernel-key]", "'v2/6'"),
    "et_kernel_metadata:\n  a::b: [v1/44;0]\n": ("2:10: error[bad-kernel-key]", "code 44"),
    "operators:\n  a::b: {}\n  a::b: {is_root_operator: no}\n": (
        "3:3: error[duplicate-key]",
        "a::b",
    ),
    '{"custom_classes": ["A"], "custom_classes": []}': ("1:27: error[duplicate-key]", "custom"),
    "operators:\n\ta::b: {}\n": ("2:1: error[tab-indent]", "spaces"),
    "- a::b\n<<<<<<< HEAD\n- a::c\n=======\n>>>>>>> x\n": (
        "2:1: error[merge-conflict]",
        "conflict",
    ),
    "version https://git-lfs.github.com/spec/v1\noid sha256:0\n": (
        " error[lfs-pointer]",
        "lfs pull",
    ),
    " \n": (" error[empty-file]", "empty"),
    "\x89PNG\0\0\1": (" error[unknown-format]", "neither"),
    "- a::b\n---\n- a::c\n": ("3:1: error[syntax]", "second YAML document"),
    "operators: !!python/object/apply:print [x]\n": ("1:12: error[syntax]", "unsupported tag"),
    "operators: {a::b: {}\n": ("2:1: error[syntax]", "not valid"),
    "```yaml\n- a::b\n```\n": ("1:1: error[syntax]", "code fence"),
    '// note: mine\n["a::b"]': ("1:1: error[syntax]", "comments start with #"),
    "<!DOCTYPE html>": ("1:1: error[syntax]", "failed download"),
    "deny: {dtypes: [Double]}\n": (" error[not-a-model]", "--policy"),
    "- op: add.out\n": (" error[not-a-model]", "--kernels"),
    "operators: " + "[" * 500: ("1:111: error[limit-exceeded]", "nesting"),
    "[" * 200 + "]" * 200: ("1:101: error[limit-exceeded]", "nesting"),
    "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)): (
        "18:18: error[limit-exceeded]",
        "aliases",
    ),
}


@pytest.mark.parametrize(("content", "expected"), BROKEN.items(), ids=range(len(BROKEN)))
def test_broken_input_is_located_and_explained(cli, content, expected):
    write("m.yaml", content)
    result = cli("merge", "m.yaml", "-o", "out.yaml")
    assert result.code == 2
    assert result.err.startswith(f"m.yaml:{expected[0]}")
    assert expected[1] in result.err
    assert not Path("out.yaml").exists()


def test_one_run_reports_every_problem_of_every_input(cli):
    write("a.yaml", "oops: 1\nkernel_metadata: {k: [Nope]}\n")
    write("b.txt", "add\n")
    result = cli("merge", "missing.yaml", "b.txt", "a.yaml")
    places = [line.partition(": ")[0] for line in result.err.splitlines() if "error[" in line]
    assert places == ["a.yaml:1:1", "a.yaml:2:23", "b.txt:1:1", "missing.yaml"]


def test_problems_and_size_are_capped(tmp_path, monkeypatch):
    with pytest.raises(SelbuildError) as caught:
        selbuild.load(write(tmp_path / "m", "x\n" * 1000))
    assert len(caught.value.diagnostics) == limits.PROBLEMS_PER_FILE + 1
    monkeypatch.setattr(limits, "TENSORS", 1)
    with pytest.raises(SelbuildError, match="more than 1 tensors"):
        Selector.from_yaml_dict({"et_kernel_metadata": {"a::b": ["v1/6;|6;"]}})
    monkeypatch.setattr(limits, "OPERATORS", 1)
    for content in (CLEAN, "a::b a::c", "[a::b, a::c]", "root_operators: [a::b, a::c]"):
        with pytest.raises(SelbuildError, match="more than 1 operators"):
            selbuild.load(write(tmp_path / "m", content))
    monkeypatch.setattr(limits, "TEXT_BYTES", 100)
    with pytest.raises(SelbuildError, match="limit-exceeded"):
        selbuild.load(write(tmp_path / "m", CLEAN))


@pytest.mark.parametrize("content", ["# only: comments\n", "[]\n", "operators: {}\n", "---\n"])
def test_selecting_nothing_is_never_silent(cli, content):
    result = cli("merge", write("m.yaml", content))
    assert (result.code, result.err.partition("]")[0]) == (0, "m.yaml: warning[selects-nothing")


def test_directories_lists_and_stdin(cli, monkeypatch):
    write("in/a.yaml", ["a::a"])
    write("in/deep/model.bin", (FIXTURES / "models" / "feed_ranker.pte").read_bytes())
    write("in/README.md", "Models")
    write("in/.hidden.yaml", "broken: [")
    write("with space/b c.txt", "a::b")
    write("d.txt", "a::d")
    write("e.txt", "a::e")
    write("files", "# models\nwith space/b c.txt\nd.txt e.txt\n@files\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a::f")))
    result = cli("merge", "in", "@files", "-", "--format", "list")
    assert {"a::a", "a::b", "a::d", "a::e", "a::f", "aten::addmm.out"} <= set(result.out.split())
    assert "skipped README.md" in result.err


def test_missing_list_entry_and_empty_directory(cli):
    Path("empty").mkdir()
    result = cli("merge", "empty", f"@{write('files', '# x' + chr(10) + 'gone.pte')}")
    assert result.code == 2
    assert "empty: error[no-inputs]" in result.err
    assert "files:2:1: error[unreadable]" in result.err


def test_an_old_output_in_the_input_directory_is_not_read_back(cli):
    write("in/a.yaml", ["a::old"])
    cli("merge", "in", "-o", "in/merged.yaml")
    write("in/a.yaml", ["a::new"])
    cli("merge", "in", "-o", "in/merged.yaml")
    assert list(selbuild.load("in/merged.yaml").operators) == ["a::new"]


@given(selector_dicts)
def test_the_short_cut_takes_what_generators_write(data):
    text = yaml.safe_dump(json.loads(json.dumps(data).replace("c: d", "c")))
    assert parse_block(text) == yaml.safe_load(text)


_WORDS = [
    "a",
    "b",
    "a::b",
    "a b",
    "true",
    "No",
    "null",
    "007",
    "12",
    "[]",
    "{}",
    "a:",
    "a #b",
    "x,y",
]
_lines = st.builds(
    lambda indent, form, key, value: " " * indent + form.format(key, value),
    st.sampled_from([0, 0, 0, 1, 2, 2, 4]),
    st.sampled_from(["{0}:", "{0}:", "{0}: {1}", "- {1}", "- {1}", "-", "# {0}", "", "{1}"]),
    st.sampled_from(_WORDS),
    st.sampled_from(_WORDS),
)


@settings(max_examples=2000)
@given(st.lists(_lines, max_size=6).map("\n".join))
def test_the_short_cut_never_disagrees_with_the_parser(text):
    if (data := parse_block(text)) is not None:
        assert repr((data, [])) == repr(((tree := Tree(text, "m")).values(), tree.conflicts))
