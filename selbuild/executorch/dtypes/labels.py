"""The labels that ExecuTorch's own kernels give to `ET_SWITCH_*`."""

from selbuild.executorch.release import facts

# The first and the last release that the labels and the rules hold for.
COVERED_RELEASES = ("0.7", "1.6")
# What `__func__` gives inside ET_SWITCH, whose body is a lambda.
LAMBDA_LABEL = "operator()"

# The prim operators in ATen's namespace are in no kernel library.
_OF_PRIMS = {
    "aten::_local_scalar_dense": ["_local_scalar_dense"],
    "aten::sym_numel": [],
    "aten::sym_size.int": [],
}
# Labels of other operators that releases before 1.0 asked under. A label that was only renamed
# needs no entry, because an unknown label keeps every dtype.
_ONCE_BORROWED = {
    "aten::div.out": "sub.out",
    "aten::full_like.out": "scalar_tensor.out",
    "aten::linear.out": "mm.out",
    "aten::logical_and.out": LAMBDA_LABEL,
    "aten::logical_or.out": LAMBDA_LABEL,
    "aten::logical_xor.out": LAMBDA_LABEL,
    "aten::mean.dtype_out": "add.out",
    "aten::mean.out": "add.out",
}

LABELS = {
    name: frozenset(labels)
    for name, labels in sorted((facts.in_any_release(facts.LABELS) | _OF_PRIMS).items())
}
EARLIER_LABELS = {name: frozenset([label]) for name, label in _ONCE_BORROWED.items()}
