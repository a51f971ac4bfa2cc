"""Build settings that cost an ExecuTorch binary bytes, whatever its models are."""

from collections.abc import Iterator, Mapping

from selbuild.binary.footprint import SYMBOL_SECTIONS, TOOLCHAIN, Advice, Share
from selbuild.binary.image import Image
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
    """`dropped` has each backend that may be in use, with the bytes that selection would save."""

    def holds(*texts: bytes) -> bool:
        return any(image.holds(text) for image in binary.images for text in texts)

    def size_of(part: str) -> int:
        return sum(size for share, size in shares.items() if share.part == part)

    if size_of(known.LOG_TEXT) and holds(*_LOG_MESSAGES):
        action = "configure with -DEXECUTORCH_ENABLE_LOGGING=OFF"
        yield Advice("Logging is on", action, size_of(known.LOG_TEXT), "at least")
    for backend in selectable(dropped):
        saved, whole = dropped[backend.name], size_of(backend.name)
        whole += size_of(known.SHADERS) if backend.name == known.VULKAN else 0
        # Not every backend leaves stubs, but a build that selbuild took part in has its digest.
        if whole and not holds(backend.stub_text) and (saved or not holds(MARK.encode())):
            finding, folder = f"{backend.title} is not selected", backend.dropped_file.split("/")[0]
            action = f"build with the {folder}/ files that emit writes"
            yield Advice(finding, action, saved or whole, "at least" if saved else "part of")
    if uncollected:
        action = "compile with -ffunction-sections -fdata-sections, and link with --gc-sections"
        yield Advice("Unused sections are not collected", action, uncollected, "at least")
    imported = {name for image in binary.images for name in image.imports}
    for image in binary.images:
        if image.role == "library" and image.holds(b"executorch"):
            yield from _of_library(image, imported, shares)


def _of_library(image: Image, imported: set[str], shares: Mapping[Share, int]) -> Iterator[Advice]:
    exported = {symbol.name for symbol in image.symbols if symbol.exported}
    if len(idle := exported - imported) > _MANY_EXPORTS:
        tables = sum(len(s.data) for s in image.sections if s.name.startswith(SYMBOL_SECTIONS))
        finding = f"{image.name} exports {len(idle):,} symbols that nothing here imports"
        action = "list those that the app calls, with --version-script"
        yield Advice(finding, action, tables * len(idle) // len(exported))
    if image.addresses.get("__cxa_throw", -1) > 0:
        size = sum(size for share, size in shares.items() if share.part == TOOLCHAIN)
        action = "if the app has other C++ libraries, share one: -DANDROID_STL=c++_shared"
        yield Advice(f"{image.name} holds its own C++ library", action, size, "part of")
    if (spare := image.file_size - image.size) > _MUCH and len(exported) < len(image.symbols):
        action = "strip what you ship; they count in the file's size, and not in the total"
        yield Advice(f"{image.name} has local symbols", action, spare, "part of")
