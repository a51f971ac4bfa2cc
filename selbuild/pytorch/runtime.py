"""PyTorch Mobile, as the rest of selbuild sees it."""

from collections.abc import Sequence
from pathlib import Path

from selbuild.catalog.operators import Catalog
from selbuild.catalog.overloads import Naming
from selbuild.formats.text import Buffer, StrPath
from selbuild.model.build import Target
from selbuild.model.selection import DependencyGraph, Shape, Source
from selbuild.model.selector import Selector
from selbuild.pytorch.judge import dtype_needs, judge
from selbuild.pytorch.plan import PyTorchBuild, plan
from selbuild.pytorch.render import MOBILE_OPS_PATH, advice, read_headers, render
from selbuild.runtime import Evidence, Logs, Runtime


class _PyTorch(Runtime[PyTorchBuild]):
    name: Target = "pytorch"
    title = "PyTorch"
    model_shape: Shape = "ptl"
    # PyTorch includes it as <ATen/selected_mobile_ops.h>.
    headers: tuple[str, ...] = (MOBILE_OPS_PATH,)
    build_type = PyTorchBuild
    naming = Naming()
    has_operator_flags = True
    keeps_dtypes_by_operator = False
    plan = staticmethod(plan)
    render = staticmethod(render)
    read_headers = staticmethod(read_headers)
    advice = staticmethod(advice)
    judge = staticmethod(judge)
    needs = staticmethod(dtype_needs)

    def evidence(self, sources: Sequence[Source], catalog: Catalog) -> Evidence:
        return max(map(_evidence, sources), default=Evidence.NONE)

    def read_model(self, data: Buffer, path: str) -> Selector:
        from selbuild.pytorch.program import read_lite_flatbuffer, read_lite_zip

        return (read_lite_flatbuffer if data[4:8] == b"PTMF" else read_lite_zip)(data, path)

    def extended(
        self, sources: list[Source], graph: DependencyGraph | None, derivatives: StrPath | None
    ) -> tuple[list[Source], Sequence[Path]]:
        from selbuild.pytorch.training import extended

        return extended(sources, graph, derivatives)

    @property
    def logs(self) -> Logs:
        from selbuild.pytorch import logs

        return logs


def _evidence(source: Source) -> Evidence:
    selector = source.selector
    if source.is_for_executorch:
        return Evidence.NONE
    is_traced = selector.operators and selector.kernel_metadata
    if source.shape == "ptl" or is_traced or selector.custom_classes or selector.build_features:
        return Evidence.CERTAIN
    # With no operators it may be written to widen ExecuTorch's labels.
    return Evidence.HINT if selector.kernel_metadata else Evidence.NONE


RUNTIME: Runtime = _PyTorch()
