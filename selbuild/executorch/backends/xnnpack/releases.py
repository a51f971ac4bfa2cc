"""The sources that the rules were read from. Any others may reach functions in other ways."""

import re
from pathlib import Path

from selbuild.formats.text import digest_of, read_text

COVERED = "1.0 to 1.6"
_RELEASE = re.compile(r"1\.[0-6]")
_OPTIMIZER = "backends/xnnpack/third-party/XNNPACK/src/subgraph.c"
_COMPILER = "backends/xnnpack/runtime/XNNCompiler.cpp"
# A checkout between two releases has the version of the second, and may pin any revision. These
# are digests of the optimizer's source, which changes more than once a week.
_OPTIMIZERS = {
    "028c59d7f94e69df",  # XNNPACK 3131afead7, in ExecuTorch 1.0 to 1.2
    "6976aca5bfe92754",  # 1adaa7c709, in 1.3 and 1.4
    "b8c9a6d3f7ea25ff",  # 92a7ad501b, in 1.5
}
# Of the backend's own source, which says what each node becomes.
_COMPILERS = {
    "af9c24bc97dadc81",  # 1.0
    "9bb71c5c96a1e2e7",  # 1.1 and 1.2
    "4d435a268798dbc6",  # 1.3
    "c3a9debaa292112e",  # 1.4
    "2911f63f94166e1f",  # 1.5
}


def release_files(checkout: Path | None) -> list[Path]:
    files = (checkout / _OPTIMIZER, checkout / _COMPILER) if checkout else ()
    return list(filter(Path.is_file, files))


def kinds_in(checkout: Path) -> frozenset[str]:
    file = checkout / _COMPILER
    text = read_text(file) if file.is_file() else ""
    return frozenset(re.findall(r"^\s*_DEFINE\((\w+)\)", text, re.MULTILINE))


def uncovered(release: str | None, checkout: Path | None) -> str | None:
    digests = {f.name: digest_of(" ".join(read_text(f).split())) for f in release_files(checkout)}
    optimizer, compiler = (digests.get(Path(name).name) for name in (_OPTIMIZER, _COMPILER))
    if optimizer in _OPTIMIZERS and compiler in _COMPILERS:
        return None
    if release and not _RELEASE.fullmatch(release):
        what = f"ExecuTorch {release}"
    elif optimizer and optimizer not in _OPTIMIZERS:
        what = "this revision of XNNPACK"
    else:
        return None
    return f"the rules are for ExecuTorch {COVERED}, and not for {what}"
