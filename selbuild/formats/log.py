"""A device's log, searched for messages whatever the logger put around them."""

import re
from collections.abc import Iterator
from functools import cached_property

from selbuild.diagnostics import Location, failure
from selbuild.formats import limits
from selbuild.formats.text import StrPath, as_text, display_path, log_text, open_buffer
from selbuild.model.failure import Clarity, Failure
from selbuild.model.operator import NAME_PATTERN

# Matching a name takes memory for each of its parts.
SHORT = r"(?![\w:.]{500})"
OPERATOR = rf"{SHORT}(?P<subject>{NAME_PATTERN})"

_MOST_MESSAGES = 500_000
# How far from a word its line is read. A crash reporter may put a whole log on one line.
_REACH = 300
_MOST_OF_A_WORD = 3000

_TERMINAL_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}m")
# JSON, XML and Python's repr of an exception escape the quotes in a message.
_QUOTE = re.compile(r"\\+(?:'|u0027)|&(?:apos|#39|#x27);|[\u2018\u2019]")
# Plain words, which are found many times faster than the alternatives of a pattern.
_CRASH = (
    *("fatal", "abort", "panic", "exception", "traceback", "core dumped", "segmentation fault"),
    *("terminate called", "terminating with", "terminating due", "illegal instruction"),
    *("hardfault", "hard fault", "busfault", "bus fault", "usagefault", "usage fault", "memmanage"),
    *("mpu fault", "sigabrt", "sigsegv", "sigill", "sigbus", "sigtrap", "exc_bad", "exc_crash"),
    *("assert fail", "assertion fail", "check failed"),
)
_TROUBLE = (
    *("fail", "error", "cannot", "could not", "couldn't", "unable to", "unsupported", "missing"),
    *("not found", "notfound", "crash", "not selected", "not registered", "not supported"),
    *("unhandled", "invalid"),
)
_BEFORE_A_CODE = ("status", "err=", "err:", "err ", "err_", "code ", "code:", "code=", "returned")
# These find a model's line amid thousands of other programs' errors.
_TELLING = (b"torch", b"model", b".pt", b"forward", b"inference", b"method", b"0x14", b"0x20")
# Counts of nothing, the figures of a comparison, and what every healthy Arm start-up says.
_HARMLESS = re.compile(
    r"\b(?:0|no|without) (?:errors?|fail\w*|exceptions?|crash\w*)"
    r"|\b(?:errors?|fail\w*|error[ _]code)\W{1,4}(?:(?:0x:?)?0+|ok|none|null|nil|false)\b(?!\.\d)"
    r"|(?:absolute|relative|squared?)[ _]error|error stats|^.*cpuinfo.*"
)
_OF_A_MODEL = re.compile(
    r"torch|\.pt[el]\b|(?<!view)model|\bforward\b|\binference|\btensor\b|xnn|\bdelegate\b|\bllama"
    r"|\bllm|method->|load(?:ing)?[ _](?:of )?(?:method|program)"
    r"|(?:load|execution|generation) fail|failed to load\W+\d"
)


class Log:
    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.text = _QUOTE.sub("'", _TERMINAL_COLOUR.sub("", text))

    def matches(self, pattern: str) -> Iterator[re.Match[str]]:
        """The first match of each distinct text. Start `pattern` with plain text, for speed."""
        seen = set()
        for count, match in enumerate(re.finditer(pattern, self.text, re.ASCII), 1):
            limits.require(count, _MOST_MESSAGES, "failure messages", self.name)
            if match[0] not in seen:
                seen.add(match[0])
                yield match

    @cached_property
    def worrying_lines(self) -> list[tuple[int, str]]:
        """The offset and text of each distinct line that has a word of failure or of a code."""
        # One byte for each character, so that offsets carry over.
        folded = self.text.encode("ascii", "replace").lower()
        words = [word.encode() for word in (*_CRASH, *_TROUBLE, *_BEFORE_A_CODE)]
        lines: dict[str, int] = {}
        for word in (*words, *_TELLING):
            for offset in _first_and_last(folded, word):
                earliest, latest = max(offset - _REACH, 0), offset + _REACH
                start = max(folded.rfind(b"\n", earliest, offset) + 1, earliest)
                end = newline if (newline := folded.find(b"\n", offset, latest)) >= 0 else latest
                if word in words or any(map(folded[start:end].__contains__, words)):
                    line = self.text[start:end]
                    lines[line] = min(offset, lines.get(line, offset))
        return sorted((offset, line) for line, offset in lines.items())

    def lines_before(self, offset: int, count: int) -> list[str]:
        """Up to `count` lines above the one at `offset`, nearest first."""
        lines = self.text[max(offset - _REACH * (count + 1), 0) : offset].split("\n")
        return lines[-2 : -count - 2 : -1]

    def alarms(self) -> Iterator[Failure]:
        """The lines that look like a failure of anything, for a log with no known message."""
        for offset, line in self.worrying_lines:
            rest = _HARMLESS.sub("", line.lower())
            is_crash = any(word in rest for word in _CRASH)
            if is_crash or any(word in rest for word in _TROUBLE):
                clarity = Clarity.ALARM if is_crash or is_of_a_model(rest) else Clarity.NOISE
                yield Failure("unknown", detail=line.strip(), clarity=clarity, offset=offset)

    def places(self, offsets: set[int]) -> dict[int, Location]:
        places, line, previous = {}, 1, 0
        for offset in sorted(offsets):
            line, previous = line + self.text.count("\n", previous, offset), offset
            places[offset] = Location(self.name, line)
        return places


def _first_and_last(text: bytes, word: bytes) -> Iterator[int]:
    """The offsets of `word`, less the middle ones where a log is full of it."""
    first, last = -1, len(text)
    for _ in range(_MOST_OF_A_WORD // 2):
        if (first := text.find(word, first + 1, last)) < 0:
            return
        yield from (first, last := text.rfind(word, first, last))


def read_log(path: StrPath) -> Log:
    name = display_path(path)
    with open_buffer(path) as data:
        # A board sends a few zero bytes as it resets; a binary file is full of them.
        head = as_text(data[:4096]).strip("\0")
        if head.count("\0") > max(8, len(head) // 20):
            hint = "the log comes first: selbuild diagnose LOG MODEL --against BUILD"
            raise failure("unknown-format", "this is a binary file, and not a log", name, hint)
        limits.require(len(data), limits.TEXT_BYTES, "bytes of text", name)
        return Log(log_text(data), name)


def is_of_a_model(line: str) -> bool:
    """Whether `line` speaks of running a model, and so is unlikely to be another program's."""
    return _OF_A_MODEL.search(line.lower()) is not None
