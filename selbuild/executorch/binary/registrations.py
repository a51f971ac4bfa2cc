"""The kernels and backends that an image registers.

A name in a binary proves nothing: labels and messages look the same. It counts only where it is
paired with a function in a table of kernels, or where start-up code hands it to the registry.
"""

import functools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from selbuild.binary.code import Code
from selbuild.binary.image import Image
from selbuild.executorch.backends import selectable
from selbuild.executorch.release.stock import is_prim
from selbuild.formats.file_kinds import LOCK_MARK
from selbuild.model.operator import is_operator_name

# Every object file that bears on what a model finds at run time holds one of these.
WORDS = (
    b"register_kernel",
    b"register_backend",
    b"\0\0ET12",
    b"9vkcompute",
    b"dropped from CMSIS-NN",
    LOCK_MARK.encode(),
    *(b.stub_text for b in selectable()),
)

_OPERATOR_END = re.compile(rb"::[A-Za-z_][\w.]{0,200}\0")
_BACKEND_END = re.compile(rb"Backend\w{0,64}\0")
_WORD = re.compile(rb"\w{1,64}\Z")
_IDENTIFIER = re.compile(r"[A-Za-z_][\w.-]{2,100}", re.ASCII)
_RUNTIME = r"_ZN(?:10executorch7runtime(?:4aten)?|5torch8executor)"
_REGISTERS_KERNELS = re.compile(_RUNTIME + r"(?:16register_kernels|15register_kernel)E")
_REGISTERS_BACKEND = re.compile(_RUNTIME + "16register_backendE")
_CORE_ML, _CORE_ML_METHOD = "CoreMLBackend", "delegateIdentifier"
_CORE_ML_STUB = f"objc_msgSend${_CORE_ML_METHOD}"
# Without optimisation, an initializer calls a function that calls the one that does the work.
_DEPTH = 3
_ANCHORED = 4096


@dataclass(frozen=True)
class Registration:
    name: str
    name_address: int
    # The kernel's function; None for a backend.
    function: int | None = None
    # What a specialised kernel takes.
    key: str | None = None
    # The start and end of its entry in a table, or else the function that registers it.
    entry: tuple[int, int] | None = None
    registrar: int | None = None


