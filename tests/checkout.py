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
