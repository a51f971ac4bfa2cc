"""`selbuild size`, against `size` and against really building without something."""

import json
import re
from pathlib import Path

import pytest
from firmware import SOURCE, archived, build, flash, stripped
from support import FIXTURES, operator, run_ok, write

MODELS = {"big": ("large", "small"), "lazy": ("late", "small"), "plain": ("other", "typed")}


@pytest.fixture
def size(cli):
    for model, names in MODELS.items():
        write(f"models/{model}.yaml", {"operators": {f"demo::{n}.out": operator() for n in names}})

    def report(*arguments):
        done = cli("size", *arguments, "--aten", "none", "--format", "json")
        assert done.code == 0, done.err
        found = json.loads(done.out)
        assert sum(found["parts"].values()) == found["total"]
        return found

    return report


@pytest.mark.parametrize("target", ["cortex-m", "arm64", "x86-64", "android-arm64", "ios"])
def test_a_model_costs_what_a_build_without_it_loses(size, target):
    app = build(target, "app", "-fvisibility=hidden")
    found = size(app, "models")
    assert found["total"] == flash(app) == size(stripped(app))["total"]
    assert found["parts"].get("unattributed", 0) < found["total"] * 0.05
    for model, flag in {"big": "-DWITHOUT_LARGE", "lazy": "-DWITHOUT_LATE"}.items():
        lost = flash(app) - flash(build(target, "less", "-fvisibility=hidden", flag))
        assert lost > 1000
        assert found["models"][model]["own"] == pytest.approx(lost, abs=150)
    large, other = (found["operators"][f"demo::{name}.out"] for name in ("large", "other"))
    assert large["shared"] == other["shared"] > 500
    assert large["models"] == ["big"]


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_a_map_accounts_for_a_stripped_binary(size, linker):
    sections = ("-Os", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections")
    run_ok("g++", *sections, "-c", SOURCE, "-o", "op_all.o")
    run_ok("ar", "rcs", "libportable_kernels.a", "op_all.o")
    link = ("g++", *sections, f"-fuse-ld={linker}", "libportable_kernels.a")
    run_ok(*link, "-Wl,-Map=app.map", "-o", "app")
    own = size("app", "models")["models"]["big"]["own"]
    run_ok("strip", "app")
    write("app.map", Path("app.map").read_bytes().replace(b"\n", b"\r\n"))
    found = size("app", "models", "--map", "app.map")
    text, data = run_ok("size", "app").splitlines()[1].split()[:2]
    assert found["total"] == int(text) + int(data)
    assert found["parts"].get("unattributed", 0) < found["total"] * 0.02
    assert found["parts"]["C and C++ libraries"] > 0
    assert found["parts"]["portable kernels"] > found["total"] / 2
    assert found["models"]["big"]["own"] == pytest.approx(own, abs=32)


def test_what_cannot_be_followed_is_a_lower_bound(size):
    firmware = build("cortex-m", "app", "-Wl,-Map=app.map")
    own = size(firmware, "models")["models"]["big"]
    assert own["lower_bound"] is None
    assert size(stripped(firmware), "models", "--map", "app.map")["models"]["big"] == own
    for path in (
        stripped(firmware),
        archived("cortex-m", "libapp.a"),
        build("android-thumb", "a32", "-marm"),
    ):
        found = size(path, "models")
        assert found["total"] == flash(path)
        assert found["lower_bound"]
        assert found["models"]["big"]["lower_bound"] == found["lower_bound"]


def test_advice_has_the_bytes_at_stake(size):
    def advice(binary):
        return {
            a["finding"]: a["size"]
            for a in size(binary, "models/lazy.yaml", "models/plain.yaml")["advice"]
        }

    tight, loose = build("arm64", "tight"), build("arm64", "loose", "-Wl,--no-gc-sections")
    found = advice(tight)
    assert found.keys() == {
        "No input uses 1 linked operator",
        "No input uses DemoBackend",
        "Logging is on",
    }
    assert found["Logging is on"] == len("Check failed (%s): other\0")
    lost = flash(tight) - flash(build("arm64", "less", "-DWITHOUT_LARGE"))
    assert found["No input uses 1 linked operator"] == pytest.approx(lost, abs=32)
    uncollected = advice(loose)["Unused sections are not collected"]
    assert uncollected == pytest.approx(flash(loose) - flash(tight), abs=64)


def test_a_model_that_is_compiled_in_counts_for_it(size):
    model = FIXTURES / "models/keyword_spotter.pte"
    write("model.s", f'.section .rodata.model,"aR"\n.incbin "{model}"\n')
    found = size(build("arm64", "app", "model.s"), model)
    assert found["parts"]["embedded models"] == model.stat().st_size
    assert found["models"]["keyword_spotter"]["own"] == model.stat().st_size
    assert found["models"]["keyword_spotter"]["missing"]


def test_a_baseline_shows_what_grew(cli, size):
    old, new = build("arm64", "old", "-DWITHOUT_LARGE"), build("arm64", "new")
    write("old.json", json.dumps(size(old, "models")))
    grown = flash(new) - flash(old)
    for baseline in (old, "old.json"):
        text = cli("size", new, "models", "--baseline", baseline, "--format", "markdown").out
        assert f"**new grew by {grown:,} bytes" in text
        assert re.search(r"\| `demo::large.out` \| \+[\d,]+ \|  \| [\d,]+ \| new \|", text)
        assert re.search(r"\| `big` \| \+[\d,]+ \|  \|", text)
    assert cli("size", new, "--baseline", "models/big.yaml").code == 2


def test_budgets_fail_one_byte_over(cli, size):
    found = size(build("arm64", "app"), "models")
    total, big, lazy = found["total"], *(found["models"][m]["own"] for m in ("big", "lazy"))
    fitting = {"bytes": total, "bytes_per_model": lazy, "model_bytes": {"big": big}}
    breaches = {
        "app takes": {"bytes": total - 1},
        "lazy costs": {"bytes_per_model": lazy - 1},
        "big costs": {"model_bytes": {"big": big - 1}},
    }
    for command in (("size", "app", "models"), ("check", "models", "--against", "app")):
        assert cli(*command, "--policy", write("policy.yaml", {"budgets": fitting})).code == 0
        for words, change in breaches.items():
            done = cli(*command, "--policy", write("policy.yaml", {"budgets": fitting | change}))
            text = " ".join((done.out + done.err).split())
            assert (done.code, text.count("over-budget")) == (1, 1)
            assert re.search(f"{words} [\\d,]+ bytes, 1 over", text)
    unjudged = json.loads(cli("check", "models", "--policy", "policy.yaml", "--format", "json").out)
    assert any("byte budgets" in line for line in unjudged["unjudged"])


def test_the_page_is_whole_and_names_stay_text(cli, size):
    write("models/<i>.yaml", Path("models/big.yaml").read_text())
    page = cli("size", build("arm64", "a<b>.elf"), "models", "--format", "html").out
    assert "<b>.elf" not in page
    assert "&lt;i&gt;" in page
    assert not re.search(r"(src|href)=|url\(", page)
    found = size("a<b>.elf", "models")
    boxes = re.findall(
        r'"part" style="[^"]*width: ([\d.]+)%; height: ([\d.]+)%[^>]*title="(.*?):', page
    )
    areas = {part: float(width) * float(height) / 1e4 for width, height, part in boxes}
    assert areas == pytest.approx(
        {p: n / found["total"] for p, n in found["parts"].items()}, abs=1e-3
    )


def test_the_project_file_gives_inputs_and_budgets(cli, size):
    app = build("arm64", "app")
    write("selbuild.yaml", {"inputs": ["models"]})
    assert size(app)["models"].keys() == MODELS.keys()
    write("selbuild.yaml", {"policy": [write("p.yaml", {"budgets": {"bytes": 1}}).name]})
    assert cli("size", app).code == 1
