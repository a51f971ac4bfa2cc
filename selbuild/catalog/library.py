"""What a file of operators declares: a kernel library's YAML, or Python source."""

from dataclasses import dataclass

from selbuild.catalog.schema import Schema
from selbuild.diagnostics import Location
from selbuild.model.kernel_key import DEFAULT_KEY, KernelKey


@dataclass(frozen=True)
class Kernel:
    """One registration of an operator."""

    operator: str
    # What a specialised kernel takes; None for a kernel that takes anything.
    key: KernelKey | None
    # The operator's entry in its library.
    location: Location
    # The C++ function, where the library names one.
    function: str | None = None

    @property
    def library(self) -> str:
        return self.location.path

    @property
    def registered_key(self) -> str:
        """The key as ExecuTorch's generator spells it, which the runtime compares as text."""
        if self.key is None:
            return DEFAULT_KEY
        # The generator prints a dim order as a Python tuple, so one dimension gets a comma.
        return "v1/" + "|".join(
            f"{t.dtype.value};{','.join(map(str, t.dim_order))}{',' * (len(t.dim_order) == 1)}"
            for t in self.key.tensors
        )


@dataclass(frozen=True)
class Library:
    path: str
    kernels: tuple[Kernel, ...]
    # Of the operators that it declares itself, as `func:` entries do.
    schemas: tuple[Schema, ...]
