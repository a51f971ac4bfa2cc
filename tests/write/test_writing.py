"""Outputs change whole or not at all, and every way of ending is clean."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import FIXTURES, run_ok, write

from selbuild.formats.writer import write_files

SELBUILD = [sys.executable, "-m", "selbuild"]
EMIT = ["emit", "in dir", "--target", "pytorch", "-o", "gen", "--aten", "none"]


def snapshot(directory="gen"):
    files = (path for path in Path(directory).rglob("*") if path.is_file())
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


@pytest.fixture
def emitted(cli):
    write("in dir/a #1$.txt", "aten::add.out")
    assert cli(*EMIT).code == 0
    return snapshot()


def test_unchanged_outputs_keep_their_time(cli, emitted):
    assert cli(*EMIT).err.count("unchanged gen") == 4
    assert snapshot() == emitted


def test_check_shows_the_difference_and_writes_nothing(cli, emitted):
    assert cli(*EMIT, "--check").code == 0
    write("in dir/b.txt", "aten::mul.out")
    result = cli(*EMIT, "--check", "--depfile", "gen/deps.d")
    assert result.code == 1
    assert "+aten::mul.out;" in result.out
    assert "selected_mobile_ops.h: error[stale]" in result.err
    assert snapshot() == emitted


def test_bad_input_changes_no_file(cli, emitted):
    write("in dir/b.txt", "aten::mul.out oops")
    assert cli(*EMIT).code == 2
    assert snapshot() == emitted


def test_make_follows_the_depfile(cli, emitted):
    cli(*EMIT, "--depfile", "deps.d")
    write("Makefile", "gen/selected_mobile_ops.h:\n\t@echo stale\ninclude deps.d\n")
    assert "stale" not in run_ok("make")
    for changed in ("in dir/a #1$.txt", "in dir"):
        os.utime(changed, (2**32, 2**32))
        assert "stale" in run_ok("make")
        os.utime(changed, (0, 0))


def test_a_full_disk_leaves_the_old_outputs(emitted):
    write("in dir/b.txt", "aten::mul.out")

    def allow_only_the_first_file():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        size = len(emitted["selected_mobile_ops.h"][0])
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    done = subprocess.run(
        [sys.executable, "-B", *SELBUILD[1:], *EMIT],
        capture_output=True,
        text=True,
        preexec_fn=allow_only_the_first_file,
    )
    assert done.returncode == 2
    assert "selected_mobile_ops.h: error[unwritable]" in done.stderr
    assert snapshot() == emitted


@pytest.mark.parametrize("target", ["file/out.yaml", "in dir"])
def test_an_unwritable_place_is_an_error(cli, emitted, target):
    write("file", "")
    result = cli("merge", "in dir/a #1$.txt", "-o", target)
    assert (result.code, result.err.partition("]")[0]) == (2, f"{target}: error[unwritable")


@pytest.fixture
def _ctrl_c_interrupts():
    """A shell starts background jobs with SIGINT ignored, and Python then leaves it so."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("_ctrl_c_interrupts")
@pytest.mark.parametrize(("step", "survivor"), [("write_bytes", b"old"), ("replace", b"new")])
def test_ctrl_c_leaves_one_whole_set(tmp_path, monkeypatch, step, survivor):
    paths = [write(tmp_path / name, "old") for name in "ab"]
    original = getattr(Path, step)

    def interrupted(*arguments):
        original(*arguments)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Path, step, interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_files(dict.fromkeys(paths, "new"))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [survivor, survivor]


def test_ctrl_c_ends_quietly(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    process = subprocess.Popen(
        [*SELBUILD, "merge", tmp_path / "pipe"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with (tmp_path / "pipe").open("w"):  # Opens once selbuild is reading.
        process.send_signal(signal.SIGINT)
    assert (process.communicate()[1].strip(), process.returncode) == (b"", 130)


def test_parallel_runs_leave_whole_files(emitted):
    again = ["again" if word == "gen" else word for word in EMIT]
    runs = [subprocess.Popen([*SELBUILD, *again, "-q"]) for _ in range(4)]
    assert [run.wait() for run in runs] == [0] * 4
    assert {n: f[0] for n, f in snapshot("again").items()} == {n: f[0] for n, f in emitted.items()}


@pytest.mark.parametrize("command", ["merge", "inspect"])
def test_closed_pipe_and_full_stdout(command):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [*SELBUILD, command, FIXTURES / "models"]
    closed = subprocess.run(arguments, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (closed.returncode, closed.stderr) == (141, b"")
    with Path("/dev/full").open("w") as device:
        full = subprocess.run(arguments, stdout=device, stderr=subprocess.PIPE, text=True)
    assert full.returncode == 2
    assert (
        full.stderr
        == "selbuild: error[unwritable]: cannot write the result: No space left on device\n"
    )


def test_links_and_permissions_are_kept(cli):
    write("real.yaml", "").chmod(0o640)
    Path("link.yaml").symlink_to("real.yaml")
    cli("merge", write("a.txt", "a::b"), "-o", "link.yaml")
    assert "a::b" in Path("real.yaml").read_text()
    assert Path("real.yaml").stat().st_mode & 0o777 == 0o640


def test_same_bytes_under_any_locale_and_hash_seed(tmp_path):
    write(tmp_path / "modèle.txt", "a::b a::c")
    ascii_only = {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "PYTHONHASHSEED": "1",
    }

    def output(environment, *arguments):
        command = [*SELBUILD, *arguments, tmp_path, FIXTURES / "models"]
        return subprocess.check_output(command, env=os.environ | environment)

    for arguments in (["merge"], ["inspect", "--format", "html"]):
        assert output(ascii_only, *arguments) == output({"PYTHONHASHSEED": "2"}, *arguments)
    assert b"mod\\xe8le" in output(ascii_only, "inspect")


def test_closed_streams(tmp_path):
    def run(redirection, *arguments):
        command = ["sh", "-c", f'"$@" {redirection}', "sh", *SELBUILD, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
        return done.returncode, done.stderr.partition("]")[0]

    write(tmp_path / "in dir/a.txt", "aten::add.out")
    assert run(">&-", "merge", "in dir") == (2, "selbuild: error[unwritable")
    assert run("<&-", "merge", "-") == (2, "<stdin>: error[unreadable")
    assert run("2>&-", "merge", "gone") == (2, "")
    for redirection in ("<&- >&- 2>&-", "2>/dev/full"):
        assert run(redirection, *EMIT) == (0, "")
        (tmp_path / "gen/selected_mobile_ops.h").unlink()
