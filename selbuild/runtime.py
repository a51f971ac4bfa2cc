"""What the rest of selbuild may ask of a runtime, and which runtime a run is for."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from importlib import import_module
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Protocol, get_args

from typing_extensions import TypeVar

from selbuild.catalog.operators import Catalog
from selbuild.catalog.overloads import Naming, expand_overloads
from selbuild.diagnostics import Diagnostic, failure
from selbuild.formats.text import Buffer, StrPath
from selbuild.model.build import Build, Held, Target
from selbuild.model.dtype import DType
from selbuild.model.finding import Answer, Finding
from selbuild.model.operator import Operator
from selbuild.model.selection import DependencyGraph, Need, Selection, Shape, Source, Unrestricted
from selbuild.model.selector import Selector

if TYPE_CHECKING:
    from selbuild.formats.log import Log
    from selbuild.model.failure import Case, Failure

TARGETS: tuple[Target, ...] = get_args(Target)
# The one runtime whose registrations are read.
OF_BINARIES: Target = "executorch"


class Evidence(IntEnum):
    """How strongly some inputs point to a runtime."""

    NONE = 0
    HINT = 1
    CERTAIN = 2


@dataclass(frozen=True)
class Plan:
    build: Build
    # What was kept beyond the selection, and why.
    diagnostics: tuple[Diagnostic, ...] = ()
    # The files that were read for it.
    read: tuple[Path, ...] = ()


class Logs(Protocol):
    """The module that knows a runtime's messages."""

    def failures(self, log: Log) -> Iterator[Failure]: ...

    def is_logging(self, log: Log) -> bool:
        """Whether `log` shows that it was built to say why it fails, where that is a choice."""

    def explain(self, failure: Failure, case: Case, context: Context) -> Iterable[Finding]:
        """The cause of one of its `failures`, or each that is possible."""


B = TypeVar("B", bound=Build, default=Any)


class Runtime(Protocol[B]):
    """All that differs between runtimes. `B` is its kind of build."""

    name: Target
    title: str
    # The shape of its models among the inputs.
    model_shape: Shape
    # The headers that its build reads, by their paths in an emitted directory.
    headers: tuple[str, ...]
    build_type: type[B]
    naming: Naming
    # Whether its build tells roots from callees, and training from inference.
    has_operator_flags: bool
    # Whether dtypes are kept by operator, and not by a kernel tag that many operators share.
    keeps_dtypes_by_operator: bool
    # The kernel libraries and backends that come with it.
    stock_links: Mapping[str, Collection[str]] = MappingProxyType({})

    def evidence(self, sources: Sequence[Source], catalog: Catalog) -> Evidence: ...

    def read_model(self, data: Buffer, path: str) -> Selector:
        """Raises SelbuildError if it is damaged, or no model."""

    def extended(
        self, sources: list[Source], graph: DependencyGraph | None, derivatives: StrPath | None
    ) -> tuple[list[Source], Sequence[Path]]:
        """Its own with what their operators and gradients call; and the files that were read."""
        return sources, ()

    def read_binaries(self, value: str, files: Sequence[Path]) -> list[tuple[str, Held]]:
        """The builds of `PATH` or `PATH#ABI`, with their names. `files` are those of a folder."""
        message = f"only binaries of {OF_BINARIES} can be read, and not those of {self.name}"
        raise failure("other-runtime", message, value, "pass the directory that emit wrote")

    def embedded_models(self, data: Buffer, path: str) -> list[tuple[str, Selector]]:
        """Those that are compiled into a binary, each with its variable's name."""
        return []

    def settled(self, context: Context, sources: Sequence[Source]) -> Context:
        """`context` with its release spelled one way. Raises SelbuildError for a wrong option."""
        return context

    def plan(self, selection: Selection, context: Context) -> Plan:
        """The smallest build for `selection`."""

    def render(self, build: B) -> dict[str, str]:
        """The text of each file that the runtime's build reads, by its path in the directory."""

    def advice(self, build: B, directory: Path) -> Iterable[str]:
        """Lines that tell the user how to make their build use the files in `directory`."""

    def read_headers(self, selector: Selector, headers: Mapping[str, Path]) -> B:
        """The build of a directory that has no lock, from those of `headers` that it has."""

    def judge(
        self, held: Held, sources: Iterable[Source], context: Context, beside: Sequence[B] = ()
    ) -> Iterator[Answer]:
        """All that `sources` need and `held` lacks, and what cannot be told.

        `beside` are the builds that were given with it. One may prove to be a binary's own.
        """

    def judge_libraries(
        self, sources: Sequence[Source], context: Context
    ) -> Iterator[Answer] | None:
        """As `judge`, for the given kernel libraries; None if they only give names."""
        return None

    def published(self, spelling: str) -> Held:
        """A release as its makers ship it. Raises SelbuildError if it is not known."""
        message = f"selbuild knows no published releases of {self.title}"
        raise failure("unknown-release", message, help="pass the build instead")

    def refused(self, sources: Sequence[Source], context: Context) -> Iterable[Finding]:
        """Why no build of the run's release can run a model, whatever is selected."""
        return ()

    def oldest_releases(self, source: Source, context: Context) -> Mapping[str, str]:
        """For each of its models that some known release runs, the first."""
        return {}

    def needs(self, build: B, source: Source, context: Context) -> Iterator[Need]:
        """The dtypes that `source` needs, by the rules of `build`."""

    def kept_dtypes(self, build: B, name: str, context: Context) -> tuple[DType, ...] | None:
        """Those that an operator can run in; None if the build drops none by operator."""
        return None

    def nodes_named(self, name: str, source: Source, context: Context) -> Iterable[tuple[str, str]]:
        """Each backend and node of `source` that `name`, such as an operator's, stands for."""
        return ()

    def whole_backends(self, build: B, source: Source, context: Context) -> Iterable[Unrestricted]:
        """Why `source` leaves nothing to drop from a backend of `build`."""
        return ()

    def libraries(self, operators: Iterable[str], context: Context) -> set[str]:
        """The kernel libraries that hold `operators`, if an app links those one by one."""
        return set()

    @property
    def logs(self) -> Logs: ...


