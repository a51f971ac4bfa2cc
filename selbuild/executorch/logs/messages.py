"""What ExecuTorch, its runners and its Java, Apple and Python wrappers log, from 0.1 on."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from selbuild.executorch.backends import selectable
from selbuild.formats.log import OPERATOR, Log, is_of_a_model
from selbuild.formats.packaged import table_rows
from selbuild.model.dtype import DType
from selbuild.model.failure import Clarity, Failure

INTERNAL, NOT_IMPLEMENTED, INVALID_ARGUMENT, OPERATOR_MISSING = 0x01, 0x11, 0x12, 0x14
REGISTRY_FULL, ALREADY_REGISTERED, NOT_FOUND, INVALID_PROGRAM = 0x15, 0x16, 0x20, 0x23


class ErrorCode(NamedTuple):
    name: str
    meaning: str
    # Empty where only the runtime's own messages can say.
    next_step: str = ""


ERROR_CODES = {int(n, 16): ErrorCode(*row) for n, *row in table_rows(__file__, "error_codes.txt")}


def spelled(status: int) -> str:
    """`0x14 (OperatorMissing)`."""
    known = ERROR_CODES.get(status)
    return f"{status:#x} ({known.name})" if known else f"{status:#x}"


_MESSAGES = table_rows(
    __file__,
    "messages.txt",
    OPERATOR=OPERATOR,
    # A label is a C string, and those of ExecuTorch's kernels have no space.
    LABEL=r"(?P<subject>[\w:./+<>=*-]{0,199}\w(?:\(\))?)",
    WORD=r"(?P<subject>[^\s\"\\]{1,200})",
    STATUS=r"0x(?P<status>[0-9a-fA-F]{1,8})\b",
) + [[backend.name, "", backend.log_line] for backend in selectable()]
# One message logs a dtype's code and another its name.
_DTYPES = {word: dtype for dtype in DType for word in (dtype.name, str(dtype.value))}

_NO_OPERATORS = r"instructions don't have corresponding operator registered"
_REGISTRATION = r"Kernel registration failed with error (\d{1,9})"
# Until 0.7 the registry had no codes of its own.
_OLD_REGISTRATION_CODES = {INTERNAL: REGISTRY_FULL, INVALID_ARGUMENT: ALREADY_REGISTERED}
_APPLE = r"org\.pytorch\.executorch\.(?:llm\.)?error(?: Code=| error )(\d{1,9})"
_NAMED = r"Error(?:::|\.|Code)([A-Z][A-Za-z]{5,40})\b"
_BY_NAME = {code.name.lower(): status for status, code in ERROR_CODES.items()}
_WORDS = {
    "[Oo]perator ?[Mm]issing": OPERATOR_MISSING,
    "kernels to be registered is larger than the limit": REGISTRY_FULL,
    "OPERATOR_MISSING": OPERATOR_MISSING,
    "ExecutorchInvalidArgumentException": INVALID_ARGUMENT,
}
# Wrappers and apps print the code in words of their own; Python's has "0x:14".
_NUMBER = re.compile(
    r"(?<![a-z])(?P<word>(?:error|status|err)[ _]?code|error|status|code|err|returned"
    r"|fail(?:ed to \w+(?: \w+)?|ed|ure))"
    r"(?: is| was| with)?(?:[ :=#(\[\"'\\]{0,6}|[^\n]{0,80}?: (?=0x))"
    r"(?:0x:?(?P<hex>[0-9a-f]{1,8})|(?P<decimal>\d{1,2}))(?![\w%:/-]|\.\d| ?(?:ms|bytes|times)\b)",
    re.I,
)
# A screen or a ticket may show nothing but the code.
_ONLY_A_NUMBER = re.compile(r"\s*(?:0x:?(?P<hex>[0-9a-f]{1,8})|(?P<decimal>\d{1,2}))\s*", re.I)
# Many times quicker than `_NUMBER`, and true of few lines.
_MAY_BE_A_CODE = re.compile(r"0[xX]|[1-5]\d(?<!\d{3})(?![\w%:/-]|\.\d)")
_FAILED = re.compile("fail|err|exception|cannot|could not|unable", re.I)
_OTHERS_NUMBER = re.compile(r"errno|XNNPACK status|exit (?:code|status)|signal \d|\bhttp", re.I)
# An error's line from the default logger, Arm's runner, logcat, or the Java exception's buffer.
_ERROR_LINE = (
    r"\b[EF](?: [\d:.]+ executorch:\S+\]| \[executorch:[^\]\n]+\]"
    r"|[ /]Execu[Tt]orch ?(?:\( *\d+\))?:) (?P<text>[^\n]{1,300})"
)
# Python's and Apple's loggers leave out the level.
_ANY_LINE = re.compile(rf"{_ERROR_LINE}|\[\w+\.(?:cpp|h|mm):\d+\] (?P<bare>[^\n]{{1,300}})")
_OTHER_LOGGERS = (r"Execu[Tt]orch ?(?:\( *\d+\))?: \S", r"\.cpp:\d+\] ")
_ECHOES = frozenset({"kernel-failed", "backend-failed"})
_ECHOED = frozenset({"arguments", "node", "weights", "pool"})
# In characters: a few lines.
_NEAR = 1000


def failures(log: Log) -> Iterator[Failure]:
    causes = list(_causes(log))
    yield from _without_echoes(causes)
    # Each caller in turn logs the code that it got.
    explained = {cause.status for cause in causes}
    for status, clarity, offset in sorted(_statuses(log), key=lambda found: found[1:]):
        if status not in explained:
            explained.add(status)
            reason = _reason(log, offset)
            yield Failure("status", detail=reason, status=status, clarity=clarity, offset=offset)
    if not explained:
        for match in log.matches(_ERROR_LINE):
            text = match["text"].strip()
            yield Failure("unknown", detail=text, clarity=Clarity.ALARM, offset=match.start())


def is_logging(log: Log) -> bool:
    return any(mark in log.text for mark in (" executorch:", "[executorch:")) or any(
        next(log.matches(pattern), None) for pattern in _OTHER_LOGGERS
    )


def _without_echoes(causes: list[Failure]) -> Iterator[Failure]:
    """The line after a cause names its operator or backend, and has no more to say."""
    echoes = [cause for cause in causes if cause.kind in _ECHOES]
    for cause in (cause for cause in causes if cause.kind not in _ECHOES):
        following = (e for e in echoes if 0 < e.offset - cause.offset < _NEAR)
        if cause.kind in _ECHOED and (echo := next(following, None)):
            echoes.remove(echo)
            yield replace(cause, detail=echo.subject or "a backend")
        else:
            yield cause
    yield from echoes


def _causes(log: Log) -> Iterator[Failure]:
    for kind, status, pattern in _MESSAGES:
        for match in log.matches(pattern):
            fields = match.groupdict()
            # These give only a code, and the line before them has the reason.
            has_code = "status" in fields
            yield Failure(
                kind,
                fields.get("subject", ""),
                detail=_reason(log, match.start()) if has_code else fields.get("dtype", ""),
                dtype=_DTYPES.get(fields.get("dtype", "")),
                status=int(code, 16) if (code := fields.get("status", status)) else None,
                numbers=tuple(map(int, re.findall("[0-9]+", fields.get("numbers", "")))),
                offset=match.start(),
            )


def _statuses(log: Log) -> Iterator[tuple[int, Clarity, int]]:
    for words, status in {_NO_OPERATORS: OPERATOR_MISSING, **_WORDS}.items():
        yield from ((status, Clarity.SYMPTOM, match.start()) for match in log.matches(words))
    for match in log.matches(_REGISTRATION):
        status = int(match[1])
        yield _OLD_REGISTRATION_CODES.get(status, status), Clarity.SYMPTOM, match.start()
    for match in log.matches(_APPLE):
        yield int(match[1]), Clarity.SYMPTOM, match.start()
    for match in log.matches(_NAMED):
        if named := _BY_NAME.get(match[1].lower()):
            yield named, Clarity.GUESS, match.start()
    if (alone := _ONLY_A_NUMBER.fullmatch(log.text)) and _number(alone) in ERROR_CODES:
        yield _number(alone), Clarity.GUESS, 0
    for offset, line in log.worrying_lines:
        for match in _NUMBER.finditer(line) if _MAY_BE_A_CODE.search(line) else ():
            if clarity := _clarity(match, line):
                yield _number(match), clarity, offset


def _number(match: re.Match[str]) -> int:
    return int(match["hex"], 16) if match["hex"] else int(match["decimal"])


def _clarity(match: re.Match[str], line: str) -> Clarity | None:
    """How surely the number is ExecuTorch's; None if it is more likely another program's."""
    status = _number(match)
    if status not in ERROR_CODES or _OTHERS_NUMBER.search(line) or "Kernel regis" in line:
        return None
    is_small, has_failed = status < 0x10, _FAILED.search(line)
    if is_of_a_model(line):
        if is_small:
            return Clarity.SYMPTOM if match["hex"] and has_failed else None
        return Clarity.SYMPTOM if has_failed else Clarity.GUESS
    is_spelled_so = match["hex"] or match["word"].lower().endswith("code")
    signs = (has_failed, is_spelled_so, status in (OPERATOR_MISSING, NOT_FOUND))
    return Clarity.GUESS if not is_small and sum(map(bool, signs)) >= 2 else None


def _reason(log: Log, offset: int) -> str:
    """The first of the runtime's messages that lead up to `offset`, if there are any."""
    reason = ""
    for line in log.lines_before(offset, 4):
        if match := _ANY_LINE.search(line):
            reason = match["text"] or match["bare"]
        elif reason:
            break
    return reason.strip()
