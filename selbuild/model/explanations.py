"""The explanations of logged failures that both runtimes word alike."""

from selbuild.diagnostics import listed
from selbuild.model.build import Build
from selbuild.model.dtype import dtype_names
from selbuild.model.failure import Explanation, Failure
from selbuild.model.operator import Operator
from selbuild.model.selector import Selector

SELECT = "add the model to the inputs, or else the lines below; then emit and build again"
WHOLE = "whole (--whole-archive, -force_load or /WHOLEARCHIVE)"
LINK = (
    f"link the library that registers it {WHOLE}, and check that it was built from this selection"
)
LINK_ONCE = "link one registration library only, made for all the models, and link it once"
CLEAN_BUILD = "build again from clean, with this selection's header first on the include path"
PASS_MODEL = "pass the model too, to have it named: selbuild diagnose LOG MODEL --against BUILD"
COMPARE_FILE = "compare the file on the device with the one that was exported"

OPERATOR_GAPS = (
    "operator-missing",
    "not-root",
    "no-kernel",
    "kernel-missing",
    "library-missing",
    "lost-at-link",
)


def entry(name: str, *, root: bool = True, all_overloads: bool = False) -> dict[str, Operator]:
    flags = {"is_root_operator": root, "include_all_overloads": all_overloads}
    return {name: Operator.model_validate({"name": name, "is_used_for_training": False, **flags})}


def refused_dtype(failure: Failure, build: Build | None, also: Selector) -> Explanation:
    """`also` is what the remedy selects besides this dtype."""
    label, dtype = failure.subject, failure.dtype
    if dtype is None:
        message = f"{label} needs the dtype {failure.detail}, which the binary's header refuses"
        fix = "add the model to the inputs; then emit and build again"
        return Explanation("dtype-missing", label, message, fix, causes=["dtype-missing"])
    message = f"{label} needs {dtype.name}, which the binary's header refuses"
    if build is not None:
        if build.dtypes.allows(label, dtype):
            message = f"{label} is selected for {dtype.name}, yet the binary refused it"
            return Explanation("stale-binary", label, message, CLEAN_BUILD)
        kept = listed(dtype_names(build.dtypes.labels.get(label, ())), 6) or "no dtype"
        message = f"{label} needs {dtype.name}, and is selected for {kept}"
    remedy = also.model_copy(update={"kernel_metadata": {label: [dtype.name]}})
    return Explanation("dtype-missing", label, message, SELECT, remedy, causes=["dtype-missing"])


def unhandled_dtype(failure: Failure) -> Explanation:
    dtype = failure.dtype.name if failure.dtype else failure.detail
    message = f"{failure.subject} has no code for {dtype}, whatever is selected"
    fix = "export in another dtype, or link another kernel"
    return Explanation("no-fitting-kernel", failure.subject, message, fix)
