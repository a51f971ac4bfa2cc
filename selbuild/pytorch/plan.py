"""What a PyTorch Mobile build holds, and the smallest one for a selection."""

import re
from collections.abc import Iterable, Set
from typing import Literal

from pydantic import Field

from selbuild.catalog.operators import Catalog
from selbuild.diagnostics import Diagnostic, counted, failure, listed, note, quoted, warning
from selbuild.model.build import Build, DtypeTable, Inventory
from selbuild.model.dtype import DType, dtype_names
from selbuild.model.frozen import SortedSet
from selbuild.model.operator import base_name, namespace_of
from selbuild.model.selection import Selection, model_names
from selbuild.model.selector import Selector
from selbuild.model.selector_format import OWN_FIELDS
from selbuild.model.union import lacks_dtype_data
from selbuild.runtime import Context, Plan

# The runtime searches a list in a constant expression. With default limits g++ 12 and clang 14
# manage this many characters; clang gives up before 105,000.
LONGEST_LIST = 70_000
# Whatever survives being stringified by the preprocessor and split at semicolons.
_LISTABLE = re.compile(r"[^\x00-\x1f\x7f-\U0010ffff;\"\\?]+")
_CLASS_IN_SCHEMA = re.compile(r"torch\.classes\.\w+\.(\w+)")
# The torch wheel has no schemas for XNNPACK's operators. The first word that a name has decides.
_PREPACKED_CLASSES = {
    "conv2d_transpose": "TransposeConv2dOpContext",
    "conv2d": "Conv2dOpContext",
    "linear": "LinearOpContext",
}


class PyTorchBuild(Build):
    """A PyTorch Mobile runtime. Each list is the header's, and null where it keeps everything."""

    target: Literal["pytorch"]
    operators: SortedSet[str] | None = Field(description="TORCH_OPERATOR_WHITELIST.")
    custom_classes: SortedSet[str] | None = Field(description="TORCH_CUSTOM_CLASS_ALLOWLIST.")
    build_features: SortedSet[str] | None = Field(description="TORCH_BUILD_FEATURE_ALLOWLIST.")

    def has_operator(self, name: str, *, root: bool = True) -> bool:
        is_listed = self.operators is None or name in self.operators
        # torchgen registers ATen's operators; every other library goes by the header's list alone.
        if namespace_of(name) != "aten":
            return is_listed
        if root:
            return is_listed and self.selector.is_root_operator(name)
        return self.selector.is_operator_selected(name)

    def has_class(self, name: str) -> bool:
        # The runtime checks a class by its bare name.
        return self.custom_classes is None or name.split(".")[-1] in self.custom_classes

    def has_feature(self, name: str) -> bool:
        return self.build_features is None or name in self.build_features

    def inventory(self) -> Inventory:
        lists = {"class": self.custom_classes, "feature": self.build_features}
        things = self.whole_kinds(*(kind for kind, names in lists.items() if names is None))
        for name, entry in self.selector.operators.items():
            if self.has_operator(name, root=False):
                traits = {
                    "root": self.has_operator(name),
                    "training": entry.is_used_for_training,
                    "all overloads": entry.is_family,
                }
                things["operator", name] = tuple(trait for trait in traits if traits[trait])
        things |= {("kernel", tag): dtype_names(kept) for tag, kept in self.dtypes.labels.items()}
        things |= {("class", name): () for name in self.custom_classes or ()}
        return things | {("feature", name): () for name in self.build_features or ()}


def is_untraced(selector: Selector) -> bool:
    """Whether `selector` says too little to drop any dtype, class or feature for it."""
    return (
        selector.include_all_operators
        or selector.include_all_non_op_selectives
        or lacks_dtype_data(selector)
    )


def classes_of(name: str, catalog: Catalog) -> frozenset[str]:
    """The custom classes that an operator takes or returns, such as its packed parameters."""
    if namespace_of(name) == "prepacked":
        fitting = [cls for word, cls in _PREPACKED_CLASSES.items() if word in base_name(name)]
        return frozenset(fitting[:1])
    return frozenset(_CLASS_IN_SCHEMA.findall(catalog.declaration_outside_aten(name)))


def with_bare_names(classes: Set[str]) -> frozenset[str]:
    """The runtime checks a class by its bare name."""
    return frozenset(bare for name in classes for bare in (name, name.split(".")[-1]) if bare)


