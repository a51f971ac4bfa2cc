"""ExecuTorch, as the rest of selbuild sees it. What `emit` does not use is imported late."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from types import MappingProxyType
from typing import Any

from selbuild.catalog.operators import Catalog
from selbuild.catalog.overloads import Naming
from selbuild.diagnostics import failure, quoted
from selbuild.executorch.backends import selectable
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.delegates import nodes_named, openings
from selbuild.executorch.held import GivenLibraries, Published, PublishedRelease, Selected
from selbuild.executorch.judge import judge
from selbuild.executorch.kernels.libraries import OutVariants, kernels_of
from selbuild.executorch.needs import dtype_needs, kept_dtypes
from selbuild.executorch.plan import plan
from selbuild.executorch.program import read_pte
from selbuild.executorch.refusals import oldest_releases, refused
from selbuild.executorch.release.facts import settled_release
from selbuild.executorch.release.stock import BACKENDS, LIBRARIES, PRIM_OPERATORS
from selbuild.executorch.render import HEADERS, advice, render
from selbuild.formats.text import Buffer
from selbuild.model.build import Held, Target
from selbuild.model.finding import Answer
from selbuild.model.operator import namespace_of
from selbuild.model.selection import Shape, Source, Unrestricted
from selbuild.model.selector import Selector
from selbuild.runtime import Context, Evidence, Logs, Runtime


class _ExecuTorch(Runtime[ExecuTorchBuild]):
    name: Target = "executorch"
    title = "ExecuTorch"
    model_shape: Shape = "pte"
    headers: tuple[str, ...] = HEADERS
    build_type = ExecuTorchBuild
    naming: Naming = OutVariants()
    has_operator_flags = False
    keeps_dtypes_by_operator = True
    stock_links = MappingProxyType({"library": LIBRARIES, "backend": BACKENDS})
    read_model = staticmethod(read_pte)
    published = staticmethod(PublishedRelease)
    refused = staticmethod(refused)
    oldest_releases = staticmethod(oldest_releases)
    plan = staticmethod(plan)
    render = staticmethod(render)
    advice = staticmethod(advice)
    needs = staticmethod(dtype_needs)
    kept_dtypes = staticmethod(kept_dtypes)

    def evidence(self, sources: Sequence[Source], catalog: Catalog) -> Evidence:
        if any(source.is_for_executorch for source in sources):
            return Evidence.CERTAIN
        names = {name for source in sources for name in source.selector.operators}
        # TorchScript models seldom call an out variant, and ExecuTorch programs call little else.
        telling = sum(name in PRIM_OPERATORS or "out" in name.partition(".")[2] for name in names)
        return Evidence.HINT if 2 * telling > len(names) or catalog.libraries else Evidence.NONE

    def settled(self, context: Context, sources: Sequence[Source]) -> Context:
        _refuse_misspelled(context.links, sources)
        return replace(context, release=settled_release(context.release, context.checkout))

    def read_headers(self, selector: Selector, headers: Mapping[str, Path]) -> ExecuTorchBuild:
        from selbuild.executorch.stored import read_headers

        return read_headers(selector, headers)

    def read_binaries(self, value: str, files: Sequence[Path]) -> list[tuple[str, Held]]:
        from selbuild.executorch.binary.contents import binary_builds

        return binary_builds(value, files)

    def embedded_models(self, data: Buffer, path: str) -> list[tuple[str, Selector]]:
        from selbuild.executorch.binary.contents import embedded_models

        return embedded_models(data, path)

    def judge(
        self, held: Held, sources: Iterable[Source], context: Context, beside: Sequence[Any] = ()
    ) -> Iterator[Answer]:
        if isinstance(held, ExecuTorchBuild):
            return judge(Selected(held, context), sources, context)
        if isinstance(held, PublishedRelease):
            return judge(Published(held, context), sources, context)
        from selbuild.executorch.binary.contents import Linked

        return judge(Linked(held, beside, context), sources, context)

    def judge_libraries(self, sources: Sequence[Source], context: Context) -> Iterator[Answer]:
        return judge(GivenLibraries(sources, context), sources, context)

    def nodes_named(self, name: str, source: Source, context: Context) -> Iterator[tuple[str, str]]:
        for backend in selectable(source.selector.delegates):
            nodes = nodes_named(backend, name, source.selector.nodes(backend.name), context)
            yield from ((backend.name, node) for node in nodes)

    def whole_backends(
        self, build: ExecuTorchBuild, source: Source, context: Context
    ) -> Iterator[Unrestricted]:
        for backend in selectable(build.selector.delegates):
            yield from openings(backend, source, context)

    def libraries(self, operators: Iterable[str], context: Context) -> set[str]:
        return kernels_of(context).libraries(operators)

    @property
    def logs(self) -> Logs:
        from selbuild.executorch.logs import causes

        return causes


def _refuse_misspelled(links: frozenset[str], sources: Sequence[Source]) -> None:
    """Any name may be a vendor's, so only one that no input has, and is near, is refused."""
    stock = {name.lower(): name for name in (*LIBRARIES, *BACKENDS)}
    stock |= {name.lower().removesuffix("backend"): name for name in BACKENDS}
    for name in sorted(links.difference(stock.values())):
        selectors = (source.selector for source in sources)
        if any(name in (*s.delegates, *map(namespace_of, s.operators)) for s in selectors):
            continue
        # All backends end alike, which must not make two names look near.
        cutoff = 0.9 if "backend" in name.lower() else 0.8
        for near in get_close_matches(name.lower(), stock, 1, cutoff):
            message = f"ExecuTorch has no backend or kernel library {quoted(name)}"
            hint = f"did you mean '{stock[near]}'?"
            raise failure("unknown-link", message, help=hint)


RUNTIME: Runtime = _ExecuTorch()