def runtime_named(target: str) -> Runtime:
    if target not in TARGETS:
        raise ValueError(f"unknown target {target!r}; the targets are {' and '.join(TARGETS)}")
    runtime: Runtime = import_module(f"selbuild.{target}.runtime").RUNTIME
    return runtime


def choose_runtime(
    target: str | None,
    sources: Sequence[Source],
    catalog: Catalog,
    built_for: Collection[Target] = (),
    *,
    may_guess: bool = True,
) -> Runtime:
    """The one that the user names, or that emitted builds are for, or that the inputs point to."""
    if target is not None:
        return runtime_named(target)
    if len(set(built_for)) > 1:
        titles = " and ".join(runtime_named(name).title for name in TARGETS)
        hint = "take one runtime at a time, and say which with --target"
        raise failure("other-runtime", f"these builds are for both {titles}", help=hint)
    if built_for:
        return runtime_named(min(built_for))
    evidence = {name: runtime_named(name).evidence(sources, catalog) for name in TARGETS}
    if not may_guess and list(evidence.values()).count(Evidence.CERTAIN) != 1:
        hint = " or ".join(f"--target {name}" for name in TARGETS)
        message = "the inputs do not settle which runtime they are for"
        raise failure("usage", message, help=f"pass {hint}")
    # The later runtime wins a tie, unless nothing points to either.
    best = max(reversed(TARGETS), key=evidence.__getitem__)
    return runtime_named(best if evidence[best] else TARGETS[0])


@dataclass(frozen=True, eq=False)
class Context:
    """What one run knows besides its inputs. It is made once, and passed on."""

    runtime: Runtime
    catalog: Catalog
    # The runtime's sources.
    checkout: Path | None = None
    # Such as `1.5`: the one that the user names, or the checkout's.
    release: str | None = None
    # The kernel libraries and backends that the user says the app links.
    links: frozenset[str] = frozenset()
    # Options of `emit`.
    trace: bool = False
    extra_kernels: int | None = None
    # The sources of the kernels outside the checkout's own libraries, where a build lists them.
    kernel_files: tuple[Path, ...] | None = None
    _names: dict[tuple[str, bool, bool], tuple[str, ...]] = field(default_factory=dict, repr=False)

    def plan(self, selection: Selection) -> Plan:
        """The build that `emit` makes of `selection`."""
        return self.runtime.plan(selection, self)

    def needs(self, build: Build, source: Source) -> Iterator[Need]:
        return self.runtime.needs(build, source, self)

    def exact(self, selector: Selector) -> tuple[Selector, list[Diagnostic]]:
        """A merged selector with the names that the runtime will look up."""
        return expand_overloads(selector, self.catalog, self.runtime.naming)

    def operators(self, source: Source) -> Iterator[tuple[Operator, tuple[str, ...]]]:
        """Each entry of `source`, with the names that the runtime must have for it."""
        selector, naming = source.selector, self.runtime.naming
        for name, entry in selector.operators.items():
            is_called = name in selector.et_kernel_metadata and bool(selector.calls(name))
            # Models share most of their operators, so each question is answered once.
            question = (name, entry.is_family, is_called)
            if question not in self._names:
                others = set(naming.stands_for(entry, is_called, self.catalog).names) - {name}
                is_needed = not others or naming.is_real(name, self.catalog)
                self._names[question] = tuple(sorted({*others, name} if is_needed else others))
            yield entry, self._names[question]
