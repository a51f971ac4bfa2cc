"""Has each backend that selbuild selects inside take its part in a CMake build."""

from collections.abc import Collection
from importlib import import_module
from typing import Protocol, cast

from selbuild.executorch.backends import BACKENDS, selectable
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.cmake.contents import Contents
from selbuild.executorch.cmake.edits import Edits
from selbuild.executorch.cmsis_nn import cmake as cmsis_nn
from selbuild.runtime import Context


class BackendInCMake(Protocol):
    """The module `cmake` in a backend's folder. It is asked only where its target is compiled."""

    def obstacle(self, contents: Contents) -> str | None:
        """Why nothing can be dropped from it in this build."""

    def cut(
        self, edits: Edits, contents: Contents, dropped: frozenset[str], context: Context
    ) -> None:
        """Makes its libraries do without `dropped`, whoever links them."""


def obstacles(contents: Contents, names: Collection[str]) -> dict[str, str]:
    """Those of the backends `names` that stay whole, each with the reason."""
    found = {}
    for name in (backend.name for backend in selectable(names)):
        if not contents.description.compiled([BACKENDS[name].target]):
            found[name] = "this build does not compile it"
        elif reason := _module(name).obstacle(contents):
            found[name] = reason
    return found


def cut(edits: Edits, contents: Contents, build: ExecuTorchBuild, context: Context) -> None:
    for name, dropped in build.dropped.items():
        if name == cmsis_nn.NAME:
            cmsis_nn.cut(edits, contents, dropped)
        else:
            _module(name).cut(edits, contents, dropped, context)


def _module(name: str) -> BackendInCMake:
    module = import_module(f"selbuild.executorch.backends.{BACKENDS[name].folder}.cmake")
    return cast("BackendInCMake", module)
