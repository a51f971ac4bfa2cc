"""The digest that ties a binary to its lock, and the C++ that puts it in the binary."""

import json
import re

from selbuild.executorch.build import ExecuTorchBuild
from selbuild.formats.text import digest_of

MARK = "selbuild-lock/"
MARKS = re.compile(MARK.encode() + rb"([0-9a-f]{16})\0")

# Each source that includes it shares one copy. An object that was compiled for another lock
# brings a second, and then no lock speaks for the binary.
_CODE = r"""
// Lets `selbuild check` tell which lock a binary was built from.
#if !defined(SELBUILD_LOCK_@ID@) && defined(__GNUC__)
#define SELBUILD_LOCK_@ID@
#if defined(__ELF__) && !defined(__linux__) && !defined(__clang__) && __GNUC__ >= 11
// On bare metal g++ ignores `retain`, though its linker knows the flag.
__asm__(".ifndef selbuild_lock_@ID@\n"
        ".pushsection .rodata.selbuild_lock_@ID@,\"aGR\",%progbits,selbuild_lock_@ID@,comdat\n"
        "selbuild_lock_@ID@: .asciz \"@MARK@@ID@\"\n.popsection\n.endif");
#else
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wattributes"
[[gnu::used, gnu::retain, gnu::visibility("hidden")]]
inline constexpr char selbuild_lock_@ID@[] = "@MARK@@ID@";
#pragma GCC diagnostic pop
#endif
#endif
"""


def sealed(build: ExecuTorchBuild) -> ExecuTorchBuild:
    """`build` with its digest. A model that needs nothing new leaves it, and so the header."""
    held = build.model_dump(mode="json", exclude={"digest", "models", "selector", "kernels"})
    text = json.dumps([held, sorted(build.selector.operators)], sort_keys=True)
    return build.model_copy(update={"digest": digest_of(text)})


def digest_code(build: ExecuTorchBuild) -> str:
    """C++ for the top of any source. What it adds survives stripping and section collection."""
    return _CODE.replace("@MARK@", MARK).replace("@ID@", build.digest) if build.digest else ""
