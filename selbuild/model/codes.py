"""The codes of findings. Each is stable, and listed in docs/diagnostics.md."""

from collections.abc import Mapping
from typing import Literal

# Where the mending is done. `selection` means that emitting again with the model is enough.
Fault = Literal["selection", "link", "kernel", "policy", "unknown"]

# In the order of a report.
FAULTS: Mapping[str, Fault] = {
    "operator-missing": "selection",
    "not-root": "selection",
    "not-for-training": "selection",
    "dtype-missing": "selection",
    "kernel-missing": "selection",
    "node-missing": "selection",
    "class-missing": "selection",
    "feature-missing": "selection",
    "unrestricted": "selection",
    "registry-too-small": "selection",
    "not-linked": "link",
    "lost-at-link": "link",
    "not-registered": "link",
    "backend-missing": "link",
    "library-missing": "link",
    "stale-binary": "link",
    "duplicate-kernel": "link",
    "registry-full": "link",
    "no-kernel": "kernel",
    "no-fitting-kernel": "kernel",
    "several-kernels": "kernel",
    "kernel-failed": "kernel",
    "denied-operator": "policy",
    "denied-dtype": "policy",
    "over-budget": "policy",
    "unknown-operator": "unknown",
    "backend-failed": "unknown",
    "bad-model": "unknown",
    "not-in-binary": "unknown",
    "error-code": "unknown",
    "other-runtime": "unknown",
    "unknown-failure": "unknown",
}
