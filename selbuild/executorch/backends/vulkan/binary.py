"""What a binary's Vulkan backend lacks. It registers each shader and operator by its name."""

import re
from collections.abc import Sequence
from functools import cache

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
    lacking = _every_part() - texts
    everything = (stored_rules(release).shaders for release in stored_releases())
    if any(len(shaders - lacking) > _NEARLY_ALL * len(shaders) for shaders in everything):
        lacking = frozenset(filter(is_operator, lacking))
    return frozenset(name for name in lacking if not _is_in_pieces(name.encode(), data))


def _is_in_pieces(name: bytes, data: bytes) -> bool:
    """A compiler may copy a short text from instructions, and the start of a long one alone."""
    if len(name) < 16:
        return len(name) <= 8 or (name[:8] in data and name[-8:] in data)
    return b"." in name and name[:16] in data


def releases_lacking(dropped: frozenset[str]) -> list[str]:
    """Those that a list of dropped parts, or what is absent from a binary, may be of."""
    if all(map(is_operator, dropped)):
        return []
    held = {name for name in _every_part() - dropped if len(name) >= 16 and not is_operator(name)}
    parts = {release: stored_rules(release).parts for release in stored_releases()}
    return [r for r in parts if dropped <= parts[r] or held <= parts[r]] or list(parts)


@cache
def _every_part() -> frozenset[str]:
    return frozenset[str]().union(*(stored_rules(release).parts for release in stored_releases()))
