"""`selbuild.lock`: a `Build` as JSON, with digests that tie it to the files beside it.

Digests, and not a second rendering, because a later selbuild may word its headers differently.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, create_model

from selbuild.diagnostics import failure, listed
from selbuild.formats.document import read_document
from selbuild.formats.text import digest_of, read_text
from selbuild.model.build import LOCK_PATH, Build
from selbuild.model.dtype import DType
from selbuild.runtime import TARGETS, runtime_named

_VERSION = 2
_LONGEST_FLAT = 70
_LONG_SECTIONS = ("kernels", "dtypes", "selector", "dropped")


@cache
def lock_model(target: str) -> type[Build]:
    build_type: type[Build] = runtime_named(target).build_type
    return create_model(
        build_type.__name__,
        __base__=build_type,
        __doc__=build_type.__doc__,
        version=(Literal[2], Field(description="The version of this format.")),
        digests=(dict[str, str], Field(description="Of each emitted file, and of this one.")),
    )


def lock_text(build: Build, files: Mapping[str, str]) -> str:
    """`files` are those that were rendered from `build`."""
    fields = build.model_dump(mode="json", exclude_defaults=True)
    data = {
        "version": _VERSION,
        **dict(sorted(fields.items(), key=lambda f: f[0] in _LONG_SECTIONS)),
    }
    data["digests"] = digests = {name: _digest(text) for name, text in sorted(files.items())}
    digests[LOCK_PATH] = _own_digest(data)
    return _laid_out(data, "") + "\n"


def read_lock(path: Path) -> Build:
    """Raises SelbuildError if it, or an emitted file beside it, has changed since."""
    document = read_document(path)
    data = document.data
    if not isinstance(data, dict) or data.get("target") not in TARGETS:
        message = "this is not a lock that selbuild can read"
        raise failure("unknown-format", message, document.path, "emit again, or upgrade selbuild")
    build = document.validated(lock_model(data["target"]), _migrated(data))
    digests, hint = dict(data["digests"]), "emit again; change the inputs, and not what emit wrote"
    if digests.pop(LOCK_PATH, None) != _own_digest(data):
        raise failure("stale-lock", "it was changed after it was written", document.path, hint)
    # A copy under another name stands alone, whatever lies beside it.
    beside = {name: path.parent / name for name in digests if path.name == LOCK_PATH}
    if changed := [
        name
        for name, file in beside.items()
        if file.is_file() and _digest(read_text(file)) != digests[name]
    ]:
        raise failure("stale-lock", f"it disagrees with {listed(changed)}", document.path, hint)
    return build


def _migrated(data: dict[str, Any]) -> dict[str, Any]:
    if data.get("version") != 1:
        return data
    data = data | {"version": _VERSION}
    # Version 1 could drop from one backend only.
    if dropped := data.pop("xnnpack_dropped", None):
        data["dropped"] = {"XnnpackBackend": dropped}
    return data


def _digest(text: str) -> str:
    # Editors and Git hooks trim the ends of lines, which changes nothing for a build.
    return digest_of("\n".join(line.rstrip() for line in text.strip().split("\n")))


def _own_digest(data: dict[str, Any]) -> str:
    others = {name: digest for name, digest in data["digests"].items() if name != LOCK_PATH}
    return _digest(json.dumps(data | {"digests": others}, sort_keys=True))


def _laid_out(value: Any, indent: str) -> str:
    """JSON with one line for each small value; `json.dumps` would give a line to each dtype."""
    flat, inner = json.dumps(value), indent + "  "
    is_dtypes = isinstance(value, list) and all(str(v) in DType.__members__ for v in value)
    if is_dtypes or not isinstance(value, dict | list) or len(flat) <= _LONGEST_FLAT:
        return flat
    if isinstance(value, list):
        lines = [_laid_out(item, inner) for item in value]
    else:
        lines = [f"{json.dumps(key)}: {_laid_out(item, inner)}" for key, item in value.items()]
    return f"{flat[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{flat[-1]}"
