"""The smallest runtime that still runs every one of your models.

The names here and `selbuild.promotion` are the public API; see docs/library.md.
"""

TYPE_CHECKING = False

if TYPE_CHECKING:
    from selbuild.api.builds import check as check
    from selbuild.api.builds import diagnose as diagnose
    from selbuild.api.builds import diff as diff
    from selbuild.api.emit import generate as generate
    from selbuild.api.selections import summarize as summarize
    from selbuild.api.selections import supported_operators as supported_operators
    from selbuild.api.selections import training_report as training_report
    from selbuild.api.selections import why as why
    from selbuild.catalog.custom_operators import infer_schemas as infer_schemas
    from selbuild.diagnostics import Diagnostic as Diagnostic
    from selbuild.diagnostics import SelbuildError as SelbuildError
    from selbuild.formats.selector_file import dumps as dumps
    from selbuild.inputs.selection import load as load
    from selbuild.inputs.selection import read_selection as read_selection
    from selbuild.model.dtype import DType as DType
    from selbuild.model.operator import Operator as Operator
    from selbuild.model.selection import Selection as Selection
    from selbuild.model.selector import Selector as Selector
    from selbuild.model.union import merge as merge
    from selbuild.pytorch.recording import record as record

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
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in _HOMES:
            raise AttributeError(f"module 'selbuild' has no attribute {name!r}")
        return getattr(import_module(f"selbuild.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
