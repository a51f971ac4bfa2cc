"""A BUILD argument: an emitted directory, or inputs that stand for what `emit` makes of them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from selbuild.analyse.needs import evident_target
from selbuild.diagnostics import Diagnostic, SelbuildError
from selbuild.emit import generate
from selbuild.inputs.emitted import emitted_directory, parse_build, read_headers
from selbuild.inputs.selection import as_selection, load, read_selection
from selbuild.model.build import SELECTOR_PATH, Build, Target
from selbuild.model.selection import Selection, Source
from selbuild.model.selector import Selector
from selbuild.read.text import StrPath, display_path

BuildLike = StrPath | Selection | Selector


@dataclass(frozen=True)
class BuildInput:
    """What was read for a BUILD, before the runtime is settled."""

    name: str
    # The models that it was made for.
    selection: Selection
    # Present for an emitted directory.
    emitted: Build | None = None

    @property
    def target(self) -> Target | None:
        return self.emitted.target if self.emitted else evident_target(self.selection.sources)

    def build(
        self, target: Target, aten: StrPath | None, kernels: Sequence[StrPath]
    ) -> tuple[Build, list[Diagnostic]]:
        """The build, and the warnings that emitting it would give."""
        if self.emitted:
            return self.emitted, []
        # Reading back what emit writes leaves no second opinion that could drift from it.
        generated = generate(self.selection, target, aten=aten, kernels=kernels)
        selector = Selector.from_yaml_str(generated.files[SELECTOR_PATH])
        found = (*self.selection.diagnostics, *generated.diagnostics)
        warnings = [diagnostic for diagnostic in found if diagnostic.severity == "warning"]
        return parse_build(self.name, target, selector, generated.files), warnings


def read_build(value: BuildLike, target: Target | None = None) -> BuildInput:
    """Raises SelbuildError, also if `value` was emitted for another runtime than `target`."""
    if target not in (None, "pytorch", "executorch"):
        raise ValueError(f"unknown target {target!r}")
    if isinstance(value, Selection | Selector):
        return BuildInput("the selector", as_selection(value))
    directory = emitted_directory(value)
    if directory is None:
        return BuildInput(display_path(value), read_selection(value))
    target, headers = read_headers(directory, target)
    path = directory / SELECTOR_PATH
    # As it stands: the generators read this file, not its merge.
    selector = load(path)
    source = Source(directory.name or SELECTOR_PATH, os.fspath(path), "selector", selector)
    emitted = parse_build(os.fspath(directory), target, selector, headers)
    return BuildInput(os.fspath(value), Selection(selector, (source,)), emitted)


@contextmanager
def all_problems() -> Iterator[Callable[[], AbstractContextManager[None]]]:
    """Runs each `with step():` block though an earlier one failed, then raises all they raised."""
    diagnostics: list[Diagnostic] = []

    @contextmanager
    def step() -> Iterator[None]:
        try:
            yield
        except SelbuildError as problem:
            diagnostics.extend(problem.diagnostics)

    yield step
    if diagnostics:
        raise SelbuildError(*dict.fromkeys(diagnostics))
