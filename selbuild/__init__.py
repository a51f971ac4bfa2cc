"""The smallest runtime that still runs every one of your models.

The names here and `selbuild.promotion` are the public API; see docs/library.md.
"""

TYPE_CHECKING = False

if TYPE_CHECKING:
    from selbuild.api.builds import check, diagnose, diff
    from selbuild.api.emit import generate
    from selbuild.api.selections import summarize, supported_operators, training_report, why
    from selbuild.catalog.custom_operators import infer_schemas
    from selbuild.diagnostics import Diagnostic, SelbuildError
    from selbuild.formats.selector_file import dumps
    from selbuild.inputs.selection import load, read_selection
    from selbuild.model.dtype import DType
    from selbuild.model.operator import Operator
    from selbuild.model.selection import Selection
    from selbuild.model.selector import Selector
    from selbuild.model.union import merge
    from selbuild.pytorch.recording import record

__all__ = [
    "DType",
    "Diagnostic",
    "Operator",
    "SelbuildError",
    "Selection",
    "Selector",
    "check",
    "diagnose",
    "diff",
    "dumps",
    "generate",
    "infer_schemas",
    "load",
    "merge",
    "read_selection",
    "record",
    "summarize",
    "supported_operators",
    "training_report",
    "why",
]

# Imported on first use, because every command line starts by importing this module.
_HOMES = {
    "DType": "model.dtype",
    "Diagnostic": "diagnostics",
    "Operator": "model.operator",
    "SelbuildError": "diagnostics",
    "Selection": "model.selection",
    "Selector": "model.selector",
    "check": "api.builds",
    "diagnose": "api.builds",
    "diff": "api.builds",
    "dumps": "formats.selector_file",
    "generate": "api.emit",
    "infer_schemas": "catalog.custom_operators",
    "load": "inputs.selection",
    "merge": "model.union",
    "read_selection": "inputs.selection",
    "record": "pytorch.recording",
    "summarize": "api.selections",
    "supported_operators": "api.selections",
    "training_report": "api.selections",
    "why": "api.selections",
}

if not TYPE_CHECKING:  # Or type checkers would accept any name.

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in _HOMES:
            raise AttributeError(f"module 'selbuild' has no attribute {name!r}")
        return getattr(import_module(f"selbuild.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
