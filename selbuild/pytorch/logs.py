"""What PyTorch throws, in the wordings from 1.5 on, and why. Its wrappers pass the text on."""

import re
from collections.abc import Iterator
from dataclasses import replace

from selbuild.formats.log import OPERATOR, SHORT, Log
from selbuild.formats.packaged import table_rows
from selbuild.model import failure as words
from selbuild.model.dtype import DType
from selbuild.model.failure import Case, Failure
from selbuild.model.finding import Finding
from selbuild.model.operator import base_name, entries_of, namespace_of
from selbuild.model.selector import Selector
from selbuild.pytorch.plan import PyTorchBuild
from selbuild.runtime import Context

_CLASS = rf"{SHORT}(?P<subject>\w+(?:\.\w+)+)"
# A tag is any C string. It ends where a logger's or a wrapper's text resumes.
_WORD = r"[\w:./+*<>-]{0,199}\w"
_TAG = rf"(?P<subject>{_WORD}(?: (?!Exception raised|at |in \S*[./])[A-Za-z_]+(?![\w=:./])){{0,8}})"

_MESSAGES = table_rows(__file__, "messages.txt", OPERATOR=OPERATOR, CLASS=_CLASS, TAG=_TAG)
# The names are in braces, in brackets or bare; before the advice, or joined to its last address.
_OPERATORS = (
    r"Following ops cannot be found"
    r"(?:[^\n]{0,400}?(?<![\w:])(?P<list>\w{1,200}::[\w:., ]{1,200000})(?P<end>[\]}(\"\\]?))?"
)
# TensorId is how releases before 1.6 ended a backend's name.
_CPU_KERNELS = re.compile(r"\b(?:Quantized)?CPU(?:TensorId)?\b")
# The dispatch keys that a call on CPU tensors passes through.
_ON_CPU = re.compile(r"\w*CPU|BackendSelect|Undefined|ADInplaceOrView|Autograd(Other)?|Variable")
_MOBILE_GPUS = ("vulkan", "metal")
# The packages around PyTorch. They are compiled apart from it, and never see a selection.
_PACKAGE = re.compile(r"torch_?(vision|audio|text|ao|codec|scatter|sparse|cluster|spline_conv)\w*")
_LINK_TORCH = f"link PyTorch's own libraries {words.WHOLE}"
_BAD_MODELS = {
    "not-lite": (
        "the model was saved for full TorchScript, and the app has the lite interpreter",
        "save it with _save_for_lite_interpreter",
    ),
    "not-a-model": ("the model's file is damaged, or is of another kind", words.COMPARE_FILE),
    "flatbuffer": (
        "the model is a flatbuffer, which this runtime cannot read",
        "save it without _use_flatbuffer",
    ),
    "version": (
        "the runtime cannot read this version of the model's format",
        "save the model with the release of PyTorch that the app links",
    ),
}


def failures(log: Log) -> Iterator[Failure]:
    for kind, pattern in _MESSAGES:
        for match in log.matches(pattern):
            fields = match.groupdict("")
            has_cpu_kernels = _CPU_KERNELS.search(fields.get("others", ""))
            yield Failure(
                "other-kernels" if has_cpu_kernels else kind,
                fields.get("subject", ""),
                fields.get("detail") or fields.get("dtype", ""),
                DType.__members__.get(fields.get("dtype", "")),
                offset=match.start(),
            )
    for match in log.matches(_OPERATORS):
        names = list(_names(match["list"] or "", is_closed=bool(match["end"])))
        for name in names:
            yield Failure("operator", name, offset=match.start())
        if not names:
            yield Failure("operators", offset=match.start())


def _names(text: str, *, is_closed: bool) -> Iterator[str]:
    *whole, last = text.split(",")
    # A name that nothing follows may have been cut short by the logger.
    if is_closed or " " in last.lstrip():
        whole.append(last)
    for word in dict.fromkeys(whole):
        name = word.strip().partition(" ")[0].removesuffix(".")
        if re.fullmatch(OPERATOR, name):
            yield name


def is_logging(log: Log) -> bool:
    return False


