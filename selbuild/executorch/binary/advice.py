"""Build settings that cost an ExecuTorch binary bytes, whatever its models are."""

from collections.abc import Iterator, Mapping

from selbuild.binary.footprint import SYMBOLS, TOOLCHAIN, Advice, Share
from selbuild.binary.packages import Binary
from selbuild.executorch.backends import selectable
from selbuild.executorch.binary import parts as known
from selbuild.executorch.digest import MARK

# Only with logging compiled in does the runtime hold one of these.
_LOG_MESSAGES = (b"Missing operator: [", b"Check failed (%s)")
# An interface for Java or Swift has a few dozen. Headers and padding take less than this.
_MANY_EXPORTS, _MUCH = 500, 2**17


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
        saved, whole = dropped.get(backend.name, 0), size_of(backend.name)
        whole += size_of(known.SHADERS) if backend.name == known.VULKAN else 0
        # Not every backend leaves stubs, but a build that selbuild took part in has its digest.
        if whole and not holds(backend.stub_text) and (saved or not holds(MARK.encode())):
            finding, folder = f"{backend.title} is not selected", backend.dropped_file.split("/")[0]
            action = f"build with the {folder}/ files that emit writes"
            yield Advice(finding, action, saved or whole, "at least" if saved else "part of")
    if uncollected:
        action = "compile with -ffunction-sections -fdata-sections, and link with --gc-sections"
        yield Advice("Unused sections are not collected", action, uncollected, "at least")
    libraries = [image for image in binary.images if image.role == "library"]
    # Libraries that load each other need their exports.
    if libraries and len(binary.images) == 1:
        (image,) = libraries
        if (exported := sum(s.exported for s in image.symbols)) > _MANY_EXPORTS:
            action = "list the few that the app calls, with --version-script or -exported_symbol"
            finding = f"It exports {exported:,} symbols"
            yield Advice(finding, action, size_of(SYMBOLS), "about")
        if image.addresses.get("__cxa_throw", -1) > 0:
            action = "if the app has other C++ libraries, share one: -DANDROID_STL=c++_shared"
            yield Advice("It holds its own C++ library", action, size_of(TOOLCHAIN), "part of")
    if unstripped := [image for image in libraries if not all(s.exported for s in image.symbols)]:
        spare = sum(image.file_size - image.size for image in unstripped)
        action = "strip what you ship; this counts in the file's size, and not in the total"
        yield Advice("It has local symbols", action, spare * (spare > _MUCH), "part of")
