"""The shaders and operators that a node may ask for, in one release or checkout."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

from selbuild.diagnostics import SelbuildError
from selbuild.executorch.backends.vulkan.branches import known_branches, ruled_out
from selbuild.executorch.backends.vulkan.build_files import is_operator
from selbuild.executorch.backends.vulkan.node import DTYPES, INPUT, OUTPUT, Node
from selbuild.executorch.backends.vulkan.sources import (
    STORAGE_WORDS,
    Sources,
    Unknown,
    source_files,
)
from selbuild.executorch.backends.vulkan.templates import RUNTIME, TEMPLATES, shader_names
from selbuild.runtime import Context

STORED = Path(__file__).with_name("releases")
# What a tensor may be on the device: half is float where 16-bit storage is lacking, and int8 in a
# packed layout is int32.
_BECOMES = {"_half": "_float", "_int8": "_int32", "_bool": "_uint8"}
# The nodes of `--keep VulkanBackend:fp16` and the like: every operator, in these dtypes.
_ROOM = {
    "any(fp32)": ("float", "int32", "bool"),
    "any(fp16)": ("half", "int32", "bool"),
    **dict.fromkeys(("any(int8)", "any(int4)"), ("half", "int32", "int8", "uint8")),
}
_SUFFIXES = STORAGE_WORDS.union(f"_{dtype}" for dtype in DTYPES.values())
# A shader that no operator spells may be named in a way that is not understood, so it is kept.
# These are left over from operators that were rewritten.
_LEFT_OVER = re.compile(
    r"\w+_no_pc_|buffer_to_buffer_|col2im_|repeat_channel_|conv2d_pw_q8ta_q8csw_q8to_tiled_"
    r"|(?:quantize_and_pack_4w4c|unpack_4w4c_and_dequantize)_per_tensor_"
)


@dataclass(frozen=True, eq=False)
class Rules:
    # Those that may be dropped.
    shaders: frozenset[str]
    # By operator, and for the copies in and out: `Sources.words`.
    words: Mapping[str, frozenset[str] | None]
    branches: frozenset[str]
    # Of the operators' sources. The emitted script compares it with those that it is run on.
    digest: str

    @cached_property
    def operators(self) -> frozenset[str]:
        return frozenset(self.words) - {INPUT, OUTPUT}

    @cached_property
    def parts(self) -> frozenset[str]:
        return self.shaders.union(filter(is_operator, self.operators))

    def reached(self, text: str) -> frozenset[str] | None:
        if text in _ROOM:
            operands = ", ".join(f"{dtype}/any/any" for dtype in _ROOM[text])
            found = [self.reached(f"{kind}({operands})") for kind in self.words]
            return None if None in found else frozenset[str]().union(*filter(None, found))
        node = Node.parse(text)
        if node is None or (words := self.words.get(node.kind)) is None:
            return None
        words |= {node.kind, *(f"_{word}" for word in node.dtypes | node.storages)}
        words |= {_BECOMES[word] for word in words & _BECOMES.keys()}
        spelled = _spelled(words | STORAGE_WORDS if "_any" in words else words, self.parts)
        never = ruled_out(node, self.branches)
        return frozenset(name for name in spelled if not (never and never.match(name)))

    def dumps(self) -> str:
        words = {kind: None if v is None else " ".join(sorted(v)) for kind, v in self.words.items()}
        data = {"branches": sorted(self.branches), "shaders": sorted(self.shaders), "words": words}
        return json.dumps(data | {"digest": self.digest}, indent=0, sort_keys=True) + "\n"


@lru_cache(maxsize=1024)
def _spelled(words: frozenset[str], names: frozenset[str]) -> frozenset[str]:
    pattern = re.compile(f"(?:{'|'.join(map(re.escape, sorted(words)))})+")
    return frozenset(filter(pattern.fullmatch, names))


def stored_releases() -> list[str]:
    names = (file.stem for file in STORED.glob("*.json"))
    return sorted(names, key=lambda name: tuple(map(int, name.split("."))))


@cache
def stored_rules(release: str) -> Rules:
    data = json.loads((STORED / f"{release}.json").read_text("ascii"))
    words = {k: None if v is None else frozenset(v.split()) for k, v in data["words"].items()}
    return Rules(frozenset(data["shaders"]), words, frozenset(data["branches"]), data["digest"])


def read_rules(checkout: Path) -> Rules:
    """Raises Unknown."""
    sources = Sources(checkout)
    try:
        shaders = frozenset(shader_names(checkout / TEMPLATES))
    except (SelbuildError, LookupError, TypeError, AttributeError, ValueError):
        raise Unknown("their shaders are described in an unknown way") from None
    names = " ".join(shaders | sources.operators)
    is_useful = cache(lambda word: bool(word) and " " not in word and word in names)
    found = {kind: sources.words(kind) for kind in sources.entries}
    words = {k: None if v is None else frozenset(filter(is_useful, v)) for k, v in found.items()}
    spelled = (_spelled(_SUFFIXES | v, shaders) for v in words.values() if v)
    droppable = frozenset(filter(_LEFT_OVER.match, shaders)).union(*spelled)
    files = sorted((checkout / RUNTIME).glob("graph/ops/impl/**/*.cpp"), key=Path.as_posix)
    code = b"".join(word for file in files for word in file.read_bytes().split())
    return Rules(droppable, words, known_branches(checkout), hashlib.sha256(code).hexdigest()[:16])


def rules_for(context: Context) -> Rules | str:
    """The checkout's, or else the release's, or else the newest. Text says why there are none."""
    if context.checkout and (context.checkout / RUNTIME).is_dir():
        return checkout_rules(context.checkout)
    first, *_, last = releases = stored_releases()
    if (release := context.release or last) in releases:
        return stored_rules(release)
    return f"without its sources, the rules are for ExecuTorch {first} to {last}, not for {release}"


def checkout_rules(checkout: Path) -> Rules | str:
    return _checkout_rules(checkout, tuple(f.stat().st_mtime_ns for f in files_read(checkout)))


@lru_cache(maxsize=2)
def _checkout_rules(checkout: Path, _times: tuple[int, ...]) -> Rules | str:
    try:
        return read_rules(checkout)
    except Unknown as problem:
        return f"the rules cannot follow its sources: {problem}"


def files_read(checkout: Path) -> list[Path]:
    return [*source_files(checkout), *sorted((checkout / TEMPLATES).rglob("*.yaml"))]
