"""The releases that the rules were read from. Any other may reach functions in other ways."""

import hashlib
import re
from pathlib import Path

from selbuild.formats.text import read_text

COVERED = "1.0 to 1.5"
_RELEASE = re.compile(r"1\.[0-5]")
# A checkout between two releases has the version of the second, and may pin any revision. These
# are digests of the optimizer's source, which changes more than once a week.
_REVISIONS = {
    "028c59d7f94e69df",  # XNNPACK 3131afead7, in ExecuTorch 1.0 to 1.2
    "6976aca5bfe92754",  # 1adaa7c709, in 1.3 and 1.4
    "b8c9a6d3f7ea25ff",  # 92a7ad501b, in 1.5
}
_OPTIMIZER = "backends/xnnpack/third-party/XNNPACK/src/subgraph.c"


def release_files(checkout: Path | None) -> list[Path]:
    return [checkout / _OPTIMIZER] if checkout and (checkout / _OPTIMIZER).is_file() else []


def uncovered(release: str | None, checkout: Path | None) -> str | None:
    what = None if release is None or _RELEASE.fullmatch(release) else f"ExecuTorch {release}"
    for file in release_files(checkout):
        text = " ".join(read_text(file).split())
        if hashlib.sha256(text.encode()).hexdigest()[:16] not in _REVISIONS:
            what = what or "this revision of XNNPACK"
    return what and f"the rules are for ExecuTorch {COVERED}, and not for {what}"
