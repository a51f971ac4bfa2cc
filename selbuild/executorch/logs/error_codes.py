"""The values of ExecuTorch's `Error`. No release from 0.1 on has renumbered one."""

from collections.abc import Mapping
from typing import NamedTuple

INTERNAL, INVALID_ARGUMENT, OPERATOR_MISSING = 0x01, 0x12, 0x14
REGISTRY_FULL, ALREADY_REGISTERED = 0x15, 0x16
NOT_FOUND, NO_MEMORY, INVALID_PROGRAM, INVALID_DATA = 0x20, 0x21, 0x23, 0x24
INVALID_STATE, NOT_IMPLEMENTED = 0x02, 0x11


class ErrorCode(NamedTuple):
    name: str
    meaning: str
    next_step: str


ENABLE_LOGGING = "build ExecuTorch with -DEXECUTORCH_ENABLE_LOGGING=ON, and it logs the cause"
_CHECK_INPUTS = "check the number, shapes and dtypes of the inputs against the exported model's"
_MORE_MEMORY = "give the allocators more memory"
SAME_RELEASE = "export the model with the release of ExecuTorch that the app links"

ERROR_CODES: Mapping[int, ErrorCode] = {
    INTERNAL: ErrorCode("Internal", "the runtime or a backend failed inside", ENABLE_LOGGING),
    INVALID_STATE: ErrorCode(
        "InvalidState",
        "the model's weights are in a .ptd file that was not given, or a method is not loaded",
        "pass the .ptd file if there is one, and check the result of loading the method",
    ),
    0x03: ErrorCode("EndOfMethod", "a method has no step left to run", "reset it before you step"),
    0x04: ErrorCode("AlreadyLoaded", "something was loaded twice", "load it once"),
    0x10: ErrorCode(
        "NotSupported",
        "most often, an input has a shape that the model was not exported for",
        _CHECK_INPUTS,
    ),
    NOT_IMPLEMENTED: ErrorCode(
        "NotImplemented", "a kernel or a backend lacks this case", ENABLE_LOGGING
    ),
    INVALID_ARGUMENT: ErrorCode(
        "InvalidArgument",
        "an input, a kernel's argument or a method's name was refused",
        _CHECK_INPUTS,
    ),
    0x13: ErrorCode("InvalidType", "a value has the wrong type", _CHECK_INPUTS),
    OPERATOR_MISSING: ErrorCode(
        "OperatorMissing", "an operator of the model is not registered", ENABLE_LOGGING
    ),
    REGISTRY_FULL: ErrorCode(
        "RegistrationExceedingMaxKernels",
        "more kernels are linked than the registry holds",
        "link fewer libraries, or raise emit's --extra-kernels or the build's MAX_KERNEL_NUM",
    ),
    ALREADY_REGISTERED: ErrorCode(
        "RegistrationAlreadyRegistered",
        "a kernel is registered twice",
        "link one registration library only, and link it and the runtime once",
    ),
    NOT_FOUND: ErrorCode(
        "NotFound", "most often, a backend of the model is not linked", ENABLE_LOGGING
    ),
    NO_MEMORY: ErrorCode("MemoryAllocationFailed", "the runtime ran out of memory", _MORE_MEMORY),
    0x22: ErrorCode(
        "AccessFailed",
        "a file could not be opened or read",
        "check the model's path on the device, and the app's permission to read it",
    ),
    INVALID_PROGRAM: ErrorCode(
        "InvalidProgram",
        "the model's file is damaged, is no .pte, or is newer than the runtime",
        f"compare the file on the device with the exported one; {SAME_RELEASE}",
    ),
    INVALID_DATA: ErrorCode(
        "InvalidExternalData",
        "the weights outside the model are missing or do not fit it",
        "load the .ptd file that was exported with the model",
    ),
    0x25: ErrorCode("OutOfResources", "the device ran out of a resource", ENABLE_LOGGING),
    0x30: ErrorCode(
        "DelegateInvalidCompatibility", "a backend cannot read its part of the model", SAME_RELEASE
    ),
    0x31: ErrorCode("DelegateMemoryAllocationFailed", "a backend ran out of memory", _MORE_MEMORY),
    0x32: ErrorCode(
        "DelegateInvalidHandle",
        "a backend was called after it failed to start, or was destroyed",
        "look for an earlier failure, and keep the module alive while it runs",
    ),
}


def spelled(status: int) -> str:
    """`0x14 (OperatorMissing)`."""
    known = ERROR_CODES.get(status)
    return f"{status:#x} ({known.name})" if known else f"{status:#x}"
