"""A binary as a build: what it registers, and whether that runs a model."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Literal

from selbuild.binary.packages import Binary
from selbuild.diagnostics import counted, listed
from selbuild.executorch.backends.xnnpack import BACKEND as XNNPACK
from selbuild.executorch.backends.xnnpack.coverage import gaps as xnnpack_gaps
from selbuild.executorch.backends.xnnpack.selection import droppable
from selbuild.executorch.binary.registrations import Registry
from selbuild.executorch.kernels.libraries import PORTABLE, library_of
from selbuild.executorch.kernels.prim_ops import is_prim
from selbuild.model.build import Build, Inventory, Kind
from selbuild.model.gaps import every_operator_gap, lacking_gap
from selbuild.model.judgement import REBUILD, Gap, Need, Problem, Unjudged
from selbuild.model.kernel_key import DEFAULT_KEY
from selbuild.model.operator import Operator, namespace_of
from selbuild.model.selection import Source
from selbuild.model.selector import Selector
from selbuild.runtime import Context

_LINK_WHOLE = "link the library that registers it whole: -Wl,--whole-archive, or -force_load"
_MAY_REGISTER = re.compile("executorch|kernels|_ops|backend")
# A call with no tensors. As a list of needs, a binary asks for its operators and for no dtype.
_NO_TENSORS = "v1"


class ExecuTorchBinary(Build):
    is_binary: ClassVar[bool] = True

    target: Literal["executorch"]
    name: str
    # The keys that each operator is registered with.
    keys: dict[str, frozenset[str]]
    backends: frozenset[str]
    # Names that it holds, where it could not be read whether it registers them.
    undecided: frozenset[str]
    xnnpack_dropped: frozenset[str]
    holds_runtime: bool
    is_linked: bool
    # Libraries that it loads, that may register more, and that were not given.
    absent_libraries: tuple[str, ...]
    # The selections that were given with it, and that it may have been built from.
    made_from: tuple[Build, ...] = ()

    @staticmethod
    def read(binary: Binary) -> ExecuTorchBinary:
        registries = [Registry(image) for image in binary.images]
        keys: dict[str, frozenset[str]] = {}
        for kernel in (kernel for registry in registries for kernel in registry.kernels):
            keys[kernel.name] = keys.get(kernel.name, frozenset()) | {kernel.key or DEFAULT_KEY}
        backends = frozenset(backend.name for r in registries for backend in r.backends)
        holders = {registry.holds_runtime for registry in registries}
        stubs = frozenset(name for registry in registries for name in registry.stubs())
        given = {image.name.partition(".")[0] for image in binary.images}
        needed = {name for image in binary.images for name in image.needed}
        return ExecuTorchBinary(
            target="executorch",
            name=binary.name,
            selector=Selector(
                operators={
                    name: Operator(
                        name=name, is_used_for_training=False, include_all_overloads=False
                    )
                    for name in sorted(keys)
                },
                et_kernel_metadata={name: [_NO_TENSORS] for name in sorted(keys)},
                delegates=backends,
            ),
            keys=keys,
            backends=backends,
            undecided=frozenset(name for r in registries for name in r.undecided),
            xnnpack_dropped=stubs and stubs & droppable(),
            holds_runtime=any(map(is_prim, keys)) or True in holders or False not in holders,
            is_linked=all(image.role != "object" for image in binary.images),
            absent_libraries=tuple(
                sorted(
                    n
                    for n in needed
                    if _MAY_REGISTER.search(n) and n.partition(".")[0] not in given
                )
            ),
        )

    def render(self) -> dict[str, str]:
        return {}

    def advice(self, directory: Path) -> list[str]:
        return []

    def needs(self, source: Source, context: Context) -> Iterator[Need]:
        return iter(())

    def has_operator(self, name: str, *, root: bool = True) -> bool:
        return name in self.keys

    @property
    def links(self) -> Mapping[Kind, frozenset[str]]:
        libraries = frozenset(filter(None, map(library_of, self.keys)))
        return {"library": libraries, "backend": self.backends}

    def inventory(self) -> Inventory:
        things: Inventory = {("operator", name): () for name in self.keys}
        things |= {("backend", name): () for name in self.backends}
        if self.xnnpack_dropped:
            things["backend", XNNPACK] = (counted(len(self.xnnpack_dropped), "stub"),)
        return things

    def beside(self, selections: Sequence[Build]) -> Build:
        fitting = [build for build in selections if self._may_come_from(build)]
        return self.model_copy(
            update={"made_from": tuple(fitting or selections[: len(selections) == 1])}
        )

    def _may_come_from(self, build: Build) -> bool:
        """An app registers operators of its own as well, but only selected ones of ATen."""
        stock = (name for name in self.keys if namespace_of(name) == "aten" and not is_prim(name))
        return all(map(build.has_operator, stock))

    def judge(self, sources: Iterable[Source], context: Context) -> Iterator[Gap | Unjudged]:
        if not any(map(self._may_come_from, self.made_from)):
            yield Unjudged("dtypes, which a binary does not show, in", self.name)
        if not self.is_linked:
            yield Unjudged("what the app's link keeps of the static libraries in", self.name)
        for source in sources:
            if source.selector.include_all_operators:
                yield every_operator_gap(source)
            for entry, names in context.operators(source):
                if not context.catalog.is_instruction(entry.name):
                    yield from self._operator(source, entry, names, context)
            for name in sorted(source.selector.delegates - self.backends):
                yield self._backend(source, name, context)
            if self.xnnpack_dropped and XNNPACK in source.selector.delegates:
                for answer in xnnpack_gaps(source, self.xnnpack_dropped, context.checkout):
                    # With these parts, a diff sees that one binary drops more than another.
                    if isinstance(answer, Gap) and not answer.parts:
                        answer = replace(answer, parts=self.xnnpack_dropped)
                    yield answer

    def _operator(
        self, source: Source, entry: Operator, names: tuple[str, ...], context: Context
    ) -> Iterator[Gap | Unjudged]:
        lacking = [name for name in names if name not in self.keys]
        if not lacking:
            yield from self._specialised(source, entry.name)
        elif self.undecided.issuperset(lacking):
            yield Unjudged("whether the binary registers", entry.name)
        elif not self.holds_runtime and all(map(is_prim, lacking)):
            yield Unjudged("prim operators, since the runtime's own library is not in", self.name)
        elif self.absent_libraries and context.links.issuperset(map(library_of, lacking)):
            yield Unjudged("what the libraries that were not given hold of", entry.name)
        elif self.made_from and all(b.has_operator(n) for b in self.made_from for n in lacking):
            message = f"{entry.name} is selected, but lost at the link"
            fix = self._fix(
                f"{_LINK_WHOLE}; or build again, if the binary is older than the selection"
            )
            yield Gap(Problem("error", "lost-at-link", entry.name, message, fix), source)
        else:
            gap = lacking_gap("operator-missing", source, entry, names, lacking)
            if self.made_from and not any(
                b.has_operator(n) for b in self.made_from for n in lacking
            ):
                message = f"{entry.name} is not selected, so the binary lacks it"
                yield replace(gap, problem=replace(gap.problem, message=message))
            else:
                yield replace(gap, problem=replace(gap.problem, fix=self._remedy(lacking[0])))

    def _remedy(self, operator: str) -> str:
        library = library_of(operator)
        if library and library not in self.links["library"]:
            which = "no kernel" if library == PORTABLE else f"no kernel of the {library} library"
            return self._fix(f"the binary registers {which}; {_LINK_WHOLE}")
        return self._fix(f"{REBUILD}; if it is selected already, {_LINK_WHOLE}")

    def _fix(self, fix: str) -> str:
        if not self.absent_libraries:
            return fix
        return (
            f"if it is in {listed(self.absent_libraries)}, pass a folder that holds both; or {fix}"
        )

    def _specialised(self, source: Source, name: str) -> Iterator[Gap | Unjudged]:
        keys = self.keys.get(name, {DEFAULT_KEY})
        if DEFAULT_KEY in keys:
            return
        for key in source.selector.et_kernel_metadata.get(name) or [DEFAULT_KEY]:
            if key == DEFAULT_KEY:
                yield Unjudged("whether a specialised kernel fits", name)
            elif key not in keys:
                message = f"{name} has only specialised kernels, and none for {key}"
                yield Gap(Problem("error", "kernel-missing", name, message, REBUILD), source)

    def _backend(self, source: Source, name: str, context: Context) -> Gap | Unjudged:
        if name in self.undecided or (name in context.links and self.absent_libraries):
            return Unjudged("whether the binary registers", name)
        is_lost = any(name in build.links.get("backend", ()) for build in self.made_from)
        code = "lost-at-link" if is_lost else "backend-missing"
        state = (
            "selected, but lost at the link"
            if is_lost
            else "a backend that the binary does not register"
        )
        return Gap(
            Problem("error", code, name, f"{name} is {state}", self._fix(_LINK_WHOLE)), source
        )
