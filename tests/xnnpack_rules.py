"""XNNPACK's rules, asked about bare nodes."""

from selbuild import Selector
from selbuild.api.context import make_context
from selbuild.executorch.backends.xnnpack import backend
from selbuild.executorch.delegates import unreached
from selbuild.model.selection import as_source

BACKEND = backend.BACKEND.name
_CONTEXT = make_context((), target="executorch", release="1.5")


def dropped_functions(nodes):
    selector = Selector(delegate_nodes={BACKEND: dict.fromkeys(nodes, ())})
    return unreached(backend.BACKEND, as_source(selector), _CONTEXT)