def explain(failure: Failure, case: Case, context: Context) -> Iterator[Finding]:
    build = case.build if isinstance(case.build, PyTorchBuild) else None
    name = failure.subject
    match failure.kind:
        case "dtype":
            yield words.refused_dtype(failure, build, Selector())
        case "unhandled-dtype":
            yield words.unhandled_dtype(failure)
        case "class" if build and build.has_class(name):
            message = f"{name} is selected, yet not registered"
            yield Finding("not-linked", name, message, words.LINK)
        case "class":
            remedy = Selector(custom_classes=frozenset([name.rpartition(".")[2]]))
            yield _unselected("class-missing", name, remedy)
        case "feature" if build and build.has_feature(name):
            message = f"{name} is selected, yet the binary refused it"
            yield Finding("stale-binary", name, message, words.CLEAN_BUILD)
        case "feature":
            yield _unselected("feature-missing", name, Selector(build_features=frozenset([name])))
        case "duplicate":
            message = f"{name} is registered twice"
            yield Finding("duplicate-kernel", name, message, words.LINK_ONCE)
        case "device" if name == "cpu":
            yield _dropped_by_linker()
        case "device":
            yield _other_device("", name.upper())
        case "family" if failure.detail:
            yield _dropped_by_linker()
        case "kernel" | "other-kernels" if not _ON_CPU.fullmatch(failure.detail):
            yield _other_device(name, failure.detail)
        case "other-kernels":
            message = f"{name} is in the build, but has no kernel for {failure.detail} tensors"
            fix = "quantize or dequantize its inputs in the model, or make them dense"
            yield Finding("no-fitting-kernel", name, message, fix)
        case "engine":
            message = "the model is quantized, and the runtime has no engine for that"
            fix = "build PyTorch with USE_PYTORCH_QNNPACK, and set the engine to QNNPACK"
            yield Finding("not-linked", "", message, fix)
        case "operators":
            message = "some operators are missing, and the log does not hold their names"
            causes, symptom = words.OPERATOR_GAPS, "hence this line"
            fix = _LINK_TORCH if case.models else words.PASS_MODEL
            yield Finding("unknown-failure", "", message, fix, causes=causes, symptom=symptom)
        case "version" if name and int(failure.detail) > int(name):
            message = (
                f"the model has bytecode version {failure.detail}; the runtime reads up to {name}"
            )
            fix = f"convert it with torch.jit.mobile._backport_for_mobile(model, new, {name})"
            yield Finding("release-skew", "", message, fix)
        case kind if kind in _BAD_MODELS:
            yield Finding("bad-model", "", *_BAD_MODELS[kind])
        case _:
            yield replace(_operator(failure, build, context), causes=words.OPERATOR_GAPS)


def _unselected(code: str, name: str, remedy: Selector) -> Finding:
    message = f"{name} is not selected"
    return Finding(code, name, message, words.SELECT, remedy=remedy, causes=[code])


def _dropped_by_linker() -> Finding:
    message = "PyTorch registered nothing as it started, so the linker dropped that code"
    return Finding("not-linked", "", message, _LINK_TORCH)


def _other_device(name: str, device: str) -> Finding:
    if device.lower() in _MOBILE_GPUS:
        message = (
            f"{name or 'the model'} needs the {device} backend, which lacks it or is not built"
        )
        fix = f"build PyTorch with USE_{device.upper()}, or optimize the model for the CPU"
        return Finding("backend-failed", name, message, fix)
    message = f"the model holds {device} tensors, which a mobile runtime cannot run"
    fix = "move the model and its example inputs to the CPU, and trace and save it again"
    return Finding("bad-model", name, message, fix)


def _operator(failure: Failure, build: PyTorchBuild | None, context: Context) -> Finding:
    name, kind, namespace = failure.subject, failure.kind, namespace_of(failure.subject)
    is_foreign = not context.catalog.is_authoritative(name) and namespace != "aten"
    own_library = f"link the {namespace} library {words.WHOLE}"
    if _PACKAGE.fullmatch(namespace):
        message = f"{name} comes from {namespace}, a library of its own, which is not linked"
        return Finding("not-linked", name, message, f"{own_library}, or load it before the model")
    is_root = kind in ("operator", "family")
    if build and not _is_selected(build, name, kind):
        remedy = Selector(
            operators=entries_of([name], is_root, all_overloads=kind == "family"),
            # A log does not say which kernels a missing operator would have run.
            include_all_non_op_selectives=not build.dtypes.keeps_everything,
        )
        found = _unselected("operator-missing", name, remedy)
        if build.has_operator(name, root=False):
            message = f"{name} is selected only for other operators to call"
            return replace(found, code="not-root", message=message)
        if is_foreign:
            message = f"{name} is not selected, and comes from a library of its own"
            fix = f"{own_library}; if that is compiled with the selection's header, {words.SELECT}"
            return replace(found, message=message, fix=fix)
        return found
    if kind == "kernel":
        message = f"{name} is selected, yet has no kernel for the {failure.detail} backend"
        return Finding("not-linked", name, message, f"if it has one at all, {words.LINK}")
    message = f"{name} is selected, yet not registered"
    fix = own_library if is_foreign else f"{words.LINK}; it may also be older than the model"
    found = Finding("not-linked", name, message, fix)
    return found if kind == "family" else replace(found, unregistered="operator")


def _is_selected(build: PyTorchBuild, name: str, kind: str) -> bool:
    if build.has_operator(name, root=kind in ("operator", "family")):
        return True
    names = (*build.selector.operators, *(build.operators or ())) if kind == "family" else ()
    return any(base_name(other) == name and build.has_operator(other) for other in names)
