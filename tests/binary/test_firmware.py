"""Bare-metal images from g++ and newlib: RAM, the C library, embedded models and the core."""

import json
import re
from pathlib import Path

import pytest
from firmware import SOURCE, flash, stripped
from support import FIXTURES, operator, run_ok, write

from selbuild.model.call import Call

KWS, RANKER = (FIXTURES / f"models/{name}.pte" for name in ("keyword_spotter", "feed_ranker"))
SEGMENTER = FIXTURES / "models/portrait_segmenter.pte"
CALLS = """
#include <stdio.h>
#include <stdlib.h>
char pool[5000];
volatile double real;
namespace app {
[[gnu::noipa]] void report() { snprintf(pool, sizeof pool, "%s%s", pool + 9, pool + 99); }
[[gnu::noipa]] void scale() { real = real * 3; }
[[gnu::noipa]] void narrow() { *(float*)pool = real; }
struct Method { [[gnu::noipa]] static void set_input() { real = real + 3; } };
[[gnu::constructor]] void start() { CALL; }
}
"""
# The heap has no contents, and the table is the last thing in .data, which start-up code copies.
SCRIPT = """
SECTIONS {
  .text 0x1000 : { *(.text*) *(.rodata*) KEEP(*(.init_array*)) }
  .far : { *(.got.plt) *(.got) }
  .ARM.exidx : { *(.ARM.exidx*) }
  stored = .;
  .data 0x20000000 : AT(stored) { *(.data*) data_end = .; }
  .bss : { *(.bss*) }
  .heap (NOLOAD) : { end = .; . += 100000; }
}
"""


def image(name, *flags, call="pool[real > 0]++", core="cortex-m33", script=SCRIPT):
    options = ("-Os", "-ffunction-sections", "-fdata-sections", "-fno-exceptions", "-nostartfiles")
    link = ("--specs=nosys.specs", "-Wl,--gc-sections,-e,main", f"-Wl,-Map={name}.map")
    sources = (SOURCE, write("calls.cpp", CALLS), f"-DCALL={call}", "-T", write("app.ld", script))
    cpu = (f"-mcpu={core}", "-mfloat-abi=hard")
    run_ok("arm-none-eabi-g++", *cpu, *options, *link, *sources, *flags, "-o", name)
    return Path(name)


def embedding(**models):
    lines = (
        f'.section .rodata.{name},"aR"\n.balign 16\n{name}: .incbin "{path}"\n'
        f".size {name},.-{name}\n"
        for name, path in models.items()
    )
    return write("models.s", "".join(lines))


def report(cli, *arguments, code=0):
    done = cli(*arguments, "--aten", "none", "--format", "json")
    assert done.code == code, done.err
    return json.loads(done.out)


def test_flash_is_what_is_flashed_and_ram_what_is_reserved(cli):
    found = report(cli, "size", image("app"), KWS)
    run_ok("arm-none-eabi-objcopy", "-O", "binary", "app", "app.bin")
    assert found["total"] == pytest.approx(Path("app.bin").stat().st_size, abs=8)
    rows = re.findall(r"(\.data|\.bss|\.heap) +(\d+)", run_ok("size", "-A", "app"))
    assert {name: found["ram"]["sections"][name] for name, _ in rows} == {
        name: int(size) for name, size in rows
    }
    assert 105_000 < found["ram"]["total"] < 106_000
    assert found["ram"]["variables"]["pool"] == 5000
    assert found["ram"]["models"]["keyword_spotter"]["planned"] > 0


def test_a_budget_of_ram_holds_the_image_and_each_models_pools(cli):
    total = report(cli, "size", image("app"))["ram"]["total"]
    for limit, code in ((total, 0), (total - 1, 1)):
        policy = write("policy.yaml", {"budgets": {"ram": limit}})
        assert cli("size", "app", "--policy", policy).code == code
    # As on the Pico, where the heap is whatever is left.
    small = image("small", script=SCRIPT.replace(". += 100000", ". = ABSOLUTE(0x20080000)"))
    ram = report(cli, "size", small, SEGMENTER)["ram"]
    assert ram["total"] == total - 100_000
    policy = write("policy.yaml", {"budgets": {"ram": ram["total"]}})
    done = cli("size", small, SEGMENTER, "--policy", policy)
    assert (done.code, "the pools of portrait_segmenter" in done.err) == (1, True)


@pytest.mark.parametrize("pic", ["-fno-pic", "-fPIC"])
def test_the_call_that_brings_in_printf_is_named_with_its_cost(cli, pic):
    plain, printing = image("plain", pic), image("printing", pic, call="pool[real > 0]++, report()")
    assert report(cli, "size", plain)["c_library"] == []
    found = {
        f["name"]: f for f in report(cli, "size", printing, "--map", "printing.map")["c_library"]
    }
    calls = [{"caller": "app::report", "callee": "snprintf"}]
    assert found["printf"]["calls"] == found["malloc"]["calls"] == calls
    assert found["printf"]["size"] == pytest.approx(flash(printing) - flash(plain), rel=0.1)


