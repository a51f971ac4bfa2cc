"""The names of the shaders that the backend's generator makes of a folder of templates."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from selbuild.formats.document import read_document

RUNTIME = "backends/vulkan/runtime"
TEMPLATES = f"{RUNTIME}/graph/ops/glsl"
_FOR_ALL = "generate_variant_forall"


def shader_names(folder: Path) -> set[str]:
    """Raises LookupError, TypeError or AttributeError for a description of an unknown shape."""
    described: dict[str, Any] = {}
    for file in sorted(folder.rglob("*.yaml")):
        described |= read_document(file).data
    plain = {file.stem for file in folder.rglob("*.glsl")} - described.keys()
    return plain.union(*map(_variants, described.values()))


def _variants(template: Any) -> Iterator[str]:
    for variant in template["shader_variants"]:
        axes = variant.get(_FOR_ALL, template.get(_FOR_ALL)) or {}
        choices = (_suffixes(values) for name, values in axes.items() if name not in variant)
        for suffixes in product(*choices):
            yield "_".join([variant["NAME"], *filter(None, suffixes)])


def _suffixes(values: Any) -> Iterator[str]:
    if isinstance(values, dict):  # Several parameters that vary together.
        for combination in values["combos"]:
            joined = "_".join(filter(None, map(str, combination["parameter_values"])))
            yield str(combination.get("suffix", joined))
        return
    for value in values:
        if "RANGE" in value:
            first, last = value["RANGE"]
            prefix = f"{value['SUFFIX']}_" if value.get("SUFFIX") else ""
            yield from (f"{prefix}{number}" for number in range(first, last + 1))
        else:
            yield str(value.get("SUFFIX", value["VALUE"]))
