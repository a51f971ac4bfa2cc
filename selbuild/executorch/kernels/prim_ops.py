"""ExecuTorch's prim operators: part of the runtime itself, and in no kernel library."""

from selbuild.executorch.release.facts import PRIMS, in_any_release

PRIM_NAMESPACE = "executorch_prim::"
PRIM_OPERATORS = frozenset(in_any_release(PRIMS))


def is_prim(name: str) -> bool:
    return name in PRIM_OPERATORS or name.startswith(PRIM_NAMESPACE)
