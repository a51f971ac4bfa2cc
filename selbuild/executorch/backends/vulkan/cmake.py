"""Cuts Vulkan as it is compiled, so that its library is small whoever links it."""

import re

from selbuild.collect import united
from selbuild.executorch.backends.vulkan.backend import checkout_sources, operators_header
from selbuild.executorch.backends.vulkan.rules import RUNTIME
from selbuild.executorch.backends.vulkan.sources import Sources
from selbuild.executorch.cmake.contents import Contents
from selbuild.executorch.cmake.edits import Edits, is_replaceable
from selbuild.formats.text import read_text

_BACKEND = "vulkan_backend"
_GENERATOR = f"{RUNTIME}/gen_vulkan_spv.py"
# What Vulkan.cmake and the emitted script take hold of.
_HANDLES = {
    "backends/vulkan/cmake/ShaderLibrary.cmake": (
        "function(gen_vulkan_shader_lib_cpp shaders_path)",
        "${CMAKE_BINARY_DIR}/vulkan_compute_shaders",
        f"${{EXECUTORCH_ROOT}}/{_GENERATOR}",
    ),
    _GENERATOR: ("class SPVGenerator", "def generateSPV", "self.output_file_map", "def main"),
}
_GRAPH = re.compile(r"\b(?:ComputeGraph|VK_KERNEL\w*|VK_GET_OP_FN|VK_REGISTER_OP)\b")


def obstacle(contents: Contents) -> str | None:
    checkout = contents.checkout
    if checkout is None:
        return "its sources were not found"
    for name, texts in _HANDLES.items():
        found = read_text(checkout / name) if (checkout / name).is_file() else ""
        if not all(text in found for text in texts):
            return "its shaders are generated in an unknown way"
    for path, text in contents.shipped_code.items():
        if not path.is_relative_to(checkout / RUNTIME) and _GRAPH.search(text):
            return f"{path.name} uses its graphs directly"
    user = contents.prebuilt.naming(b"9vkcompute12ComputeGraph")
    return f"{user.name} uses its graphs directly" if user else None


def cut(edits: Edits, contents: Contents, dropped: frozenset[str]) -> None:
    sources = contents.checkout and checkout_sources(contents.checkout)
    assert isinstance(sources, Sources)
    rules = sources.rules
    unneeded = sources.unneeded_files(rules.operators - dropped)
    files = contents.description.targets[_BACKEND].files()
    editable = [(source, path) for source, path in files if is_replaceable(source)]
    left_out = [
        s for s, path in editable if path in unneeded and not contents.description.compile_all
    ]
    edits.leave_out(_BACKEND, left_out)
    entries = ((e.file, name) for name in dropped & rules.operators for e in sources.entries[name])
    registered = united((file, [name]) for file, name in entries)
    for source, path in editable:
        if (unused := registered.get(path)) and source not in left_out:
            edits.wrap(_BACKEND, source, path, operators_header(unused))
    edits.use("Vulkan.cmake")
    edits.call("_selbuild_select_shaders", _BACKEND, sources.checkout.as_posix())
    edits.say(
        f"Vulkan does without {len(dropped & rules.shaders)} shaders, "
        f"{len(dropped & rules.operators)} operators and {len(left_out)} files"
    )
