"""ExecuTorch's prim operators: part of the runtime itself, and in no kernel library."""

PRIM_NAMESPACE = "executorch_prim::"

_ON_SCALARS = (
    *("add", "sub", "mul", "floordiv", "truediv", "mod", "neg", "ceil", "round", "trunc"),
    *("eq", "ge", "gt", "le", "lt"),
    *("sym_float", "sym_int", "sym_ite", "sym_max", "sym_min", "sym_not"),
)

PRIM_OPERATORS = frozenset(
    {
        "aten::_local_scalar_dense",
        "aten::sym_numel",
        "aten::sym_size.int",
        "executorch_prim::et_copy_index.tensor",
        "executorch_prim::et_view.default",
        "executorch_prim::floordiv.int",
        "executorch_prim::mod.int",
        *(f"executorch_prim::{name}.Scalar" for name in _ON_SCALARS),
    }
)


def is_prim(name: str) -> bool:
    return name in PRIM_OPERATORS or name.startswith(PRIM_NAMESPACE)
