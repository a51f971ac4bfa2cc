"""The selector that, added to a build's inputs, gives it what a log showed it to lack."""

from __future__ import annotations

from collections import defaultdict

from selbuild.model.build import Build
from selbuild.model.dtype import DType, dtype_names
from selbuild.model.kernel_key import DEFAULT_KEY
from selbuild.model.operator import Operator
from selbuild.model.selector import Selector
from selbuild.runtimes.executorch.build import ExecuTorchBuild
from selbuild.write.selector_file import dumps


class Remedy:
    """A run stops at its first failure, so this also adds what would fail right after it."""

    def __init__(self, build: Build) -> None:
        self._build = build
        self._operators: dict[str, Operator] = {}
        self._dtypes: defaultdict[str, set[DType]] = defaultdict(set)
        self._unrestricted: set[str] = set()
        self.custom_classes: set[str] = set()
        self.build_features: set[str] = set()

    def add_operator(self, name: str, *, root: bool, all_overloads: bool) -> None:
        known = self._operators.get(name)
        self._operators[name] = Operator(
            name=name,
            is_root_operator=root or bool(known and known.is_root_operator),
            is_used_for_training=False,
            include_all_overloads=all_overloads or bool(known and known.include_all_overloads),
        )

    def add_dtype(self, label: str, dtype: DType) -> None:
        self._dtypes[label].add(dtype)
        if isinstance(self._build, ExecuTorchBuild):
            # Float may be what Half was promoted to, and Half would be refused next.
            self._unrestricted.update(
                n for n, need in self._build.kernels.items() if label in need.labels
            )

    def lines(self) -> str:
        """The selector's text, without the sections that say nothing."""
        is_executorch = self._build.target == "executorch"
        names = sorted(self._operators)
        unrestricted = sorted({*names, *self._unrestricted}) if is_executorch else []
        selector = Selector(
            operators={name: self._operators[name] for name in names},
            # A log does not say in which dtypes a missing operator would have run.
            et_kernel_metadata={name: [DEFAULT_KEY] for name in unrestricted},
            include_all_non_op_selectives=bool(names)
            and not (is_executorch or self._build.dtypes.keeps_everything),
            kernel_metadata={
                label: list(dtype_names(dtypes)) for label, dtypes in sorted(self._dtypes.items())
            },
            custom_classes=frozenset(self.custom_classes),
            build_features=frozenset(self.build_features),
        )
        silent = set(dumps(Selector()).splitlines())
        return "".join(f"{line}\n" for line in dumps(selector).splitlines() if line not in silent)
