"""ExecuTorch, as the rest of selbuild sees it. Each part is imported when it is first needed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from selbuild.catalog.operators import Catalog
from selbuild.catalog.overloads import Naming
from selbuild.executorch.build import HEADERS, ExecuTorchBuild
from selbuild.executorch.kernels.libraries import STOCK_LIBRARIES, kernels_of
from selbuild.executorch.kernels.naming import OutVariants
from selbuild.executorch.kernels.prim_ops import PRIM_OPERATORS
from selbuild.executorch.plan import plan
from selbuild.model.build import Build, Kind, Target
from selbuild.model.judgement import Gap, Unjudged
from selbuild.model.selection import Source
from selbuild.model.selector import Selector
from selbuild.runtime import Context, Evidence, Plan, Runtime

if TYPE_CHECKING:
    from selbuild.formats.log import Log
    from selbuild.model.failure import Case, Explanation, Failure

_BACKENDS = ("CoreML", "EthosU", "MPS", "Qnn", "Vulkan", "Xnnpack")
_STOCK_LINKS: Mapping[Kind, frozenset[str]] = {
    "library": frozenset(STOCK_LIBRARIES),
    "backend": frozenset(f"{name}Backend" for name in _BACKENDS),
}


class _ExecuTorch:
    name: Target = "executorch"
    title = "ExecuTorch"
    model_shape = "pte"
    headers: tuple[str, ...] = HEADERS
    build_type: type[Build] = ExecuTorchBuild
    naming: Naming = OutVariants()
    has_operator_flags = False
    keeps_dtypes_by_operator = True
    stock_links = _STOCK_LINKS

    def evidence(self, sources: Sequence[Source], catalog: Catalog) -> Evidence:
        if any(source.is_for_executorch for source in sources):
            return Evidence.CERTAIN
        names = {name for source in sources for name in source.selector.operators}
        # TorchScript models seldom call an out variant, and ExecuTorch programs call little else.
        telling = sum(name in PRIM_OPERATORS or "out" in name.partition(".")[2] for name in names)
        return Evidence.HINT if 2 * telling > len(names) or catalog.libraries else Evidence.NONE

    def plan(self, selector: Selector, context: Context) -> Plan:
        return plan(selector, context)

    def read_headers(self, selector: Selector, headers: Mapping[str, Path]) -> Build:
        from selbuild.executorch.stored import read_headers

        return read_headers(selector, headers)

    def judge_libraries(
        self, sources: Iterable[Source], context: Context
    ) -> Iterator[Gap | Unjudged]:
        from selbuild.executorch.library_check import judge_libraries

        return judge_libraries(sources, context)

    def libraries(self, operators: Iterable[str], context: Context) -> set[str]:
        return kernels_of(context).libraries(operators)

    def failures(self, log: Log) -> Iterator[Failure]:
        from selbuild.executorch.logs.messages import failures

        return failures(log)

    def explain(self, failure: Failure, case: Case, context: Context) -> Iterator[Explanation]:
        from selbuild.executorch.logs.causes import explain

        return explain(failure, case, context)


RUNTIME: Runtime = _ExecuTorch()
