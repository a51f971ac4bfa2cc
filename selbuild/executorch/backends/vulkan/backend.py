"""Vulkan, as the rest of selbuild sees it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from selbuild.executorch.backends import Backend, Reach
from selbuild.executorch.backends.vulkan import payload
from selbuild.executorch.backends.vulkan.payload import Node, operator_of
from selbuild.executorch.backends.vulkan.rules import (
    RUNTIME,
    Rules,
    is_operator,
    source_files,
    stored_releases,
    stored_rules,
)
from selbuild.formats.cpp import BANNER, string_literal
from selbuild.formats.packaged import template
from selbuild.runtime import Context

if TYPE_CHECKING:
    from selbuild.binary.image import Image
    from selbuild.executorch.backends.vulkan.sources import Sources

SHADERS, SCRIPT, HEADER = "vulkan/dropped.txt", "vulkan/without_dropped.py", "vulkan/operators.h"
# A whole backend from between two releases lacks a few shaders of each. A selection keeps far less.
_NEARLY_ALL = 0.9
_TORCH_DTYPES = {"uint8": "Byte", "int8": "Char", "int32": "Int", "int64": "Long"}


def operators_header(dropped: Iterable[str]) -> str:
    """To include before a source. Nothing else names an operator's code, so the link drops it."""
    tests = "".join(f"\n      || name == {string_literal(name)}" for name in sorted(dropped))
    return BANNER + template(__file__, "operators.h.in", TESTS=tests)


def rules_for(context: Context) -> Rules | str:
    """The checkout's, or else the release's, or else the newest. Text says why there are none."""
    if context.checkout and (context.checkout / RUNTIME).is_dir():
        found = checkout_sources(context.checkout)
        return found if isinstance(found, str) else found.rules
    first, *_, last = releases = stored_releases()
    if (release := context.release or last) in releases:
        return stored_rules(release)
    return f"without its sources, the rules are for ExecuTorch {first} to {last}, not for {release}"


def checkout_sources(checkout: Path) -> Sources | str:
    from selbuild.executorch.backends.vulkan.sources import sources_of

    return sources_of(checkout, tuple(file.stat().st_mtime_ns for file in source_files(checkout)))


class _Vulkan(Backend):
    name, title = "VulkanBackend", "Vulkan"
    dropped_file, whole_code = SHADERS, "vulkan-whole"
    symbols = (
        r"_Z(?:T[VIS]|GV|Z)*NK?(?:9vkcompute|7vkgraph|10executorch8backends6vulkan)"
        r"|_ZN?K?L?\d+Vma|vma[A-Z]|volk[A-Z]|vk[A-Z]"
    )
    log_line = (
        r"(?:Could not find (?:ShaderInfo|operator) with name|Missing operator:(?= \w+\.))"
        r" (?P<subject>[\w.]{0,500}\w)"
    )

    unjudged = "the dtypes and arguments that its operators take"

    read_payload = staticmethod(payload.read_payload)
    kind = staticmethod(operator_of)

    def kinds_in(self, checkout: Path) -> frozenset[str]:
        found = checkout_sources(checkout)
        return frozenset() if isinstance(found, str) else found.operators

    def aliases(self, text: str, /) -> Iterable[str]:
        if found := Node.parse(text):
            spelled = found.kind.replace(".", "::", 1)
            yield from (found.kind, spelled, spelled.partition(".")[0], *found.dtypes)
            yield from (_TORCH_DTYPES.get(dtype, dtype) for dtype in found.dtypes)

    def uncovered(self, context: Context) -> str | None:
        return rules if isinstance(rules := rules_for(context), str) else None

    def files_read(self, context: Context) -> Iterable[Path]:
        return source_files(context.checkout) if context.checkout else ()

    def parts(self, context: Context) -> frozenset[str]:
        return frozenset() if isinstance(rules := rules_for(context), str) else rules.parts

    def reached(self, nodes: Collection[str], context: Context) -> Reach:
        rules = rules_for(context)
        return {n: None if isinstance(rules, str) else rules.reached(n) for n in sorted(nodes)}

    def most_telling(self, parts: Collection[str]) -> str:
        # What moves data is the same for every operator.
        return min(parts, key=lambda n: ("nchw" in n or "no_op" in n, len(n), n))

    def files(self, dropped: Sequence[str], release: str | None) -> dict[str, str]:
        digest = stored_rules(release).digest if dropped and release else ""
        return {
            SHADERS: "".join(f"{name}\n" for name in dropped if not is_operator(name)),
            SCRIPT: template(__file__, "without_dropped.py.in", DIGEST=digest),
            HEADER: operators_header(filter(is_operator, dropped)),
        }

    def advice(self, directory: Path, count: int) -> list[str]:
        script, included = (shlex.quote(str(directory / name)) for name in (SCRIPT, HEADER))
        return [
            f"To drop {count:,} of Vulkan's shaders and operators, run its shader generator as",
            f"  python {script} gen_vulkan_spv.py ...",
            "and compile backends/vulkan/runtime/graph/ops/impl with",
            f"  -include {included} -ffunction-sections -fdata-sections",
        ]

    def dropped_in(self, images: Sequence[Image], stubs: frozenset[str]) -> frozenset[str]:
        """Those of any release's parts that it cannot have; only operators, if it was not cut."""
        if not any(image.holds(b"Could not find ShaderInfo") for image in images):
            return frozenset()
        sections = (s for image in images for s in image.sections if s.kind in ("data", "code"))
        data = b"\0".join(section.data for section in sections)
        texts = {text.decode() for text in re.findall(rb"(?<![\w.])[\w.]{8,200}(?=\0)", data)}
        # A linker may store one text as the end of another.
        texts |= {text[at:] for text in texts for at in range(len(text)) if len(text) < 100}
        releases = list(map(stored_rules, stored_releases()))
        lacking = frozenset(name for rules in releases for name in rules.parts - texts)
        if any(
            len(rules.shaders - lacking) > _NEARLY_ALL * len(rules.shaders) for rules in releases
        ):
            lacking = frozenset(filter(is_operator, lacking))
        return frozenset(name for name in lacking if not _is_in_pieces(name.encode(), data))

    def possible_releases(self, dropped: frozenset[str]) -> Sequence[str] | None:
        return () if all(map(is_operator, dropped)) else stored_releases()


def _is_in_pieces(name: bytes, data: bytes) -> bool:
    """A compiler may copy a short text from instructions, and the start of a long one alone."""
    if len(name) < 16:
        return len(name) <= 8 or (name[:8] in data and name[-8:] in data)
    return b"." in name and name[:16] in data


BACKEND: Backend = _Vulkan()
