"""Emitted files that are committed meet the repository's formatter."""

import shutil
from pathlib import Path

import pytest
from support import FIXTURES, ROOT, operator, run_ok, write

from selbuild.inputs.builds import read_build

STYLES = ["LLVM", "Google", "Mozilla", "WebKit", "GNU", "Microsoft", "{ColumnLimit: 40}"]
STORED = ROOT / "tests/data/stored/emitted-1"


def sources(directory):
    return {path: path.read_text() for path in Path(directory).rglob("*.[ch]")}


def reformat(directory, style):
    run_ok("clang-format", "-i", f"--style={style}", *sources(directory))


@pytest.mark.parametrize(
    "arguments",
    [
        (FIXTURES / "models", "--target", "executorch"),
        (FIXTURES / "models", "--target", "executorch", "--trace"),
        (FIXTURES / "selectors", "--target", "pytorch"),
    ],
)
def test_clang_format_leaves_emitted_files_as_they_are(cli, arguments):
    assert cli("emit", *arguments, "--aten", "none", "-o", "gen").code == 0
    before = sources("gen")
    for style in STYLES[:-1]:  # The last would wrap the first comment.
        reformat("gen", style)
        assert sources("gen") == before, style


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("name", sorted(path.name for path in STORED.iterdir()))
def test_headers_without_that_guard_are_read_all_the_same(cli, name, style):
    shutil.copytree(STORED / name, "gen")
    clean, before = read_build("gen", None).stored, sources("gen")
    reformat("gen", style)
    assert sources("gen") != before
    assert read_build("gen", None).stored == clean


@pytest.mark.parametrize("style", STYLES)
def test_a_reformatted_table_of_tags_is_read(cli, style):
    tags = {"add_stub": ["Float", "Half", "Long"], "a tag of many words, " * 5: ["Int"]}
    traced = {"operators": {"a::b": operator(), "my::linux": operator()}, "kernel_metadata": tags}
    cli("emit", write("m.yaml", traced), "--target", "pytorch", "--aten", "none", "-o", "gen")
    Path("gen/selbuild.lock").unlink()
    header, clean = Path("gen/selected_mobile_ops.h"), read_build("gen", None).stored
    header.write_text(header.read_text().replace("// clang-format off", ""))
    reformat("gen", style)
    assert clean.dtypes.labels
    assert read_build("gen", None).stored == clean


def test_spaces_that_a_compiler_would_accept_do_lose_names(cli):
    """PyTorch's own header has no checksum to stop the build."""
    shutil.copytree(STORED / "pytorch/ATen", "gen")
    header = Path("gen/selected_mobile_ops.h")
    write("relu.txt", {"operators": {"aten::relu": operator()}})
    check = ("check", "relu.txt", "--against", "gen")
    reformat("gen", "LLVM")
    assert cli(*check).code == 0
    header.write_text(header.read_text().replace("selbuild_detail::checksum", "other"))
    assert cli(*check).code == 1
