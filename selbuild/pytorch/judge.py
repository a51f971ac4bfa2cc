"""Whether a PyTorch Mobile build runs a model."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import filterfalse

from selbuild.model.build import Held
from selbuild.model.dtype import DType
from selbuild.model.finding import (
    REBUILD,
    Answer,
    Finding,
    Unjudged,
    lacking_every_operator,
    lacking_names,
)
from selbuild.model.operator import Operator
from selbuild.model.selection import Need, Reason, Source, Unrestricted
from selbuild.pytorch.plan import PyTorchBuild, classes_of, is_untraced
from selbuild.runtime import Context

_RESTRICT = "pass each model's traced selector instead"
_OPEN = "include_all_non_op_selectives"
_WHY_OPEN = {
    "list": "a list of names has no dtypes",
    "ptl": "a .ptl model has no dtypes",
    "model info": "the model info has no trace",
}


def judge(
    held: Held, sources: Iterable[Source], context: Context, beside: Sequence[PyTorchBuild] = ()
) -> Iterator[Answer]:
    build = held
    assert isinstance(build, PyTorchBuild)
    is_whole = build.selector.include_all_operators and build.operators is None
    lacking_of = cache(partial(_lacking, build))
    classes = cache(partial(classes_of, catalog=context.catalog))
    for source in sources:
        selector = source.selector
        if selector.include_all_operators and not is_whole:
            yield lacking_every_operator(source)
        for entry, names in context.operators(source):
            found = lacking_of(entry, names)
            if found and not context.catalog.is_instruction(entry.name):
                yield lacking_names(found[0], source, entry, names, found[1])
            elif build.custom_classes is not None:
                taken = set[str]().union(*map(classes, names)) - selector.custom_classes
                for name in filterfalse(build.has_class, sorted(taken)):
                    message = f"{name} is not in the build, and {entry.name} takes one"
                    yield Finding("class-missing", name, message, REBUILD, source, entry.name)
        entries = selector.operators.values()
        if source.shape in _WHY_OPEN and all(e.is_root_operator for e in entries) and not is_whole:
            what = "what the operators call in turn, with no trace or dependency graph, in"
            yield Unjudged(what, source.name)
        yield from _others(build, source)


def _lacking(
    build: PyTorchBuild, entry: Operator, names: tuple[str, ...]
) -> tuple[str, list[str]] | None:
    """The first way in which the build falls short of `entry`, and for which of its names."""
    if absent := [name for name in names if not build.has_operator(name, root=False)]:
        return "operator-missing", absent
    if entry.is_root_operator and (callees := list(filterfalse(build.has_operator, names))):
        return "not-root", callees
    untrained = list(filterfalse(build.selector.is_operator_selected_for_training, names))
    return ("not-for-training", untrained) if untrained and entry.is_used_for_training else None


def _others(build: PyTorchBuild, source: Source) -> Iterator[Finding]:
    selector = source.selector
    kept_whole = {
        "dtypes": build.dtypes.keeps_everything,
        "custom classes": build.custom_classes is None,
        "build features": build.build_features is None,
    }
    dropped = [kind for kind, is_whole in kept_whole.items() if not is_whole]
    if dropped and is_untraced(selector):
        message = f"the build keeps only some {', '.join(dropped)}, and these inputs may need any"
        fix = f"{_RESTRICT}; or {REBUILD}"
        yield Finding("unrestricted", _OPEN, message, fix, source, parts=frozenset(dropped))
    for tag, dtypes in selector.kernel_metadata.items():
        for dtype in dtypes:
            if not build.dtypes.allows(tag, DType[dtype]):
                yield Finding("dtype-missing", tag, f"{tag} needs {dtype}", REBUILD, source)
    for code, names, has in (
        ("class-missing", selector.custom_classes, build.has_class),
        ("feature-missing", selector.build_features, build.has_feature),
    ):
        for name in filterfalse(has, names):
            yield Finding(code, name, f"{name} is not in the build", REBUILD, source)


def dtype_needs(build: PyTorchBuild, source: Source, context: Context) -> Iterator[Need]:
    selector = source.selector
    if selector.include_all_operators:
        what, why = "every operator, dtype, class and feature", "include_all_operators is set"
        yield Need(_OPEN, None, opening=Unrestricted(what, why, _RESTRICT))
    elif is_untraced(selector):
        why = "the selector has no kernel_metadata"
        if selector.include_all_non_op_selectives:
            why = _WHY_OPEN.get(source.shape, f"{_OPEN} is set")
        opening = Unrestricted("every dtype, class and feature", why, _RESTRICT)
        yield Need(_OPEN, None, opening=opening)
    for tag, names in selector.kernel_metadata.items():
        yield Need(tag, tag, {DType[name]: Reason.TENSOR for name in names})
