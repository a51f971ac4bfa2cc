"""Binaries as builds: the wheel's real libraries, and apps that link its runtime."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from executorch_cpp import CPP, FLAGS, LIBRARIES
from firmware import archived, build
from support import FIXTURES, operator, package_dir, run_ok, write

from selbuild.executorch.backends.xnnpack.backend import BACKEND, STUBS
from selbuild.inputs.builds import read_builds

LIB = package_dir("executorch") / "lib"
# Prints the real registry, once the libraries have registered into it.
REGISTRY = """
#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/kernel/operator_registry.h>
#include <dlfcn.h>
#include <cstdio>
using namespace executorch::runtime;
int main(int count, char** libraries) {
  for (int i = 1; i < count; ++i) if (!dlopen(libraries[i], RTLD_NOW)) return 1;
  for (const Kernel& kernel : get_registered_kernels()) std::puts(kernel.name_);
  for (size_t i = 0; i < get_num_registered_backends(); ++i) std::puts(*get_backend_name(i));
}
"""


def held(path):
    (entry,) = read_builds(path, None)
    return {name for _, name in entry.stored.inventory()}


def verdict(cli, *arguments):
    done = cli("check", *arguments, "--aten", "none", "--format", "json")
    report = json.loads(done.out)
    assert done.code == (not report["passed"])
    return {(f["code"], f["subject"]) for f in report["findings"]}, " ".join(report["unjudged"])


def model(name, *operators):
    keys = {name: ["v1/6;0|6;0|6;0"] for name in operators}
    selector = {"operators": dict.fromkeys(operators, operator()), "et_kernel_metadata": keys}
    return write(f"{name}.yaml", selector)


@pytest.fixture(scope="module")
def apps(tmp_path_factory):
    """Apps that print their registry. One links kernels.cpp's archive whole, and one loses it."""
    here = tmp_path_factory.mktemp("apps")
    run_ok("g++", *FLAGS, "-c", write(here / "main.cpp", REGISTRY), "-o", here / "main.o")
    run_ok("g++", *FLAGS, "-Os", "-c", CPP / "kernels.cpp", "-o", here / "kernels.o")
    run_ok("ar", "rcs", here / "libkernels.a", here / "kernels.o")
    whole = ("-Wl,--whole-archive", here / "libkernels.a", "-Wl,--no-whole-archive")
    for name, kernels in {"whole": whole, "lost": [here / "libkernels.a"]}.items():
        run_ok("g++", "-s", here / "main.o", *kernels, *LIBRARIES, "-o", here / name)
    return here


def test_the_wheels_libraries_hold_what_its_registry_does(apps):
    real = set(run_ok(apps / "lost", *LIB.glob("*.so")).split())
    assert len(real) > 200
    assert held(LIB) == real
    # A label of the quantized kernels, and a message of the C++ library.
    assert (
        b"quantized_decomposed::embedding_xbit.out\0"
        in (LIB / "libexecutorch_kernels_quantized.so").read_bytes()
    )
    assert not real & {"quantized_decomposed::embedding_xbit.out", "vector::reserve"}


def test_own_kernels_are_found_where_they_are_linked(apps):
    own = set(run_ok(apps / "whole").split()) - set(run_ok(apps / "lost").split())
    assert "demo::cube.out" in own
    assert held(apps / "whole") == held(apps / "libkernels.a") == own
    assert held(apps / "lost") == set()


def test_real_models_against_the_wheel(cli):
    findings, unjudged = verdict(cli, FIXTURES / "models", "--against", LIB)
    assert not findings
    assert "dtypes" in unjudged
    Path("core").mkdir()
    shutil.copy(LIB / "libexecutorch.so", "core")
    findings, _ = verdict(cli, FIXTURES / "models", "--against", "core")
    assert ("operator-missing", "aten::addmm.out") in findings
    assert not any("prim" in subject for _, subject in findings)


def test_not_selected_is_told_from_lost_at_the_link(cli, apps):
    selected = model(
        "old",
        "aten::add.out",
        "aten::sub.out",
        "aten::mul.out",
        "aten::minimum.out",
        "aten::maximum.out",
    )
    assert cli("emit", selected, "--target", "executorch", "-o", "gen").code == 0
    new = model("new", "aten::add.out", "aten::relu.out")
    run_ok("g++", *FLAGS, "-c", write("mark.cpp", '#include "gen/selected_op_variants.h"'))
    for name, kernels in {"whole": "kernels.o", "lost": "libkernels.a"}.items():
        run_ok("g++", "-s", "mark.o", apps / "main.o", apps / kernels, *LIBRARIES, "-o", name)
    findings, _ = verdict(cli, new, "--against", "gen", "--against", "lost")
    assert findings == {("lost-at-link", "aten::add.out"), ("operator-missing", "aten::relu.out")}
    text = cli("check", new, "--against", "gen", "--against", "lost").out
    assert "aten::add.out is selected, but lost at the link" in text
    assert "aten::relu.out is not selected" in text
    assert verdict(cli, selected, "--against", "gen", "--against", "whole")[0] == set()
    assert "dtypes" not in verdict(cli, selected, "--against", "gen", "--against", "whole")[1]
    assert "dtypes" in verdict(cli, selected, "--against", apps / "whole")[1]
    assert "static libraries" in verdict(cli, selected, "--against", apps / "libkernels.a")[1]


