"""Build settings that cost an ExecuTorch binary bytes, whatever its models are."""

from collections.abc import Iterator, Mapping

from selbuild.binary.footprint import Advice, Share
from selbuild.binary.packages import Binary
from selbuild.executorch.backends import selectable
from selbuild.executorch.binary import parts as known

# Only with logging compiled in does the runtime hold one of these.
_LOG_MESSAGES = (b"Missing operator: [", b"Check failed (%s)")


def advice(
    binary: Binary, shares: Mapping[Share, int], uncollected: int, dropped: Mapping[str, int]
) -> Iterator[Advice]:
    def holds(*texts: bytes) -> bool:
        return any(image.holds(text) for image in binary.images for text in texts)

    def size_of(part: str) -> int:
        return sum(size for share, size in shares.items() if share.part == part)

    if size_of(known.LOG_TEXT) and holds(*_LOG_MESSAGES):
        action = "configure with -DEXECUTORCH_ENABLE_LOGGING=OFF"
        yield Advice("Logging is on", action, size_of(known.LOG_TEXT), "at least")
    for backend in selectable():
        if size_of(backend.name) and not holds(backend.stub_text):
            finding, saved = f"{backend.title} is not selected", dropped.get(backend.name, 0)
            action = (
                f"build with the {backend.dropped_file.partition('/')[0]}/ files that emit writes"
            )
            size = saved or size_of(backend.name)
            yield Advice(finding, action, size, "at least" if saved else "part of")
    if uncollected:
        action = "compile with -ffunction-sections -fdata-sections, and link with --gc-sections"
        yield Advice("Unused sections are not collected", action, uncollected, "at least")
