"""What a team allows its runtime to hold."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from selbuild.diagnostics import quoted
from selbuild.model.frozen import Frozen, Listed, Mapped, invalid
from selbuild.model.names import DtypeName, Name, operator_name, to_operator_name

_WILDCARD = re.compile(r"[*?]")
_GLOB = re.compile(r"[\w:.*?]{1,200}", re.ASCII)


def _to_pattern(spelling: str) -> str:
    if not _WILDCARD.search(spelling):
        return to_operator_name(spelling)
    if _GLOB.fullmatch(spelling):
        if "::" in spelling or spelling.startswith("*"):
            return spelling
        # Stand-ins for the wildcards let `torch.ops.aten.fft_*` be read as any other name is.
        if name := operator_name(spelling.replace("*", "_ANY_").replace("?", "_ONE_")):
            return name.replace("_ANY_", "*").replace("_ONE_", "?")
    hint = "write a name with its namespace and * or ?, such as 'aten::fft_*'"
    raise invalid("bad-name", f"{quoted(spelling)} can match no operator", hint)


def _unquoted(value: Any) -> Any:
    return int(value) if isinstance(value, str) and re.fullmatch("[0-9]{1,18}", value) else value


Version = Annotated[Literal[1], BeforeValidator(_unquoted)]
Count = Annotated[int, Field(strict=True, ge=0), BeforeValidator(_unquoted)]


class Denied(Frozen):
    """What no model may bring into the build."""

    # Each glob is tried on each operator, hence the limit.
    operators: Listed[tuple[Annotated[Name, AfterValidator(_to_pattern)], ...]] = Field(
        default=(),
        max_length=2000,
        description="Operator names, or globs such as 'quantized::*'. "
        "A name with no overload stands for all its overloads.",
    )
    dtypes: Listed[tuple[DtypeName, ...]] = Field(
        default=(), description="Dtypes, such as Double. Those that kernels promote to count too."
    )
    symbols: Listed[tuple[Name, ...]] = Field(
        default=(),
        max_length=200,
        description="Functions and variables that no binary may define or import, or globs.",
    )


class Budgets(Frozen):
    """Upper limits."""

    operators: Count | None = Field(
        default=None, description="The most operators, with each overload counted."
    )
    kernel_variants: Count | None = Field(
        default=None, description="The most pairs of an operator, or a kernel tag, and a dtype."
    )
    bytes: Count | None = Field(default=None, description="The most bytes of flash in a binary.")
    ram: Count | None = Field(default=None, description="The most bytes of RAM that it reserves.")
    bytes_per_model: Count | None = Field(
        default=None, description="The most bytes that a binary would lose without any one model."
    )
    model_bytes: Mapped[dict[str, Count]] = Field(
        default_factory=dict, description="By a model's name, in place of bytes_per_model."
    )


class Policy(Frozen):
    """The rules that `selbuild check --policy` enforces."""

    version: Version = Field(default=1, description="The version of this format.")
    deny: Mapped[Denied] = Field(default_factory=Denied, description=Denied.__doc__)
    budgets: Mapped[Budgets] = Field(default_factory=Budgets, description=Budgets.__doc__)

    @property
    def needs_a_binary(self) -> bool:
        """Whether it has a rule that only a binary can break."""
        budgets = self.budgets
        limits = {budgets.bytes, budgets.ram, budgets.bytes_per_model} - {None}
        return bool(limits or budgets.model_bytes or self.deny.symbols)

    @property
    def looks_at_binaries(self) -> bool:
        return self.needs_a_binary or "Double" in self.deny.dtypes
