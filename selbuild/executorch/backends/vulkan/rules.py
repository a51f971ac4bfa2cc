"""The shaders and operators that a node may ask for, in one release or checkout."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

from selbuild.executorch.backends.vulkan.payload import CONVOLUTIONS, INPUT, OUTPUT, STORAGES, Node
from selbuild.executorch.release.facts import numbers

RUNTIME = "backends/vulkan/runtime"
TEMPLATES = f"{RUNTIME}/graph/ops/glsl"
_PRODUCTS = ("aten.linear.default", "aten.mm.default", "aten.bmm.default", "aten.addmm.default")
# The first storage type in these names is the result's, and cooperative matrices need a buffer.
_INTO_A_BUFFER = r"(?:linear|matmul)(?:_vec)?(?:_bias)?(?:_tile_row_\d)?_(?:buffer|coopmat)_"
# What only one kind of convolution asks for.
_METHODS = {
    "1d": r"(?:et_vk\.)?conv1d",
    "transposed": "conv_transpose2d_",
    "depthwise": "conv2d_dw_",
    "pointwise": "conv2d_pw_",
    "sliding": "(?:pack_)?conv2d_(?:gemm|im2col)_",
}

STORAGE_WORDS = frozenset(f"_{name}" for name in STORAGES.values() if name != "any")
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


def ruled_out(node: Node, branches: frozenset[str]) -> re.Pattern[str] | None:
    """The starts of the names that `node` asks for on no device, by sources that were read."""
    if "products" in branches and node.kind in _PRODUCTS and node.storages == {"texture3d"}:
        return re.compile(_INTO_A_BUFFER)
    if "convolutions" in branches and node.kind in CONVOLUTIONS and node.method in _METHODS:
        return re.compile("|".join(_METHODS[name] for name in _METHODS if name != node.method))
    return None


def is_operator(part: str) -> bool:
    """No shader has a dot in its name. The few operators with none, such as `add`, always stay."""
    return "." in part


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
        spelled = spelled_from(words | STORAGE_WORDS if "_any" in words else words, self.parts)
        never = ruled_out(node, self.branches)
        return frozenset(name for name in spelled if not (never and never.match(name)))


@lru_cache(maxsize=1024)
def spelled_from(words: frozenset[str], names: frozenset[str]) -> frozenset[str]:
    pattern = re.compile(f"(?:{'|'.join(map(re.escape, sorted(words)))})+")
    return frozenset(filter(pattern.fullmatch, names))


def stored_releases() -> list[str]:
    return sorted((file.stem for file in STORED.glob("*.json")), key=numbers)


@cache
def stored_rules(release: str) -> Rules:
    data = json.loads((STORED / f"{release}.json").read_text("ascii"))
    words = {k: None if v is None else frozenset(v.split()) for k, v in data["words"].items()}
    return Rules(frozenset(data["shaders"]), words, frozenset(data["branches"]), data["digest"])


def source_files(checkout: Path) -> list[Path]:
    """The backend's C++, and the descriptions of its shaders."""
    templates, found = checkout / TEMPLATES, sorted((checkout / RUNTIME).rglob("*"))
    code = (f for f in found if f.suffix in (".cpp", ".h") and not f.is_relative_to(templates))
    return [*code, *sorted(templates.rglob("*.yaml"))]
