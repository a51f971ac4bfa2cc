"""What a binary's Vulkan backend lacks. It registers each shader and operator by its name."""

import re
from collections.abc import Sequence

from selbuild.binary.image import Image
from selbuild.executorch.backends.vulkan.build_files import is_operator
from selbuild.executorch.backends.vulkan.rules import stored_releases, stored_rules

# A whole backend from between two releases lacks a few shaders of each. A selection keeps far less.
_NEARLY_ALL = 0.9


def absent(images: Sequence[Image]) -> frozenset[str]:
    """Those of any release's parts that it cannot have; only operators, if it was not cut."""
    sections = (s for image in images for s in image.sections if s.kind in ("data", "code"))
    data = b"\0".join(section.data for section in sections)
    texts = {text.decode() for text in re.findall(rb"(?<![\w.])[\w.]{8,200}(?=\0)", data)}
    # A linker may store one text as the end of another.
    texts |= {text[at:] for text in texts for at in range(len(text)) if len(text) < 100}
    releases = list(map(stored_rules, stored_releases()))
    lacking = frozenset(name for rules in releases for name in rules.parts - texts)
    if any(len(rules.shaders - lacking) > _NEARLY_ALL * len(rules.shaders) for rules in releases):
        lacking = frozenset(filter(is_operator, lacking))
    return frozenset(name for name in lacking if not _is_in_pieces(name.encode(), data))


def _is_in_pieces(name: bytes, data: bytes) -> bool:
    """A compiler may copy a short text from instructions, and the start of a long one alone."""
    if len(name) < 16:
        return len(name) <= 8 or (name[:8] in data and name[-8:] in data)
    return b"." in name and name[:16] in data
