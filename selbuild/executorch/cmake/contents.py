"""What a CMake build holds: its operator libraries, its backends, and its other registrations."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from selbuild.catalog.operators import Kernel
from selbuild.collect import grouped
from selbuild.executorch.cmake.description import CORE, Description
from selbuild.executorch.kernels.checkout import UNITS, self_registered, with_includes
from selbuild.executorch.kernels.library import read_kernel_library
from selbuild.executorch.release.stock import BACKENDS, LIBRARIES
from selbuild.formats.cpp import without_comments
from selbuild.formats.file_kinds import LOCK_MARKS
from selbuild.formats.text import open_buffer, read_text

# In a symbol: a kernel's name after its length, which the namespace of all kernels comes before.
_KERNEL = re.compile(rb"6native(\d{1,3})(\w+)")
# On a link line: what may name a library, and the libraries of the toolchain.
_LIBRARY = re.compile(r"(?:-l)?\w[\w+-]*(?:::[\w:.+-]+)?|.*\.(?:a|o|obj|lib|so)\b.*")
_TOOLCHAIN = re.compile(r"(?:-l)?(?:[cgm]|gcc|nosys|rdimon|atomic|(?:std|sup)?c\+\+)(?:_nano|abi)?")

PRIM_FILE, REGISTRY_FILE = "register_prim_ops.cpp", "operator_registry.cpp"

# It defines EXECUTORCH_LIBRARY, and registers nothing.
_MACRO_HEADER = "make_boxed_from_unboxed_functor.h"
_BACKEND = re.compile(r'\bBackend\b\s*\w*\s*=?\s*[({]\s*"(\w+)"')
_SELF_REGISTRATION = re.compile(r"\bEXECUTORCH_LIBRARY\s*\(")
# A call may register any number of kernels, and a macro may be used any number of times.
_UNCOUNTABLE = re.compile(r"\bregister_kernels?\s*\(|#\s*define\b.*\bEXECUTORCH_LIBRARY\b")


class Prebuilt:
    def __init__(self, description: Description) -> None:
        # The kernels that they call or define.
        self.functions: set[str] = set()
        # The names of those that may register kernels.
        words = description.prebuilt - description.targets.keys()
        self.unclear = {w for w in words if _LIBRARY.fullmatch(w) and not _TOOLCHAIN.fullmatch(w)}
        self.digests: dict[Path, set[str]] = {}
        for path in description.prebuilt_files:
            with open_buffer(path) as data:
                self.functions.update(w[: int(n)].decode() for n, w in _KERNEL.findall(data))
                self.digests[path] = {mark.decode() for mark in LOCK_MARKS.findall(data)}
                self.unclear -= description.linked([path.name, f"-l{path.stem[3:]}"])
                # A thin archive only names its members.
                if data.find(b"register_kernel") >= 0 or data[:7] == b"!<thin>":
                    self.unclear.add(path.name)

    def naming(self, pattern: bytes) -> Path | None:
        """One that has such a symbol, and so may call it."""
        for path in sorted(self.digests):
            with open_buffer(path) as data:
                if re.search(pattern, data):
                    return path
        return None


class Contents:
    def __init__(self, description: Description) -> None:
        self.description = description
        self.checkout = Path(description.checkout) if description.checkout else None
        self.prebuilt = Prebuilt(description)
        targets = description.targets
        generated = description.operator_libraries
        # Those whose files the build has yet to make.
        self.unread = [n for n in generated if not all(map(Path.is_file, targets[n].yamls))]
        # The kernels that each operator library can register.
        self.offered = {
            name: {} if name in self.unread else _kernels(targets[name].yamls) for name in generated
        }
        self.shipped_libraries = [name for name in generated if name in description.shipped]
        self._files: dict[str, set[Path]] = {}
        self.runtime_targets = description.linked([CORE])
        behind = description.linked(generated) - self.runtime_targets - {"executorch", *generated}
        self.kernel_targets = description.compiled(behind | {LIBRARIES["llm"].target})

    def yamls(self, libraries: Iterable[str]) -> list[Path]:
        targets = self.description.targets
        return sorted({y for n in libraries if n not in self.unread for y in targets[n].yamls})

    @cached_property
    def kernel_files(self) -> set[Path]:
        """The sources behind the operator libraries."""
        files, is_stock = self.files_of(self.kernel_targets), self.description.is_in_checkout
        return {path for path in files if not (is_stock(path) and "third-party" in path.parts)}

    @cached_property
    def code(self) -> dict[Path, str]:
        """The text of every source that could call a kernel, or register something."""
        return {path: without_comments(read_text(path)) for path in self.files_of(self.users)}

    @cached_property
    def users(self) -> list[str]:
        """The targets that are compiled on top of the runtime."""
        description, base = self.description, {CORE, *self.offered}
        return [
            name
            for name, target in description.compiled(description.targets).items()
            if name not in self.runtime_targets
            and not target.is_for_export
            and (name in self.kernel_targets or description.linked([name]) & base)
        ]

    @cached_property
    def shipped_code(self) -> dict[Path, str]:
        shipped = self.description.shipped.intersection(self.users)
        return {path: self.code[path] for path in sorted(self.files_of(shipped))}

    @cached_property
    def registering_files(self) -> set[Path]:
        return {path for path, text in self.code.items() if "EXECUTORCH_LIBRARY" in text}

    @cached_property
    def self_registered(self) -> set[str]:
        """The operators that the app gets whatever is selected."""
        return {name for text in self.shipped_code.values() for name, _ in self_registered(text)}

    @cached_property
    def files_to_read(self) -> tuple[Path, ...]:
        """Every kernel's source, with the headers that it includes and what is compiled with it."""
        files = set()
        for name, target in self.description.compiled(self.users).items():
            own = {path for _, path in target.files()}
            if name in self.kernel_targets:
                own &= self.kernel_files
            elif not own & self.registering_files:
                continue
            files |= self._with_includes(name, own)
        return tuple(sorted(files))

    @cached_property
    def prebuilt_libraries(self) -> set[str]:
        """ExecuTorch's kernel libraries that the app links, and this build does not compile."""
        prebuilt = self.description.prebuilt
        found = {name for name, stock in LIBRARIES.items() if stock.target in prebuilt}
        return found | {"portable"} if "optimized" in found else found

    @cached_property
    def backends(self) -> set[str]:
        linked = self.description.shipped
        found = {name for name, stock in BACKENDS.items() if stock.target in linked}
        texts = (text for text in self.shipped_code.values() if "register_backend" in text)
        return found.union(*map(_BACKEND.findall, texts))

    def registrations(self) -> tuple[int, list[Path]]:
        """How many kernels the app's sources register themselves, and where that cannot be told."""
        code = {path: text for path, text in self.shipped_code.items() if path.name != PRIM_FILE}
        counts = {path: len(_SELF_REGISTRATION.findall(text)) for path, text in code.items()}
        # A header may be included any number of times.
        unclear = {path for path, count in counts.items() if count and path.suffix not in UNITS}
        unclear.update(path for path, text in code.items() if _UNCOUNTABLE.search(text))
        return sum(counts.values()), sorted(unclear)

    def compilers_of(self, file_name: str) -> Iterator[tuple[str, str, Path]]:
        """Each target that compiles a file of this name, with the source and its path."""
        for name, target in self.description.compiled(self.description.targets).items():
            if any(source.endswith(file_name) for source in target.sources):
                yield from ((name, s, path) for s, path in target.files() if path.name == file_name)

    def files_of(self, targets: Collection[str]) -> set[Path]:
        """Their sources and, unless they are kernel libraries, the headers that those include."""
        for name in set(targets) - self._files.keys():
            files = {path for _, path in self.description.targets[name].files()}
            if name not in self.kernel_targets:
                files = {p for p in self._with_includes(name, files) if p.name != _MACRO_HEADER}
            self._files[name] = files
        return {path for name in targets for path in self._files[name]}

    def _with_includes(self, name: str, files: set[Path]) -> set[Path]:
        description = self.description
        linked = description.compiled(description.linked([name])).values()
        directories = {directory for other in linked for directory in other.includes}
        # Generated headers come and go with the build, and hold no kernels.
        binary = description.binary_directory
        if not description.targets[name].directory.is_relative_to(binary):
            directories = {path for path in directories if not path.is_relative_to(binary)}
        return with_includes(files, directories, self.checkout or binary)


def _kernels(yamls: Iterable[Path]) -> Mapping[str, list[Kernel]]:
    """An earlier file overrides a later one."""
    kernels: dict[str, list[Kernel]] = {}
    for path in yamls:
        kernels = grouped((k.operator, k) for k in read_kernel_library(path).kernels) | kernels
    return kernels
