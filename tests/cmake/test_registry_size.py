"""The size that the one option gives the kernel registry."""

import re

import pytest
from cmake_support import model
from support import write
from toy_build import CORTEX_M, REGISTRATION

# The host stands in for a board, so that the app can be run.
BARE_METAL = {
    "CMAKE_SYSTEM_NAME": "Generic",
    "CMAKE_CXX_COMPILER": "g++",
    "CMAKE_C_COMPILER": "gcc",
}
NO_APP = {"EXECUTORCH_BUILD_EXECUTOR_RUNNER": "OFF"}
NEEDS = model(relu_out="Float", neg_out="Float", sym_numel="default")


@pytest.mark.parametrize(("place", "slots"), [("source", 4), ("header", 2000), ("archive", 2000)])
def test_firmware_gets_the_count_only_where_it_is_certain(build, place, slots):
    write("my app/models/a.yaml", NEEDS)
    build.add_to_app(REGISTRATION, place)
    build.append("target_link_options(app PRIVATE LINKER:-Map=app.map)")
    build.configure("my app", **BARE_METAL)
    build.build("app")
    *registered, size = build.run(program="app")
    assert (len(registered), size) == (4, f"slots={slots}")
    assert build.lock()["registry_size"] == (slots if slots < 2000 else None)


@pytest.mark.parametrize(
    ("options", "slots"),
    [
        (NO_APP | {"SELBUILD_OPTIONS": "--extra-kernels=1"}, None),
        (NO_APP | CORTEX_M, None),
        (NO_APP | CORTEX_M | {"SELBUILD_OPTIONS": "--extra-kernels=1"}, 4),
        (CORTEX_M | {"SELBUILD_OPTIONS": "--extra-kernels=1;--links=llm"}, None),
    ],
    ids=["operating system", "libraries", "libraries and the number", "uncounted library"],
)
def test_no_option_sizes_it_on_a_guess(build, options, slots):
    write("models/a.yaml", NEEDS)
    build.configure("executorch", **options)
    assert build.lock()["registry_size"] == slots


@pytest.mark.parametrize(
    "given", [{"MAX_KERNEL_NUM": 2}, {"CMAKE_CXX_FLAGS": "-DMAX_KERNEL_NUM=2"}]
)
def test_a_size_that_is_too_small_stops_the_build(build, given):
    write("models/a.yaml", NEEDS)
    build.configure("executorch", **given)
    with pytest.raises(AssertionError, match="raise MAX_KERNEL_NUM to 3 or more"):
        build.build("executorch_core")


def test_the_link_counts_what_the_sources_do_not_show(build):
    write("my app/models/a.yaml", NEEDS)
    build.add_to_app(REGISTRATION, "archive")
    build.configure("my app", MAX_KERNEL_NUM=3)
    said = re.escape("registers 4 kernels, and its registry has 3 slots")
    with pytest.raises(AssertionError, match=said):
        build.build("app")
