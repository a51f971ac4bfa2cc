"""A directory that is laid out like an ExecuTorch checkout, around the wheel's kernel libraries."""

import shutil

from support import package_dir, write

PRIM_SOURCE = "kernels/prim_ops/register_prim_ops.cpp"


def prim_table(*rows):
    """C++ in the form of the table that registers the prim operators."""
    return "static Kernel prim_ops[] = {\n" + "".join(f"    {row}\n" for row in rows) + "};\n"


def make_checkout(root, prims=("aten::sym_numel", "executorch_prim::add.Scalar")):
    for library in ("kernels/portable/functions.yaml", "kernels/quantized/quantized.yaml"):
        (root / library).parent.mkdir(parents=True)
        shutil.copy(package_dir("executorch") / library, root / library)
    (root / "kernels/portable/cpu").mkdir()
    write(root / PRIM_SOURCE, prim_table(*(f'Kernel("{name}", run),' for name in prims)))
    return root


def with_kernels(root, **switches_on_scalar):
    """Adds sources for some scalar kernels, by function name."""
    names = {"fill_scalar_out": "fill.Scalar_out", "le_scalar_out": "le.Scalar_out"}
    source = ""
    for function, on_scalar in switches_on_scalar.items():
        kinds = ["REALHBBF16", *(["SCALAR_OBJ"] if on_scalar else [])]
        body = "".join(
            f'ET_SWITCH_{k}_TYPES(t, c, "{names[function]}", T, [&] {{}});' for k in kinds
        )
        source += f"Tensor& {function}(Tensor& out) {{ {body} }}\n"
    write(root / "kernels/portable/cpu/scalars.cpp", source)
    return root