class Registry:
    def __init__(self, image: Image) -> None:
        self.image, self.code = image, Code(image)
        self._of = functools.cache(self.code.references)
        # All that looks like the name of an operator or of a backend, by address.
        strings = self._strings(_OPERATOR_END)
        self.names = {at: name for at, name in strings.items() if is_operator_name(name)}
        self.backend_names = self._strings(_BACKEND_END)
        # The names that it may register in a way that is not followed.
        self._unsure: set[str] = set()

    def _strings(self, ending: re.Pattern[bytes]) -> dict[int, str]:
        found = {}
        for section in self.image.sections:
            if section.kind in ("data", "code"):
                for end in ending.finditer(section.data):
                    word = _WORD.search(section.data, max(end.start() - 64, 0), end.start())
                    # A name may be the tail of a longer string, or follow a byte that is a letter.
                    for start in range(word.start() if word else end.start(), end.start()):
                        name = section.data[start : end.end() - 1]
                        found[section.address + start] = name.decode()
        return found

    @cached_property
    def kernels(self) -> list[Registration]:
        in_tables = list(self._table_entries())
        tabled = {entry.name_address for entry in in_tables}
        made = self._made_at_start(in_tables) if self.names else ()
        return in_tables + [kernel for kernel in made if kernel.name_address not in tabled]

    def repeated(self) -> list[tuple[str, str | None]]:
        """The name and key of each row that start-up registers, though an earlier row has both."""
        register = self._functions(_REGISTERS_KERNELS)
        starting = (f for f in self.image.initializers if self._leads_to(f, register))
        started = {at for function in starting for at in self._taken(function)}
        firsts = {at for function in self._start_up for at in self._taken(function)}
        rows: Counter[tuple[str, str | None]] = Counter()
        for kernel in self.kernels:
            # A table runs on while the rows do, up to the first of another.
            if kernel.entry and kernel.entry[0] in started:
                started |= {kernel.entry[1]} - firsts
                rows[kernel.name, kernel.key] += 1
        return [row for row, count in rows.items() if count > 1]

    @cached_property
    def backends(self) -> list[Registration]:
        """Where no symbol says which function registers, only a `Backend` in the data is proof."""
        is_named = bool(self._functions(_REGISTERS_BACKEND))
        recorded = {name for _, name in self._backend_records()}
        found = [b for b in self._started_backends if is_named or b.name_address in recorded]
        # Core ML's initializer asks a class in another object file for the name.
        for function in self._start_up if self._has_core_ml else ():
            if _CORE_ML_METHOD in self.code.messages(function):
                name = next((at for at, n in self.backend_names.items() if n == _CORE_ML), -1)
                others = (backend for backend in found if backend.registrar != function)
                return [Registration(_CORE_ML, name, registrar=function), *others]
        return found

    @cached_property
    def _started_backends(self) -> list[Registration]:
        register = self._functions(_REGISTERS_BACKEND)
        taken = {
            function: list(self._taken(function))
            for function in (self._start_up if register or self.backend_names else ())
            if not register or self._leads_to(function, register)
        }
        registrars = {at: f for f, places in taken.items() for at in places if self._is_backend(at)}
        # A compiler may reach all of a file's variables from one address among them.
        for place, at in self._backend_records() if taken else ():
            near = ((abs(place - t), f) for f, places in taken.items() for t in places)
            distance, function = min(near, default=(_ANCHORED, 0))
            if self._is_backend(at) and distance < _ANCHORED:
                registrars.setdefault(at, function)
        # A name that does not say what it is counts only beside the call itself.
        for function in sorted(taken.keys() - set(registrars.values())):
            if register and self._leads_to(function, register, 1):
                words = filter(self._is_word, taken[function])
                names = [at for at in words if not self.image.is_code(at)]
                registrars.update(dict.fromkeys(names[-1:], function))
        return [
            Registration(self.image.string(at) or "", at, registrar=function)
            for at, function in registrars.items()
        ]

    def _is_backend(self, address: int) -> bool:
        return address in self.backend_names and self._is_word(address)

    def _is_word(self, address: int) -> bool:
        return _IDENTIFIER.fullmatch(self.image.string(address) or "") is not None

    def _backend_records(self) -> Iterator[tuple[int, int]]:
        """Where a `Backend` lies, and its name: it goes on with a pointer to a variable."""
        image = self.image
        # The names of C++ types lie in the same way, but end otherwise.
        names = {at for at, name in self.backend_names.items() if name.endswith("Backend")}
        for place in image.pointers_to(names) if names else ():
            instance = image.pointer(place + image.word)
            home = image.section_at(instance)
            if (home is None or home.writable) and (
                instance > _ANCHORED or place + image.word in image.pointers
            ):
                yield place, image.pointer(place)

    @property
    def undecided(self) -> set[str]:
        """The names that it may register in a way that is not followed."""
        if not self.code.is_readable:
            return {*self.names.values(), *self.backend_names.values()}
        # Core ML may be built to register only when the app asks for that.
        lazy = {_CORE_ML}.intersection(self.backend_names.values()) if self._has_core_ml else ()
        return {*self._unsure, *lazy, *(backend.name for backend in self._started_backends)}

    @cached_property
    def _has_core_ml(self) -> bool:
        return self.image.holds(_CORE_ML_METHOD.encode()) or _CORE_ML_STUB in self.image.imports

    @property
    def holds_runtime(self) -> bool | None:
        """False if it leaves the registry itself to another library; None if nothing says."""
        if any(is_prim(kernel.name) for kernel in self.kernels):
            return True
        functions = self._functions(_REGISTERS_KERNELS) | self._functions(_REGISTERS_BACKEND)
        return max(functions) > 0 if functions else None

    @property
    def exports_registry(self) -> bool:
        return any(s.exported and _REGISTERS_KERNELS.match(s.name) for s in self.image.symbols)

    def stubs(self, text: bytes) -> set[str]:
        """The names of dropped functions: a stub passes its own on to what aborts with `text`."""
        image = self.image
        if not image.holds(text):
            return set()
        texts = {
            function: [word for at in self._taken(function) if (word := image.string(at))]
            for function in self.code.functions
        }
        message = text.decode()
        aborting = {f for f, found in texts.items() if any(t.endswith(message) for t in found)}
        stubs = (f for f in texts if self._leads_to(f, aborting, 1))
        return {word for function in stubs for word in texts[function]}

    def _table_entries(self) -> Iterator[Registration]:
        """`Kernel`s: a name, a key or null, in old releases a flag, and a function."""
        image, word = self.image, self.image.word
        for place in sorted(image.pointers_to(self.names)):
            key, function = image.pointer(place + word), image.pointer(place + 2 * word)
            size = 3 * word
            if function in (0, 1):
                function, size = image.pointer(place + size), size + word
            text = image.string(key) if key else None
            if function and image.is_code(function) and (not key or (text or "").startswith("v1")):
                name, start = image.pointer(place), self.code.resolved(function)
                if self.code.may_be_function(start):
                    yield Registration(self.names[name], name, start, text, (place, place + size))

    def _made_at_start(self, in_tables: list[Registration]) -> Iterator[Registration]:
        """As by EXECUTORCH_LIBRARY: a name and a function, taken on the way to the registry."""
        register = self._functions(_REGISTERS_KERNELS) or self._given_tables(in_tables)
        for function in self._start_up:
            if self.names.keys().isdisjoint(self._taken(function)):
                continue
            earlier: list[int] = []
            for taken, callees in self._stretches(function, register):
                names = [at for at in dict.fromkeys(taken) if at in self.names]
                kernels = [at for at in taken if at < 0 or at in self.code.functions]
                if not self._leads_to(callees[-1], register):
                    if not register and kernels and callees[-1] > 0:
                        self._unsure.update(self.names[at] for at in names)
                    continue
                # An alias of the last kernel finds that function still in a register.
                earlier = kernels = kernels or earlier[-1:]
                if len(kernels) < len(names):
                    self._unsure.update(self.names[at] for at in names)
                    continue
                if len(kernels) > len(names):
                    kernels = [_nearest(kernels, name, taken) for name in names]
                keys = {_nearest(names, at, taken): self._key(at) for at in taken if self._key(at)}
                for at, kernel in zip(names, kernels, strict=True):
                    yield Registration(self.names[at], at, kernel, keys.get(at), None, function)

    def _stretches(self, function: int, ends: set[int]) -> Iterator[tuple[list[int], list[int]]]:
        """What a function takes and calls, up to each call that does more than fill in a struct."""
        taken: list[int] = []
        callees: list[int] = []
        for _, target, is_call in self._of(function):
            if not is_call:
                taken += self._loaded(target)
                continue
            callees.append(target)
            if self._leads_to(target, ends) or not self._only_fills_in(target):
                yield taken, callees
                taken, callees = [], []
            else:
                taken += self._taken(target)
        if callees and not ends:
            yield taken, callees

    def _only_fills_in(self, function: int, depth: int = _DEPTH) -> bool:
        """Whether it is a plain constructor, like a `Kernel`'s and unlike a string's."""
        if function == self.image.addresses.get("__stack_chk_fail"):
            return True
        callees = (r.target for r in self._of(function) if r.is_call)
        is_followed = function > 0 and depth > 0
        return is_followed and all(self._only_fills_in(callee, depth - 1) for callee in callees)

    def _key(self, address: int) -> str | None:
        text = self.image.string(address) if address else None
        return text if text and text.startswith("v1/") else None

    def _given_tables(self, in_tables: list[Registration]) -> set[int]:
        """Where no symbol says which function registers: one that start-up hands a table to."""
        entries = {kernel.entry[0] for kernel in in_tables if kernel.entry}
        stretches = (s for function in self._start_up for s in self._stretches(function, set()))
        return {c for taken, callees in stretches if entries & {*taken} for c in callees if c > 0}

    def _taken(self, function: int) -> Iterator[int]:
        return (at for r in self._of(function) if not r.is_call for at in self._loaded(r.target))

    def _loaded(self, target: int) -> Iterator[int]:
        """An address that code takes, and the one that it may load from a constant there."""
        yield target
        if target not in self.names and not self.image.is_code(target):
            pointed = self.code.resolved(self.image.pointer(target))
            if self.image.section_at(pointed):
                yield pointed

    @cached_property
    def _start_up(self) -> list[int]:
        """Initializers, what they call, and functions that register by hand."""
        image = self.image
        found = dict.fromkeys(image.initializers)
        found.update(
            (s.address, None) for s in image.symbols if s.is_function and "egister" in s.name
        )
        for function in list(found):
            found.update((r.target, None) for r in self._of(function) if r.is_call)
        return list(found)

    def _leads_to(self, function: int, wanted: set[int], depth: int = _DEPTH) -> bool:
        """Whether it is one of `wanted`, or reaches one within `depth` calls."""
        callees = {function}
        while depth and callees.isdisjoint(wanted):
            callees = {r.target for callee in callees for r in self._of(callee) if r.is_call}
            depth -= 1
        return not callees.isdisjoint(wanted)

    def _functions(self, pattern: re.Pattern[str]) -> set[int]:
        return {address for name, address in self.image.addresses.items() if pattern.match(name)}


def _nearest(choices: list[int], other: int, taken: list[int]) -> int:
    return min(choices, key=lambda at: abs(taken.index(at) - taken.index(other)), default=0)


def bearing(found: list[Registry]) -> list[Registry]:
    """Those that bear on a program. Beside a runtime, an image that cannot call it does not."""
    known = [registry for registry in found if registry.holds_runtime is not None]
    return known if any(registry.holds_runtime for registry in known) else found
