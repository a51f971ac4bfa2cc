"""The files that a team writes for selbuild: policies, and the project file."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool

from selbuild.diagnostics import quoted
from selbuild.model.build import Target
from selbuild.model.frozen import Frozen, Listed, Mapped, invalid
from selbuild.model.operator import DtypeName, Name, operator_name, to_operator_name

_WILDCARD = re.compile(r"[*?]")
_GLOB = re.compile(r"[\w:.*?]{1,200}", re.ASCII)

Names = Listed[tuple[Name, ...]]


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


class Project(Frozen):
    """selbuild.yaml. Each key is an option, with underscores; paths count from this file."""

    version: Version = Field(default=1, description="The version of this format.")
    inputs: Names = Field(default=(), description="Models, selectors, folders, globs and @lists.")
    exclude: Names = Field(default=(), description="Paths and globs to leave out of the folders.")
    keep: Names = Field(default=(), description="Operators and backends, for later models.")
    output: Name | None = Field(default=None, description="The folder that emit writes.")
    target: Target | None = Field(default=None, description="The runtime.")
    against: Names = Field(
        default=(), description="The builds that must run the models. The default is `output`."
    )
    policy: Names = Field(default=(), description="Policies for check and size.")
    kernels: Names = Field(default=(), description="Kernel libraries, by name or by file.")
    links: Names = Field(default=(), description="Backends and libraries that the app links.")
    runtime_src: Name | None = Field(default=None, description="Your ExecuTorch checkout.")
    release: Name | None = Field(default=None, description="The ExecuTorch release, such as 1.5.")
    aten: Name | None = Field(default=None, description="ATen's native_functions.yaml, or none.")
    derivatives: Name | None = Field(default=None, description="A derivatives.yaml, or installed.")
    extra_kernels: Count | None = Field(
        default=None, description="How many kernels the app registers outside its libraries."
    )
    depfile: Name | None = Field(default=None, description="Where emit lists all that it read.")
    strict: StrictBool = Field(default=False, description="Exit with 1 on a warning.")
