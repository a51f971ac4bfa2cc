"""`--keep`: room for later models. Each entry is an input of its own, so reports name it."""

from selbuild.diagnostics import SelbuildError, did_you_mean, error, quoted
from selbuild.executorch.backends import BACKENDS
from selbuild.model.names import malformed_name, operator_name
from selbuild.model.operator import shared_operator
from selbuild.model.selection import Source
from selbuild.model.selector import Selector

DATATYPES = ("fp32", "fp16", "bf16", "int8", "int4")


def kept(entry: str) -> Source:
    """Of an operator, a backend, or `BACKEND:DATATYPE`. Raises SelbuildError."""
    backend, mark, datatype = (entry := entry.strip()).partition(":")
    if name := operator_name(entry):
        operators = {name: shared_operator(name, True, False, "." not in name)}
        selector = Selector(operators=operators, hides_delegates=False)
    elif "::" in entry:
        raise _refusal(*malformed_name(entry))
    elif backend not in BACKENDS:
        hint = did_you_mean(backend, BACKENDS) or "write aten::gelu.out or XnnpackBackend:int8"
        raise _refusal(f"{quoted(backend)} is neither an operator nor a backend", hint)
    elif mark and datatype not in DATATYPES:
        raise _refusal(f"{quoted(datatype)} is no datatype", f"write one of {', '.join(DATATYPES)}")
    else:
        nodes: dict[str, tuple[str, ...]] = {f"any({datatype})": ()} if mark else {}
        selector = Selector(delegates=frozenset([backend]), delegate_nodes={backend: nodes})
    return Source(f"--keep {name or entry}", "--keep", "list", selector)


def _refusal(message: str, hint: str | None) -> SelbuildError:
    return SelbuildError(error("bad-name", f"--keep: {message}", help=hint))