def test_prim_operators_are_not_judged_without_the_runtime(cli, apps):
    findings, unjudged = verdict(cli, model("m", "aten::sym_size.int"), "--against", apps / "whole")
    assert not findings
    assert "prim operators" in unjudged


def test_each_abi_is_judged_apart(cli):
    with zipfile.ZipFile("app.apk", "w") as package:
        package.write(build("android-arm64", "a.so"), "lib/arm64-v8a/libapp.so")
        package.write(build("x86-64-shared", "b.so", "-DWITHOUT_LARGE"), "lib/x86_64/libapp.so")
    large = model("large", "demo::large.out")
    report = json.loads(cli("check", large, "--against", "app.apk", "--format", "json").out)
    assert [f["builds"] for f in report["findings"]] == [["app.apk (x86_64)"]]
    assert not verdict(cli, large, "--against", "app.apk#arm64-v8a")[0]
    assert "it holds arm64-v8a, x86_64" in cli("check", large, "--against", "app.apk#mips").err
    assert "app.apk#arm64-v8a" in cli("ops", "app.apk").err
    assert "demo::large.out" in cli("ops", "app.apk#arm64-v8a").out
    assert "demo::large.out" not in cli("ops", "app.apk#x86_64").out


def test_a_label_a_message_and_a_specialised_kernel_fail_a_model(cli):
    selector = model("m", "demo::label.out", "aten::relu.out", "demo::typed.out", "demo::small.out")
    assert verdict(cli, selector, "--against", build("cortex-m", "app.elf"))[0] == {
        ("operator-missing", "demo::label.out"),
        ("operator-missing", "aten::relu.out"),
        ("kernel-missing", "demo::typed.out"),
    }


def test_code_that_is_not_decoded_proves_less(cli):
    selector = model("m", "demo::small.out", "demo::late.out", "demo::absent.out")
    findings, unjudged = verdict(cli, selector, "--against", build("android-thumb", "a32", "-marm"))
    assert findings == {("operator-missing", "demo::absent.out")}
    assert "registers demo::late.out" in unjudged


def test_diff_of_binaries(cli):
    full, less = build("ios", "full"), archived("ios", "libless.a", "-DWITHOUT_LARGE")
    shrunk = json.loads(cli("diff", full, less, "--format", "json").out)
    assert [(c["name"], c["status"]) for c in shrunk["changes"]] == [("demo::large.out", "removed")]
    assert shrunk["breaking"]
    grown = cli("diff", less, full)
    assert (grown.code, "dtypes" in grown.out) == (0, True)
    same = json.loads(cli("diff", model("m", "demo::small.out"), full, "--format", "json").out)
    assert not same["breaking"]
    assert {change["status"] for change in same["changes"]} == {"added"}


def test_diagnose_tells_a_lost_kernel(cli, apps):
    cli("emit", model("m", "aten::add.out"), "--target", "executorch", "-o", "gen")
    log = write("device.log", "E executorch:method.cpp:1] Missing operator: [0] aten::add.out\n")
    against = ("--against", "gen", "--against", apps / "lost")
    done = cli("diagnose", log, *against, "--format", "json")
    assert [finding["fault"] for finding in json.loads(done.out)["findings"]] == ["link"]


def test_a_model_fails_on_the_xnnpack_stubs_of_a_stripped_binary(cli):
    delegated = FIXTURES / "delegated/attention_4bit.pte"
    cli("emit", delegated, "--release", "1.5", "-o", "gen")
    unneeded = min(
        Path("gen/xnnpack/dropped.txt").read_text().split(), key=lambda n: n[:3] != "xnn"
    )
    needed = "xnn_define_fully_connected"
    flags = ("-Os", "-s", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections")
    for dropped, codes in {needed: {"node-missing"}, unneeded: set()}.items():
        write("stubs.c", BACKEND.files([dropped], None)[STUBS])
        write("main.c", f'int {dropped}(), puts(); int main() {{ puts("{needed}"); {dropped}(); }}')
        run_ok("gcc", *flags, f"-Wl,--wrap={dropped}", "main.c", "stubs.c", "-o", "app")
        found = {code for code, _ in verdict(cli, delegated, "--against", "app")[0]}
        assert found - {"operator-missing"} == {"backend-missing", *codes}


def test_no_reader_of_binaries_is_imported_for_other_builds(tmp_path):
    script = (
        "import sys, selbuild; models = sys.argv[1]\n"
        "selbuild.check(selbuild.read_selection(models), against=models, aten='none')\n"
        "print([*sys.modules.keys() & {'lief', 'arpy', 'selbuild.binary.image'}])"
    )
    assert run_ok(sys.executable, "-c", script, FIXTURES / "models") == "[]\n"
