"""The one place that writes files: whole or not at all, and only where they changed."""

import os
import signal
import stat
import threading
from collections.abc import Iterator, Mapping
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
