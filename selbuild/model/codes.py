"""The codes of findings. Each is stable, and listed in docs/diagnostics.md."""

from collections.abc import Mapping
from typing import Literal

# Where the mending is done. `selection` means that emitting again with the model is enough.
Fault = Literal["selection", "link", "kernel", "policy", "unknown"]

# Each with its fault and its title, in the order of a report.
CODES: Mapping[str, tuple[Fault, str]] = {
    "operator-missing": ("selection", "Missing operators"),
    "not-root": ("selection", "Not selected as roots"),
    "not-for-training": ("selection", "Not selected for training"),
    "dtype-missing": ("selection", "Missing dtypes"),
    "kernel-missing": ("selection", "Missing specialised kernels"),
    "node-missing": ("selection", "Nodes dropped from a backend"),
    "class-missing": ("selection", "Missing custom classes"),
    "feature-missing": ("selection", "Missing build features"),
    "unrestricted": ("selection", "Inputs that restrict less than the build"),
    "registry-too-small": ("selection", "Registry too small"),
    "not-linked": ("link", "Not linked"),
    "lost-at-link": ("link", "Lost at the link"),
    "not-registered": ("link", "Linked, but not registered"),
    "backend-missing": ("link", "Backends that are not linked"),
    "library-missing": ("link", "Kernel libraries that are not linked"),
    "stale-binary": ("link", "The binary was built from another selection"),
    "duplicate-kernel": ("link", "Registered twice"),
    "registry-full": ("link", "Full registry"),
    "no-kernel": ("kernel", "Operators with no kernel"),
    "no-fitting-kernel": ("kernel", "No kernel fits"),
    "wrong-arguments": ("kernel", "Calls with other arguments than their kernels take"),
    "refused-dtype": ("kernel", "Dtypes that a kernel refuses"),
    "refused-dim-order": ("kernel", "Dim orders that a kernel refuses"),
    "refused-rank": ("kernel", "Ranks that a kernel refuses"),
    "unsupported-node": ("kernel", "Nodes that a backend lacks"),
    "unsupported-file": ("kernel", "Files that the runtime cannot load"),
    "missing-weights": ("kernel", "Missing weights"),
    "other-core": ("kernel", "Exported for another core"),
    "several-kernels": ("kernel", "Refused by the code generator"),
    "kernel-failed": ("kernel", "A kernel failed"),
    "denied-operator": ("policy", "Denied operators"),
    "denied-dtype": ("policy", "Denied dtypes"),
    "denied-symbol": ("policy", "Denied symbols"),
    "over-budget": ("policy", "Over budget"),
    "unknown-operator": ("unknown", "Unknown names"),
    "backend-failed": ("unknown", "A backend failed"),
    "release-skew": ("unknown", "Exporter and runtime are of different releases"),
    "out-of-memory": ("unknown", "A memory pool is too small"),
    "bad-model": ("unknown", "The runtime cannot use the model"),
    "not-in-binary": ("unknown", "Not in the binary"),
    "error-code": ("unknown", "Error codes"),
    "other-runtime": ("unknown", "From the other runtime"),
    "unknown-failure": ("unknown", "Lines that report a failure"),
}
