"""The one place that writes files: whole or not at all, and only where they changed."""

import difflib
import os
import re
import signal
import stat
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from selbuild.diagnostics import failure
from selbuild.formats.text import StrPath


def under(directory: StrPath, files: Mapping[str, str]) -> dict[Path, str]:
    return {Path(directory, name): text for name, text in files.items()}


def current_text(path: Path) -> str | None:
    """What a regular file holds now, or None."""
    try:
        return path.read_bytes().decode(errors="surrogateescape") if path.is_file() else None
    except OSError:
        return None


def lines_changed(path: Path, wanted: str) -> list[str]:
    """The lines of a unified diff; none if the file holds what it should."""
    found = current_text(path)
    # Git may check a committed file out with CRLF, which changes nothing for a compiler.
    before = [] if found is None else found.replace("\r\n", "\n").split("\n")
    names = f"{path} {'(missing)' if found is None else '(on disk)'}", f"{path} (generated)"
    return list(difflib.unified_diff(before, wanted.split("\n"), *names, lineterm=""))


def write_files(files: Mapping[Path, str]) -> list[Path]:
    """Writes each text that differs from its file, and returns those paths.

    All are staged beside their targets before any is moved into place, so a full disk or an
    interrupt leaves the old set whole. Raises SelbuildError.
    """
    changed = [path for path, text in files.items() if current_text(path) != text]
    staged: dict[Path, Path] = {}
    path = Path()
    try:
        for path in changed:
            data = files[path].encode(errors="surrogateescape")
            if path.exists() and not path.is_file():
                path.write_bytes(data)  # A pipe or a device, which cannot be replaced.
                continue
            target = Path(os.path.realpath(path))
            target.parent.mkdir(parents=True, exist_ok=True)
            temporary = target.with_name(f".selbuild-{os.urandom(8).hex()}.tmp")
            staged[temporary] = target
            temporary.write_bytes(data)
            with suppress(FileNotFoundError):
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
        with _uninterrupted():
            for temporary, path in staged.items():
                temporary.replace(path)
    except BrokenPipeError:
        raise
    except OSError as problem:
        raise failure("unwritable", f"cannot write it: {problem.strerror}", str(path)) from None
    finally:
        for temporary in staged:
            with suppress(OSError):
                temporary.unlink()
    return changed


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Holds Ctrl-C and SIGTERM back, so that the files change together."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda arrived, _: received.append(arrived))
        for number in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(number) is not None
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for arrived in received:
            signal.raise_signal(arrived)


_SEPARATOR = re.compile(r"(\\*)([ #])")
# Make and Ninja disagree on how to escape these, or have no escape for them. With `?` in their
# place, Make finds the file as a pattern, and Ninja finds nothing and so runs the command again.
_UNWRITABLE = re.compile(r"[\n\r\t;|=%]|[\\):]$")


def depfile_text(outputs: Iterable[Path], inputs: Iterable[Path]) -> str:
    """One rule, with the paths as they were given and one input a line.

    Each input then gets an empty rule, without which Make stops when that input is deleted.
    """
    targets = " ".join(map(_escaped, outputs))
    names = sorted(set(map(_escaped, inputs)))
    return " \\\n  ".join([f"{targets}:", *names]) + "\n" + "".join(f"\n{n}:\n" for n in names)


def _escaped(path: Path) -> str:
    # Make takes `old (1)` for a member of an archive.
    end = "/." if path.name.endswith(")") and path.is_dir() else ""
    text = _UNWRITABLE.sub("?", path.as_posix() + end)
    text = _SEPARATOR.sub(r"\1\1\\\2", text).replace("$", "$$")
    return text[: len(path.drive)] + text[len(path.drive) :].replace(":", "\\:")
