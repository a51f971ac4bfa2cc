"""The log of a build made with `emit --trace`: the (label, dtype) pairs that kernels asked for.

One pair a line, anywhere in the line: `selbuild-trace/1 dtype=Half label="add.out"`.
"""

import re
from collections import defaultdict

from selbuild.diagnostics import Diagnostic, Location, SelbuildError, error, quoted
from selbuild.formats import limits
from selbuild.model.dtype import EXECUTORCH_DTYPES
from selbuild.model.selector import Selector

TRACE_MARK = "selbuild-trace/1"

_RECORD = re.compile(r'selbuild-trace/([0-9]+)(?: dtype=(\w+) label="([^"\n]*)")?')
_DTYPES = {dtype.name for dtype in EXECUTORCH_DTYPES}


def read_trace(text: str, path: str) -> Selector:
    asked: defaultdict[str, set[str]] = defaultdict(set)
    problems: list[Diagnostic] = []
    for number, line in enumerate(text.split("\n"), 1):
        for record in _RECORD.finditer(line):
            if problem := _problem(record, Location(path, number, record.start() + 1)):
                problems.append(problem)
            elif record[3].strip() == record[3] != "":
                # A selector cannot spell other labels. Left unknown, they keep every dtype.
                asked[record[3]].add(record[2])
    if problems:
        raise SelbuildError(*problems[: limits.PROBLEMS_PER_FILE])
    labels = sorted(asked)
    return Selector(
        kernel_metadata={label: sorted(asked[label]) for label in labels},
        traced_labels=frozenset(labels),
    )


def _problem(record: re.Match[str], place: Location) -> Diagnostic | None:
    version, dtype, label = record.groups()
    if f"selbuild-trace/{version}" != TRACE_MARK:
        message = f"this trace has format {quoted(version)}, which selbuild does not know"
        return error("unsupported-version", message, place, "upgrade selbuild")
    # Skipping a damaged record would drop a dtype that a kernel needs.
    if label is None or "selbuild-trace/" in label:
        hint = "record the trace again, with nothing else writing to the log"
        return error("bad-trace", "this trace record is cut short or garbled", place, hint)
    if dtype not in _DTYPES:
        hint = "upgrade selbuild if the runtime is newer than it"
        return error("unknown-dtype", f"unknown dtype {quoted(dtype)}", place, hint)
    return None
