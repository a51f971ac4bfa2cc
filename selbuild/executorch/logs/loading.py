"""Failures that no selection mends: of releases, of files and of memory."""

from collections.abc import Iterator

from selbuild.diagnostics import quoted
from selbuild.executorch.logs.error_codes import SAME_RELEASE
from selbuild.model.explanations import COMPARE_FILE
from selbuild.model.failure import Case, Explanation, Failure
from selbuild.model.memory import WIDTHS, by_model, together
from selbuild.model.union import merge_sources
from selbuild.runtime import Context

_SKEW = "the exporter and the runtime are of different releases"
_LOAD_WEIGHTS = "pass the .ptd file that was exported with the model, when the app loads the model"
_FIXED = {
    "not-a-program": ("bad-model", "the file that the app loaded is not a .pte program"),
    "cut-short": ("bad-model", "the model's file is cut short or damaged"),
    "cut-weights": ("bad-model", "the model's .ptd file is cut short or damaged"),
    "newer": ("release-skew", f"the model's format is newer than the runtime: {_SKEW}"),
    "older": ("release-skew", f"the model's format is older than the runtime reads: {_SKEW}"),
}
KINDS = frozenset({*_FIXED, "arguments", "node", "weights", "pool", "planned"})


def explain(failure: Failure, case: Case, context: Context) -> Iterator[Explanation]:
    name, where = failure.subject, failure.detail
    upgrade = f"{SAME_RELEASE}, or upgrade the runtime"
    match failure.kind:
        case "arguments":
            taken, given = failure.numbers
            message = f"{where or 'a kernel'} takes {taken} arguments and got {given}: {_SKEW}"
            yield Explanation("release-skew", where, message, upgrade, causes=["wrong-arguments"])
        case "node":
            message = f"{where or 'a backend'} lacks {name or 'a node of the model'}: {_SKEW}"
            causes, symptom = ["unsupported-node"], "hence this line"
            yield Explanation(
                "release-skew", name, message, upgrade, causes=causes, symptom=symptom
            )
        case "weights":
            what = f"the weight {quoted(name)}" if name else "the model's weights"
            message = f"no .ptd file that the app loaded has {what}"
            yield Explanation("missing-weights", name, message, _LOAD_WEIGHTS)
        case "pool" | "planned":
            yield _full_pool(failure, case, context)
        case kind:
            code, message = _FIXED[kind]
            yield Explanation(
                code, "", message, COMPARE_FILE if code == "bad-model" else SAME_RELEASE
            )


def _full_pool(failure: Failure, case: Case, context: Context) -> Explanation:
    models = by_model(merge_sources(case.models).memory)
    needs = [[together(own, width, context.release) for width in WIDTHS] for own in models.values()]
    # A firmware's printf may not print the numbers.
    asked, left = failure.numbers if len(failure.numbers) == 2 else (0, 0)
    if failure.kind == "planned":
        pool, sizes = "a planned buffer", [[p.planned for p in pools] for pools in needs]
    elif failure.detail:
        pool = f"the temporary pool, which {failure.detail} draws on,"
        sizes = [[max(p.temporary, asked) for p in pools] for pools in needs]
    elif needs and asked > max(pools[-1].method_without_temporary for pools in needs):
        pool = "the pool that the app takes the planned buffers from"
        sizes = [[max(p.planned, asked) + p.method_without_temporary for p in ps] for ps in needs]
    else:
        pool = "the method pool, from which some apps also take the planned buffers,"
        sizes = [[p.method_without_temporary for p in pools] for pools in needs]
    message = f"{pool} is too small"
    message += f": {asked:,} bytes were asked for, and {left:,} were left" if asked else ""
    if not sizes:
        more = f"at least {asked - left:,} bytes larger" if asked else "larger"
        fix = f"make it {more}; pass the model too, to have its size: selbuild diagnose LOG MODEL"
    else:
        narrow, wide = map(max, zip(*sizes, strict=True))
        fix = f"give it {narrow:,} bytes on a 32-bit target, or {wide:,} on a 64-bit one"
        fix += "; emit writes these sizes to selbuild_memory.h"
    return Explanation("out-of-memory", "", message, fix)
