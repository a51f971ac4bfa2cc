"""Symbols as people write them."""

import re

# Up to the first identifier of a C++ name, which has its length in front.
_MANGLED = re.compile(r"_Z(?:T[VIS]|GV|Z)*N?K?(?:St)?(?=L?\d)")
_LENGTH = re.compile(r"L?(\d{1,4})")
_LOCAL = re.compile(r"E\d+([a-z_][a-z_\d]*)$")
_OPERATORS = {"_Znw": "operator new", "_Zna": "operator new[]"}
_OPERATORS |= {"_Zdl": "operator delete", "_Zda": "operator delete[]"}


def readable(symbol: str) -> str:
    """Its own name and the scope around it, without types. LIEF has no demangler on all systems."""
    if (start := _MANGLED.match(symbol)) is None:
        return _OPERATORS.get(symbol[:4], symbol)
    names: list[str] = []
    at = start.end()
    while (length := _LENGTH.match(symbol, at)) and (not names or "N" in start[0]):
        at = length.end() + int(length[1])
        names.append(symbol[length.end() : at])
    if symbol[at : at + 1] in ("C", "D") and "N" in start[0]:
        names.append("~" * (symbol[at] == "D") + names[-1])
    # A function's static variable has its own name last.
    if "ZZ" in start[0] and (local := _LOCAL.search(symbol, at)):
        names.append(local[1])
    return "::".join([name for name in names if not name.startswith("_GLOBAL__N")][-2:])
