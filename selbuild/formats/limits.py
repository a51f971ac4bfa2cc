"""How much an input may ask of a reader. docs/limits.md explains each number."""

from selbuild.diagnostics import Location, SelbuildError, failure

TEXT_BYTES = 64 * 2**20
# C source, where six bytes stand for one of a model.
SOURCE_BYTES = 2**29
ARRAYS = 100_000
LINES = 4_000_000
NESTING = 100
# Values in one YAML or JSON document once aliases are expanded, and names in a plain list.
VALUES = 1_000_000
# Operators in one input; ATen has about 3,000.
OPERATORS = 100_000
# Tensors in the kernel keys of one selector, and again in its calls.
TENSORS = 250_000
# Tables and vector elements visited in one flatbuffer.
FLATBUFFER_READS = 2_000_000
LISTED_FILES = 100_000
PROBLEMS_PER_FILE = 200


def require(count: int, limit: int, what: str, where: Location | str) -> None:
    if count > limit:
        raise exceeded(what, limit, where)


def exceeded(what: str, limit: int, where: Location | str) -> SelbuildError:
    hint = "real inputs stay far below this limit; check how the file was made"
    return failure("limit-exceeded", f"more than {limit:,} {what}", where, hint)
