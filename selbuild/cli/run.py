"""One run of a command: the options that commands share, and what they all do with them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from selbuild.cli.output import Output
from selbuild.cli.project import PROJECT_FILE
from selbuild.diagnostics import Diagnostic, counted, failure

if TYPE_CHECKING:
    from selbuild.api.context import Options
    from selbuild.inputs.folders import Exclusions
    from selbuild.model.finding import Finding
    from selbuild.model.selection import Selection
    from selbuild.report.document import Document

_SHARED = ("target", "aten", "kernels", "runtime_src", "release", "links")
# The parameters that name files which may lie in a folder of inputs or builds, and are neither.
_NO_MODELS = (
    *("kernels", "policy", "aten", "derivatives", "file", "depfile"),
    *("log", "binary", "map_path", "baseline"),
)
_MOST_ROWS = {"text": 25, "markdown": 60}


class Run(Output):
    def __init__(self) -> None:
        self.params: dict[str, Any] = {}
        # The project file that was read, if any, and then the folders that its globs search.
        self.project: list[Path] = []
        self._from_reading: tuple[Diagnostic, ...] = ()

    @property
    def shared(self) -> Options:
        return cast("Options", {name: self.params[name] for name in _SHARED})

    @property
    def most_rows(self) -> int | None:
        return None if self.params["everything"] else _MOST_ROWS.get(self.params["format"])

    def paths(self, parameters: Iterable[str]) -> list[Path]:
        values = (self.params.get(name) or () for name in parameters)
        return [Path(p) for v in values for p in (v if isinstance(v, tuple) else [v])]

    @cached_property
    def exclusions(self) -> Exclusions:
        from selbuild.inputs.folders import Exclusions

        named = filter(os.path.isfile, self.paths(_NO_MODELS))
        return Exclusions([*self.params.get("exclude", ()), *named])

    def select(self, *, may_be_empty: bool = False, derive: bool = True) -> Selection:
        """Reads the inputs. `warn` or `conclude` reports what there is to say of them."""
        from selbuild.inputs.selection import read_selection
        from selbuild.model.selection import Selection
        from selbuild.model.selector import Selector

        if not self.params["inputs"]:
            if may_be_empty:
                return Selection(Selector())
            project = self.project[0] if self.project else PROJECT_FILE
            hint = f"name your models, or list them under 'inputs' in {project}"
            raise failure("usage", "no INPUT was given", help=hint)
        selection = read_selection(
            self.params["inputs"],
            derivatives=self.params.get("derivatives") if derive else None,
            exclude=self.exclusions,
            keep=self.params.get("keep", ()),
            progress=self.progress,
        )
        self._from_reading = selection.diagnostics
        return selection

    def warn(self, diagnostics: Iterable[Diagnostic] = (), *, notes: bool = True) -> None:
        """Call it once, before writing any file: under `--strict` a warning ends the run."""
        warnings = sum(found.severity == "warning" for found in self._tell(diagnostics, notes))
        if warnings and self.strict:
            self.status(f"selbuild: stopped by --strict after {counted(warnings, 'warning')}")
            self.exit_with_findings()

    def write(self, result: Document | str) -> None:
        format, file = self.params["format"], self.params["file"]
        if isinstance(result, str):
            self.result(result, file)
            return
        renderer = import_module(f"selbuild.report.render.{'rest' if format == 'rst' else format}")
        if format == "text":
            self.show(renderer.render(result), file, f"selbuild {result.command}")
        else:
            self.result(renderer.render(result), file)

    def conclude(
        self, result: Document | str, diagnostics: Iterable[Diagnostic], findings: Iterable[Finding]
    ) -> None:
        """In place of `warn` and `write`. `--strict` waits, so that it hides no finding."""
        severities = {found.severity for found in self._tell(diagnostics)}
        severities.update(finding.severity for finding in findings)
        self.write(result)
        if "error" in severities:
            self.exit_with_findings()
        if self.strict and "warning" in severities:
            self.status("selbuild: --strict fails on the warnings above")
            self.exit_with_findings()

    def _tell(self, diagnostics: Iterable[Diagnostic], notes: bool = True) -> list[Diagnostic]:
        every = dict.fromkeys([*self._from_reading, *self.exclusions.typos(), *diagnostics])
        self.report(told := [found for found in every if notes or found.severity != "note"])
        return told
