"""What `native_functions.yaml` says about how autograd treats each operator."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from selbuild.catalog.aten import Aten
from selbuild.catalog.schema import Schema
from selbuild.model.operator import base_name

# PyTorch writes the autograd code of these by hand, and every build with autograd has it.
HAND_WRITTEN = frozenset(
    {
        *("_backward", "_fw_primal", "_make_dual", "_version", "copy_", "data", "detach"),
        *("detach_", "is_leaf", "options", "output_nr", "requires_grad_", "resize_"),
        *("resize_as_", "retain_grad", "set_data"),
    }
)
_COMPOSITE = "CompositeImplicitAutograd"


class AutogradOperators(Aten):
    def __init__(self, path: Path) -> None:
        super().__init__(path, in_full=True)
        self._schemas: dict[str, Schema] = {}
        self._families: defaultdict[str, list[str]] = defaultdict(list)
        for name in sorted(self.declarations):
            self._families[base_name(name)].append(name)
        # By signature, which a generated variant shares with the operator that it comes from.
        self._dispatch_keys: dict[str, set[str]] = {}
        self._inline = {entry["func"] for entry in self.entries if "manual_cpp_binding" in entry}
        for entry in self.entries:
            keys = set(entry.get("dispatch", "").replace(",", " ").split())
            if "structured_delegate" in entry or "ufunc_inner_loop" in entry:
                keys.add("CPU")
            self._dispatch_keys[entry["func"]] = (
                keys if keys or "dispatch" in entry else {_COMPOSITE}
            )

    def __contains__(self, name: str) -> bool:
        return name in self.declarations

    @property
    def base_names(self) -> Collection[str]:
        return self._families

    def overloads(self, base: str) -> list[str]:
        return self._families.get(base, [])

    def schema(self, name: str) -> Schema:
        if name not in self._schemas:
            self._schemas[name] = super().schema(name)
        return self._schemas[name]

    def called_as(self, base: str) -> list[str]:
        """The operators that C++ code may dispatch to when it calls a function of this name."""
        # Out variants have a C++ name of their own.
        names = (name for name in self.overloads(base) if not self.schema(name).outputs)
        return [name for name in names if not self._is_accessor(name)]

    def _is_accessor(self, name: str) -> bool:
        """Whether C++ reads the answer off the tensor, as for `dim`."""
        gives_tensor = any("Tensor" in result.type for result in self.schema(name).returns)
        return self.declarations[name].signature in self._inline and not gives_tensor

    def _keys(self, name: str) -> Collection[str]:
        return (
            self._dispatch_keys.get(self.declarations[name].signature, ()) if name in self else ()
        )

    def is_view(self, name: str) -> bool:
        return any(r != r.without_alias() and not r.is_mutated for r in self.schema(name).returns)

    def is_hand_written(self, name: str) -> bool:
        word = base_name(name).removeprefix("aten::")
        return word in HAND_WRITTEN and name in self and not self.schema(name).outputs

    def is_composite(self, name: str) -> bool:
        """Whether, on the CPU, autograd sees only the operators that this one calls."""
        keys = self._keys(name)
        return _COMPOSITE in keys and "CPU" not in keys

    def gets_wrapper(self, name: str) -> bool:
        """Whether `gen_autograd` registers code for `name` if that is selected for training."""
        keys = self._keys(name)
        only_composite = bool(keys) and all(key.startswith(_COMPOSITE) for key in keys)
        return name in self and not only_composite and not self.is_hand_written(name)
