"""The catalog: which operators exist, with their schemas and kernels."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from selbuild.catalog.aten import Aten, installed_torchgen_file
from selbuild.catalog.schema import Schema, is_named_out, out_of_place
from selbuild.collect import grouped, united
from selbuild.diagnostics import Location
from selbuild.model.call import DEFAULT_KEY, KernelKey
from selbuild.model.operator import base_name, namespace_of

BUILTINS_FILE = Path(__file__).with_name("torch_builtins.txt")
_MOST_NEAR = 3
_LONGEST_COMPARED = 200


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


@dataclass(eq=False)
class Catalog:
    """Names are exact, with namespace and overload, unless a method says otherwise."""

    # With none, and `may_find_aten`, an installed torchgen's is read when it is first needed.
    named_aten: Aten | None
    may_find_aten: bool
    kernel_libraries: list[Library]
    custom_operators: list[Library]
    # Those that have been read so far, other than selbuild's own.
    files: list[Path]
    # The operators that a runtime registers itself.
    prims: frozenset[str]

    def __post_init__(self) -> None:
        libraries, custom = self.kernel_libraries, self.custom_operators
        self.libraries = tuple(library.path for library in libraries)
        self._schemas = {s.name: s for library in (*custom, *libraries) for s in library.schemas}
        # A .py file stands in for the library that is generated from it, and is no second one.
        self.implemented = _by_operator(custom) | _by_operator(libraries)

    @property
    def has_aten(self) -> bool:
        return self._aten is not None

    @property
    def names(self) -> set[str]:
        parts = (self.prims, self._builtins, self.implemented, self._schemas, self.aten_names)
        return {name for part in parts for name in part}

    def kernels(self, name: str) -> tuple[Kernel, ...]:
        """Every registration of `name`, those that clash included."""
        return self.implemented.get(name, ())

    def exists(self, name: str) -> bool:
        """Whether `name` is an operator, or a TorchScript instruction that lists hold as one."""
        # ATen's file comes last, and is not read for a name that the others have.
        others = (self.prims, self.implemented, self._schemas, self._builtins)
        return any(name in part for part in others) or name in self.aten_names

    def overloads(self, name: str) -> tuple[str, ...]:
        """The known names that share the base name of `name`, sorted."""
        return self._families.get(base_name(name), ())

    def is_authoritative(self, name: str) -> bool:
        """Whether the catalog lists the whole namespace of `name`, so that absence means much."""
        namespace = namespace_of(name)
        return self.has_aten if namespace == "aten" else namespace in self._namespaces

    def schema(self, name: str) -> Schema | None:
        if self._aten and name in self.aten_names:
            return self._aten.schema(name)
        if name in self._schemas:
            return self._schemas[name]
        signature = self._builtins.get(name)
        return Schema.parse(signature) if signature else None

    def is_tensor_method(self, name: str) -> bool:
        declaration = self._aten and self._aten.declarations.get(name)
        return bool(declaration and declaration.is_method)

    def is_builtin(self, name: str) -> bool:
        """Whether `name` belongs to TorchScript's or ExecuTorch's interpreter."""
        if name in self.prims or namespace_of(name) == "prim":
            return True
        is_scripted = namespace_of(name) == "aten" and bool(self._builtins.get(name))
        return is_scripted and name not in self.aten_names

    def is_out_variant(self, name: str) -> bool:
        schema = self.schema(name)
        return bool(schema.outputs) if schema else is_named_out(name) and self.exists(name)

    def is_instruction(self, name: str) -> bool:
        """Whether `name`, like `prim::Constant`, is in lists of operators without being one."""
        is_alone = namespace_of(name) == "prim" and self.overloads(name) == (name,)
        return is_alone and self.schema(name) is None

    def declaration_outside_aten(self, name: str) -> str:
        """The text of a schema, or nothing. Unlike `schema`, it never has to read ATen's file."""
        return str(self._schemas.get(name) or self._builtins.get(name, ""))

    def out_variants(self, name: str) -> tuple[str, ...]:
        """The out variants that export can turn `name` into: the one that fits, or else all."""
        schema, base = self.schema(name), out_of_place(name).removesuffix("_functional")
        is_view = schema and any(r != r.without_alias() for r in schema.returns)
        related = (*self.overloads(base), *(self.overloads(f"{base}_copy") if is_view else ()))
        candidates = tuple(filter(self.is_out_variant, related))
        fitting = (c for c in candidates if _parameters(self.schema(c)) == _parameters(schema))
        return tuple(fitting) or candidates

    def near_names(self, name: str, among: Iterable[str] | None = None) -> tuple[str, ...]:
        """Up to three names, of the catalog or of `among`, that `name` may be a slip for."""
        families = self._families if among is None else by_base_name(among)
        name = name[:_LONGEST_COMPARED]
        base = base_name(name)
        if base in families:
            return tuple(_by_overload(name, [n for n in families[base] if n != name])[:_MOST_NEAR])
        bases = _near_bases(base, list(families))
        if name == base:
            return tuple(bases)
        guesses = [_by_overload(name, families[near])[0] for near in bases]
        # A name that differs in its base alone needs one slip, not two.
        return tuple(sorted(guesses, key=lambda guess: _overload(guess) != _overload(name)))

    @cached_property
    def _aten(self) -> Aten | None:
        path = self.may_find_aten and installed_torchgen_file("ATen/native/native_functions.yaml")
        if not path:
            return self.named_aten
        self.files.append(path)
        return Aten(path)

    @property
    def aten_names(self) -> Mapping[str, object]:
        return self._aten.declarations if self._aten else {}

    @cached_property
    def _builtins(self) -> dict[str, str]:
        """Names to schemas; the schema is empty where the torch wheel has none."""
        lines = BUILTINS_FILE.read_text(encoding="utf-8").splitlines()
        entries = (line for line in lines if not line.startswith("#"))
        return {entry.partition("(")[0]: entry if "(" in entry else "" for entry in entries}

    @cached_property
    def _namespaces(self) -> set[str]:
        names = (*self.prims, *self._builtins, *self.implemented, *self._schemas)
        return set(map(namespace_of, names))

    @cached_property
    def _families(self) -> dict[str, tuple[str, ...]]:
        return by_base_name(self.names)


