"""Build settings that cost an ExecuTorch binary bytes, whatever its models are."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from selbuild.binary.footprint import Advice, Share
from selbuild.binary.packages import Binary
from selbuild.executorch.backends.xnnpack import BACKEND as XNNPACK
from selbuild.executorch.binary import parts as known
from selbuild.executorch.binary.registrations import XNNPACK_STUB

# Only with logging compiled in does the runtime hold one of these.
_LOG_MESSAGES = (b"Missing operator: [", b"Check failed (%s)")


def advice(
    binary: Binary, shares: Mapping[Share, int], uncollected: int, dropped: int
) -> Iterator[Advice]:
    def holds(*texts: bytes) -> bool:
        return any(image.holds(text) for image in binary.images for text in texts)

    def size_of(part: str) -> int:
        return sum(size for share, size in shares.items() if share.part == part)

    if size_of(known.LOG_TEXT) and holds(*_LOG_MESSAGES):
        action = "configure with -DEXECUTORCH_ENABLE_LOGGING=OFF"
        yield Advice("Logging is on", action, size_of(known.LOG_TEXT), "at least")
    if size_of(XNNPACK) and not holds(XNNPACK_STUB):
        finding, action = "XNNPACK is not selected", "link with the xnnpack/ files that emit writes"
        yield Advice(
            finding, action, dropped or size_of(XNNPACK), "at least" if dropped else "part of"
        )
    if uncollected:
        action = "compile with -ffunction-sections -fdata-sections, and link with --gc-sections"
        yield Advice("Unused sections are not collected", action, uncollected, "at least")