@pytest.mark.parametrize("pic", ["-fno-pic", "-fPIC"])
def test_an_operator_owns_its_code_though_start_up_points_past_its_table(cli, pic):
    copy = write("copy.s", '.section .rodata.copy,"aR"\n.word data_end\n')
    found = report(cli, "size", image("app", pic, copy))["operators"]["demo::large.out"]
    lost = flash("app") - flash(image("less", pic, copy, "-DWITHOUT_LARGE"))
    assert found["own"] == pytest.approx(lost, rel=0.1)


def test_a_policy_denies_symbols_and_soft_doubles(cli):
    policy = write("policy.yaml", {"deny": {"symbols": ["*printf", "app::gone"]}})
    assert cli("size", image("plain"), "--policy", policy).code == 0
    done = cli("size", image("printing", call="report()"), "--policy", policy)
    assert done.code == 1
    assert "policy.yaml:3:5: error[denied-symbol]" in done.err
    assert "app::report calls snprintf" in " ".join(done.err.split())
    assert (
        "stripped" in report(cli, "size", stripped("printing"), "--policy", policy)["unjudged"][0]
    )

    policy = write("policy.yaml", {"deny": {"dtypes": ["Double"]}})
    assert (
        cli(
            "size", image("narrowing", call="narrow(), Method::set_input()"), "--policy", policy
        ).code
        == 0
    )
    done = cli("size", image("scaling", call="scale()"), "--policy", policy)
    assert (done.code, "app::scale calls" in " ".join(done.err.split())) == (1, True)


def test_embedded_models_are_named_by_size(cli):
    delegated = FIXTURES / "delegated/classifier_int8.pte"
    app = image("app", embedding(first=KWS, second=RANKER, third=delegated))
    models = report(cli, "size", app, KWS)["models"]
    assert {name: model["embedded"] for name, model in models.items()} == {
        "keyword_spotter": KWS.stat().st_size,
        "app/second": RANKER.stat().st_size,
        "app/third": delegated.stat().st_size,
    }
    assert len(report(cli, "size", stripped(app))["models"]) == 3


def test_an_image_is_an_input_and_is_checked_alone(cli):
    app = image("app", embedding(first=KWS))
    assert cli("merge", app, "--format", "list").out == cli("merge", KWS, "--format", "list").out
    for image_file in (app, stripped(app)):
        found = report(cli, "check", "--against", image_file, code=1)
        assert {finding["code"] for finding in found["findings"]} == {"operator-missing"}
    fitting = write("fits.yaml", {"operators": {"demo::small.out": operator()}})
    assert report(cli, "check", fitting, "--against", app, code=1)["models"] == [
        "app/first",
        "fits",
    ]
    plain = image("plain")
    assert cli("check", fitting, "--against", plain, "--aten", "none").code == 0
    assert cli("check", "--against", plain).code == cli("merge", plain).code == 2


def test_a_model_that_was_cut_short_is_not_passed_over(cli):
    data = KWS.read_bytes()
    huge = (2**31).to_bytes(8, "little")
    app = image("app", embedding(first=write("cut.pte", data[:16] + huge + data[24:])))
    assert "damaged-model" in cli("merge", app).err
    fitting = write("fits.yaml", {"operators": {"demo::small.out": operator()}})
    assert "app/first" in " ".join(report(cli, "check", fitting, "--against", app)["unjudged"])


@pytest.mark.parametrize(("core", "fits"), [("cortex-m33", "bias"), ("cortex-m55", "sums")])
def test_a_model_that_was_exported_for_another_core_fails(cli, core, fits):
    name, app = "cortex_m::quantized_linear.out", stripped(image("app", core=core))
    for kind, given in {"bias": "Int(0) none", "sums": "none Int(0,1)"}.items():
        text = f"Char(0,1) Char(0,1) {given} int int int other other int int Char(0,1) Char(0,1)"
        model = {
            "operators": {name: operator()},
            "et_kernel_metadata": {name: [str(Call.parse(text).key)]},
            "debug_info": [f"selbuild/1 call {name} {text}"],
        }
        found = report(cli, "check", write("m.yaml", model), "--against", app, code=1)["findings"]
        assert ("other-core" in {finding["code"] for finding in found}) == (kind != fits)


def test_an_unused_backend_owns_what_its_table_of_methods_leads_to(cli):
    more, less = image("more", "-fPIC", "-fno-rtti", "-DVIRTUAL"), image("less", "-fPIC")
    found = (report(cli, "size", app, "--map", f"{app}.map") for app in (more, less))
    own, without = (sizes["backends"]["DemoBackend"]["own"] for sizes in found)
    assert own - without == pytest.approx(flash(more) - flash(less), rel=0.1)


def test_an_embedded_model_is_not_said_to_run_on_another_build(cli):
    against = ("--against", image("app", embedding(first=KWS)), "--against", image("plain"))
    found = report(cli, "check", *against, code=1)
    assert found["builds"] == {"app": {"app/first": False}, "plain": {}}