def by_base_name(names: Iterable[str]) -> dict[str, tuple[str, ...]]:
    return united((base_name(name), [name]) for name in names)


def _by_operator(libraries: list[Library]) -> dict[str, tuple[Kernel, ...]]:
    kernels = grouped((kernel.operator, kernel) for one in libraries for kernel in one.kernels)
    return {name: tuple(found) for name, found in sorted(kernels.items())}


def _parameters(schema: Schema | None) -> list[tuple[str, str]] | None:
    return [(argument.type, argument.name) for argument in schema.inputs] if schema else None


def _near_bases(base: str, known: list[str]) -> list[str]:
    # The shared `aten::` would make any two short names look alike.
    namespace, _, word = base.lower().rpartition("::")
    by_word = {n.rpartition("::")[2].lower(): n for n in known if n.startswith(f"{namespace}::")}
    close = [by_word[near] for near in difflib.get_close_matches(word, by_word, _MOST_NEAR, 0.7)]
    elsewhere = [n for n in known if n.lower().endswith(f"::{word}") and n not in close]
    return [*close[:1], *elsewhere, *close[1:]][:_MOST_NEAR]


def _overload(name: str) -> str:
    return name.partition(".")[2].lower()


def _by_overload(name: str, candidates: Iterable[str]) -> list[str]:
    def distance(candidate: str) -> float:
        return -difflib.SequenceMatcher(None, _overload(name), _overload(candidate)).ratio()

    return sorted(candidates, key=distance)
