"""The targets of a build, as cmake/Describe.cmake writes them down."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from selbuild.collect import closure
from selbuild.model.frozen import Frozen

# ExecuTorch's target that holds the registry.
CORE = "executorch_core"
_LINKED_TYPES = ("EXECUTABLE", "SHARED_LIBRARY", "MODULE_LIBRARY")
_LIBRARY_FILE = re.compile(r"(?:-l|lib)(.+?)(?:\.a|\.so|\.dylib)?")


class CMakeTarget(Frozen):
    # CMake's TYPE, or IMPORTED.
    type: str
    directory: Path
    # Whether it compiles what ExecuTorch's generator writes.
    registers_operators: bool
    # C++ sources and headers that the build does not make, as the target spells them.
    sources: tuple[str, ...]
    # Likewise C and assembly.
    c_sources: tuple[str, ...]
    includes: tuple[Path, ...]
    definitions: tuple[str, ...]
    # The targets, files and plain words on its link line.
    links: tuple[str, ...]
    # The libraries that it is or links, where they are files that are there already.
    binaries: tuple[Path, ...]
    # Of an operator library: the files that it is generated from, an overriding one first.
    yamls: tuple[Path, ...]

    @property
    def is_for_export(self) -> bool:
        """Whether it compiles kernels for PyTorch's tensors, which no app links."""
        return any(word.startswith("USE_ATEN_LIB") for word in self.definitions)

    def files(self, *, with_c: bool = False) -> Iterator[tuple[str, Path]]:
        """Each source, with its path."""
        for source in self.sources + self.c_sources * with_c:
            # One under a condition is read, but only a plain one can be replaced.
            path = Path(os.path.normpath(self.directory / re.sub(r"^\$<.*:(?=.)|>+$", "", source)))
            if path.is_file():
                yield source, path


class Description(Frozen):
    # Empty where the build compiles no part of ExecuTorch.
    checkout: str
    binary_directory: Path
    # CMAKE_SYSTEM_NAME.
    system: str
    # SELBUILD_LOCK, if it is set.
    lock: str
    # Of a Cortex-M core, where it is known.
    has_mve: bool | None
    compile_all: bool
    targets: dict[str, CMakeTarget]

    @property
    def is_bare_metal(self) -> bool:
        return self.system.lower().startswith(("generic", "pico", "baremetal"))

    @cached_property
    def operator_libraries(self) -> list[str]:
        return [name for name, target in self.targets.items() if target.registers_operators]

    @cached_property
    def apps(self) -> list[str]:
        """The binaries that hold a runtime: the project's own, or else ExecuTorch's."""
        binaries = [
            name
            for name, target in self.targets.items()
            if target.type in _LINKED_TYPES
            and not (target.registers_operators or target.is_for_export)
        ]
        own = [name for name in binaries if not self.is_in_checkout(self.targets[name].directory)]
        libraries = set(self.operator_libraries)
        return [name for name in own if self.linked([name]) & {CORE, *libraries}] or [
            name for name in binaries if self.linked([name]) & libraries
        ]

    @cached_property
    def shipped(self) -> set[str]:
        """What the apps link. A build without an app is for its libraries, so all count."""
        offered = [name for name, target in self.targets.items() if not target.is_for_export]
        # Only a link proves that a name which is no target stands for anything.
        return self.linked(self.apps) or self.linked(offered) & self.targets.keys()

    @cached_property
    def prebuilt(self) -> set[str]:
        """What the apps link, and this build does not compile."""
        return self.shipped - self.compiled(self.shipped).keys()

    @cached_property
    def prebuilt_files(self) -> list[Path]:
        shipped = (self.targets[name] for name in self.shipped & self.targets.keys())
        return sorted({path for target in shipped for path in target.binaries})

    @cached_property
    def in_binaries(self) -> set[str]:
        """What any binary links, be it an app, a test or a shared library."""
        return self.linked(n for n, target in self.targets.items() if target.type in _LINKED_TYPES)

    def linked(self, names: Iterable[str]) -> set[str]:
        """Those, and all that they link however indirectly, be it a target or not."""

        def links(name: str) -> Iterable[str]:
            if name in self.targets:
                return self.targets[name].links
            return file.groups() if (file := _LIBRARY_FILE.fullmatch(name)) else ()

        return closure(names, links)

    def compiled(self, names: Iterable[str]) -> dict[str, CMakeTarget]:
        """Those of `names` that are targets of this build and not imported, in a fixed order."""
        found = ((name, self.targets.get(name)) for name in sorted(names))
        return {name: target for name, target in found if target and target.type != "IMPORTED"}

    def is_in_checkout(self, path: Path) -> bool:
        return bool(self.checkout) and path.is_relative_to(self.checkout)