def dtype_table(selector: Selector) -> DtypeTable:
    tags = sorted((tag, names) for tag, names in selector.kernel_metadata.items() if names)
    labels = {tag: frozenset(DType[name] for name in names) for tag, names in tags}
    return DtypeTable(labels=labels, keeps_others=False)


def plan(selection: Selection, context: Context) -> Plan:
    given = (context.checkout, context.release, context.trace, context.links)
    if any(given) or context.extra_kernels is not None:
        options = "--runtime-src, --release, --trace, --extra-kernels and --links"
        raise failure("usage", f"{options} are for --target executorch")
    selector, diagnostics = context.exact(selection.selector)
    implied = (classes_of(name, context.catalog) for name in selector.operators)
    classes = selector.custom_classes.union(*(() if is_untraced(selector) else implied))
    if added := sorted(classes - selector.custom_classes):
        message = f"kept the classes that selected operators take or return: {listed(added)}"
        diagnostics.append(note("kept-for-safety", message))
    build = exact_build(selector.model_copy(update={"custom_classes": classes}), diagnostics)
    models = model_names(selection.sources)
    return Plan(build.model_copy(update={"models": models}), tuple(diagnostics))


def exact_build(selector: Selector, diagnostics: list[Diagnostic]) -> PyTorchBuild:
    """The build of just the names in `selector`. Adds to `diagnostics`."""
    untraced = is_untraced(selector)
    is_asked_for = selector.include_all_operators or selector.include_all_non_op_selectives
    if untraced and not is_asked_for:
        message = "no input has kernel_metadata, so every dtype, class and feature is kept"
        diagnostics.append(note("no-dtype-data", message, help="pass the models' traced selectors"))
    if selector.et_kernel_metadata:
        message = "some inputs were made for ExecuTorch; PyTorch does not use their kernel keys"
        diagnostics.append(warning("other-runtime", message, help="check --target"))
    if mistaken := sorted(tag for tag in selector.kernel_metadata if tag.startswith("aten::")):
        message = f"kernel_metadata takes kernel tags, so {listed(mistaken)} widens no operator"
        hint = "write the string that the kernel gives to AT_DISPATCH, such as add_stub"
        diagnostics.append(warning("unknown-labels", message, help=hint))

    def allowlist(names: Iterable[str], what: str) -> frozenset[str] | None:
        return None if untraced else _listable(names, what, diagnostics)

    operators = None
    if not selector.include_all_operators:
        operators = _listable(_registered(selector, diagnostics), "operator", diagnostics)
    # A tracing build makes its own header from this file, and stops on debug_info.
    blank = vars(Selector())
    unused = {name: blank[name] for name in {*OWN_FIELDS, "debug_info", "et_kernel_metadata"}}
    is_open = selector.include_all_non_op_selectives or (untraced and not is_asked_for)
    return PyTorchBuild(
        target="pytorch",
        selector=selector.model_copy(update={**unused, "include_all_non_op_selectives": is_open}),
        dtypes=DtypeTable() if untraced else dtype_table(selector),
        operators=operators,
        custom_classes=allowlist(with_bare_names(selector.custom_classes), "custom class"),
        build_features=allowlist(selector.build_features, "build feature"),
    )


def _registered(selector: Selector, diagnostics: list[Diagnostic]) -> tuple[str, ...]:
    """The roots, and the other operators that exist only if this list names them.

    torchgen registers every selected ATen operator, root or not. Other libraries register through
    the list alone, and a root that calls one of theirs through the dispatcher would not find it.
    """
    roots = {name for name, operator in selector.operators.items() if operator.is_root_operator}
    called = sorted(
        name for name in selector.operators.keys() - roots if namespace_of(name) != "aten"
    )
    if called:
        message = (
            f"listed {counted(len(called), 'non-root operator')} outside aten, "
            f"or the dispatcher would not find them: {listed(called)}"
        )
        diagnostics.append(note("kept-for-safety", message))
    return tuple(sorted([*roots, *called]))


def _listable(
    given: Iterable[str], what: str, diagnostics: list[Diagnostic]
) -> frozenset[str] | None:
    names = sorted(set(given))
    if odd := next((name for name in names if not _LISTABLE.fullmatch(name)), None):
        reason = f"a preprocessor list cannot hold {quoted(odd)}"
    elif sum(len(name) + 1 for name in names) > LONGEST_LIST:
        reason = f"compilers cannot search a list of {len(names):,} names"
    else:
        return frozenset(names)
    diagnostics.append(warning("kept-for-safety", f"the header keeps every {what}: {reason}"))
    return None
