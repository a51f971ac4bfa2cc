"""What the libraries that a build links, and does not compile, bring with them."""

import re
from pathlib import Path

from selbuild.diagnostics import failure, listed
from selbuild.executorch.build import ExecuTorchBuild
from selbuild.executorch.cmake.description import CORE, Description
from selbuild.executorch.digest import MARKS
from selbuild.formats.text import open_buffer
from selbuild.lock import read_lock
from selbuild.model.build import LOCK_PATH

# In a symbol: a kernel's name after its length, which the namespace of all kernels comes before.
_KERNEL = re.compile(rb"6native(\d{1,3})(\w+)")
# On a link line: what may name a library, and the libraries of the toolchain.
_LIBRARY = re.compile(r"(?:-l)?\w[\w+-]*(?:::[\w:.+-]+)?|.*\.(?:a|o|obj|lib|so)\b.*")
_TOOLCHAIN = re.compile(r"(?:-l)?(?:[cgm]|gcc|nosys|rdimon|atomic|(?:std|sup)?c\+\+)(?:_nano|abi)?")


class Prebuilt:
    def __init__(self, description: Description) -> None:
        self._description = description
        # The kernels that they call or define.
        self.functions: set[str] = set()
        # The names of those that may register kernels.
        words = description.prebuilt - description.targets.keys()
        self.unclear = {w for w in words if _LIBRARY.fullmatch(w) and not _TOOLCHAIN.fullmatch(w)}
        self._digests: dict[Path, set[str]] = {}
        for path in description.prebuilt_files:
            with open_buffer(path) as data:
                self.functions.update(w[: int(n)].decode() for n, w in _KERNEL.findall(data))
                self._digests[path] = {mark.decode() for mark in MARKS.findall(data)}
                self.unclear -= description.linked([path.name, f"-l{path.stem[3:]}"])
                # A thin archive only names its members.
                if data.find(b"register_kernel") >= 0 or data[:7] == b"!<thin>":
                    self.unclear.add(path.name)

    def naming(self, pattern: bytes) -> Path | None:
        """One that has such a symbol, and so may call it."""
        for path in sorted(self._digests):
            with open_buffer(path) as data:
                if re.search(pattern, data):
                    return path
        return None

    def first_stage(self) -> tuple[Path, ExecuTorchBuild] | None:
        """The lock that they were built from, if they were. Raises SelbuildError if it is lost."""
        marked = [path for path, digests in self._digests.items() if digests]
        if not marked or self._description.compiled([CORE]):
            return None
        digests, names = set().union(*self._digests.values()), listed(p.name for p in marked)
        if len(digests) > 1:
            message = f"these libraries were built from different selections: {names}"
            raise failure("stale-binary", message, help="build and install them again")
        # Where it is installed, and where the build that made them wrote it.
        places = [path.with_name(LOCK_PATH) for path in marked]
        places += (folder / "selbuild" / LOCK_PATH for path in marked for folder in path.parents)
        for place in filter(Path.is_file, [Path(self._description.lock), *places]):
            build = read_lock(place)
            if isinstance(build, ExecuTorchBuild) and digests == {build.digest}:
                return place, build
        hint = "install it with them, or name it with -DSELBUILD_LOCK=FILE"
        raise failure("stale-lock", f"the lock of {names} is not found", help=hint)
