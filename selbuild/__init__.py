"""The smallest runtime that still runs every one of your models.

The names here and `selbuild.promotion` are the public API; see docs/library.md.
"""

from selbuild.diagnostics import Diagnostic, SelbuildError
from selbuild.merge import merge
from selbuild.model.operator import Operator
from selbuild.model.selection import Selection
from selbuild.model.selector import Selector
from selbuild.resolve.selection import load, read_selection

__all__ = [
    "Diagnostic",
    "Operator",
    "SelbuildError",
    "Selection",
    "Selector",
    "load",
    "merge",
    "read_selection",
]
