"""`.ARM.attributes`: the core that a 32-bit Arm file was compiled for. Stripping leaves it."""

import re

# The part that describes the whole file, up to its first attribute.
_START = re.compile(rb"A....aeabi\0\x01(....)", re.DOTALL)
_NUMBER = rb"[\x80-\xff]{0,9}[\0-\x7f]"
# A tag, and the text or number that its kind calls for. Tag 32 has both.
_ATTRIBUTE = re.compile(
    rb"(?:[\4\5\x41\x43]|\x20%b)[^\0]*\0|(%b)(%b)" % (_NUMBER, _NUMBER, _NUMBER), re.DOTALL
)
_MVE = bytes([48])


def has_mve(section: bytes) -> bool | None:
    """Whether it may use Helium's vector instructions. None if it does not say."""
    if (start := _START.match(section)) is None:
        return None
    end = start.start(1) - 1 + int.from_bytes(start[1], "little")
    numbers = dict(_ATTRIBUTE.findall(section, start.end(), min(end, 2**12)))
    return any(numbers.get(_MVE, b""))
