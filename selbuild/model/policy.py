"""What a team allows its runtime to hold."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from selbuild.model.frozen import Frozen


class Denied(Frozen):
    """What no model may bring into the build."""

    operators: tuple[str, ...] = Field(
        default=(),
        description="Operator names, or globs such as 'quantized::*'. "
        "A name with no overload stands for all its overloads.",
    )
    dtypes: tuple[str, ...] = Field(
        default=(), description="Dtypes, such as Double. Those that kernels promote to count too."
    )


class Budgets(Frozen):
    """Upper limits for all the models together."""

    operators: int | None = Field(
        default=None, ge=0, description="The most operators, with each overload counted."
    )
    kernel_variants: int | None = Field(
        default=None,
        ge=0,
        description="The most pairs of an operator, or a kernel tag, and a dtype.",
    )


class Policy(Frozen):
    """The rules that `selbuild check --policy` enforces."""

    version: Literal[1] = Field(default=1, description="The version of this format.")
    deny: Denied = Field(default_factory=Denied, description=Denied.__doc__)
    budgets: Budgets = Field(default_factory=Budgets, description=Budgets.__doc__)
