"""Vulkan, as the rest of selbuild sees it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from selbuild.executorch.backends.protocol import Backend
from selbuild.executorch.backends.vulkan import build_files, node, payload
from selbuild.runtime import Context

if TYPE_CHECKING:
    from selbuild.binary.image import Image
    from selbuild.executorch.backends.vulkan.rules import Rules

_TORCH_DTYPES = {"uint8": "Byte", "int8": "Char", "int32": "Int", "int64": "Long"}


class _Vulkan(Backend):
    name, title = "VulkanBackend", "Vulkan"
    dropped_file, whole_code = build_files.SHADERS, "vulkan-whole"
    symbols = (
        r"_Z(?:T[VIS]|GV|Z)*NK?(?:9vkcompute|7vkgraph|10executorch8backends6vulkan)"
        r"|_ZN?K?L?\d+Vma|vma[A-Z]|volk[A-Z]|vk[A-Z]"
    )
    # It needs no stubs: its registries throw by themselves.
    stub_text = b"selbuild: no stub"
    log_line = (
        r"(?:Could not find (?:ShaderInfo|operator) with name|Missing operator:(?= \w+\.))"
        r" (?P<subject>[\w.]{0,500}\w)"
    )

    unjudged = "the dtypes and arguments that its operators take"

    read_payload = staticmethod(payload.read_payload)
    kind = staticmethod(node.operator_of)
    advice = staticmethod(build_files.advice)

    def kinds_in(self, checkout: Path) -> frozenset[str]:
        from selbuild.executorch.backends.vulkan.rules import checkout_rules

        rules = checkout_rules(checkout)
        return frozenset() if isinstance(rules, str) else rules.operators

    def aliases(self, text: str, /) -> Iterable[str]:
        if found := node.Node.parse(text):
            spelled = found.kind.replace(".", "::", 1)
            yield from (found.kind, spelled, spelled.partition(".")[0], *found.dtypes)
            yield from (_TORCH_DTYPES.get(dtype, dtype) for dtype in found.dtypes)

    def uncovered(self, context: Context) -> str | None:
        return rules if isinstance(rules := _rules(context), str) else None

    def files_read(self, context: Context) -> Iterable[Path]:
        from selbuild.executorch.backends.vulkan.rules import files_read

        return files_read(context.checkout) if context.checkout else ()

    def parts(self, context: Context) -> frozenset[str]:
        return frozenset() if isinstance(rules := _rules(context), str) else rules.parts

    def reached(
        self, nodes: Collection[str], context: Context
    ) -> Mapping[str, frozenset[str] | None]:
        rules = _rules(context)
        return {n: None if isinstance(rules, str) else rules.reached(n) for n in sorted(nodes)}

    def most_telling(self, parts: Collection[str]) -> str:
        # What moves data is the same for every operator.
        return min(parts, key=lambda n: ("nchw" in n or "no_op" in n, len(n), n))

    def files(self, dropped: Sequence[str], release: str | None) -> dict[str, str]:
        if not (dropped and release):
            return build_files.build_files(dropped, "")
        from selbuild.executorch.backends.vulkan.rules import stored_rules

        return build_files.build_files(dropped, stored_rules(release).digest)

    def dropped_in(self, images: Sequence[Image], stubs: frozenset[str]) -> frozenset[str]:
        if not any(image.holds(b"Could not find ShaderInfo") for image in images):
            return frozenset()
        from selbuild.executorch.backends.vulkan.binary import absent

        return absent(images)

    def possible_releases(self, dropped: frozenset[str]) -> Sequence[str] | None:
        from selbuild.executorch.backends.vulkan.rules import stored_releases

        return () if all(map(build_files.is_operator, dropped)) else stored_releases()


def _rules(context: Context) -> Rules | str:
    from selbuild.executorch.backends.vulkan.rules import rules_for

    return rules_for(context)


BACKEND: Backend = _Vulkan()
