"""Every entry of a folder of builds is judged, or stops the run, or is plainly something else."""

import gzip
import json
import random
import shutil
import zipfile
from pathlib import Path

import firmware
import pytest
from support import FIXTURES, operator, write

import selbuild

MODEL = {"operators": {"demo::large.out": operator()}}
OTHER = {"operators": {"demo::small.out": operator()}}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Each form of build, by its name in a folder: `new` runs MODEL, and `old` does not."""
    top = tmp_path_factory.mktemp("made")
    for age, selector, flags in (("old", OTHER, ["-DWITHOUT_LARGE"]), ("new", MODEL, [])):
        here = top / age
        selector = selbuild.Selector.from_yaml_dict(selector)
        selbuild.generate(selector, "executorch", aten="none").write(here / "gen")
        shutil.copy(here / "gen/selbuild.lock", here / "1.3.lock")
        shutil.copy(here / "gen/selbuild.lock", here / "selbuild.lock")
        shutil.copy(here / "gen/selected_operators.yaml", here / "1.3.yaml")
        firmware.build("cortex-m", here / "app-1.3", *flags)
        library = firmware.build("android-arm64", top / "libapp.so", *flags)
        (here / "1.3").mkdir()
        with zipfile.ZipFile(here / "1.3/app.apk", "w") as package:
            package.write(library, "lib/arm64-v8a/libapp.so")
    return top


FORMS = ("gen", "1.3.lock", "selbuild.lock", "app-1.3", "1.3")


def copy(source, target):
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if source.is_dir() else shutil.copy)(source, target)


@pytest.fixture
def check(cli, made):
    write("model.yaml", MODEL)
    copy(made / "new/1.3.lock", "releases/1.4.lock")
    return lambda *more: cli("check", "model.yaml", "--aten=none", "--against", "releases", *more)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_judged_beside_the_others(check, made, form):
    copy(made / "old" / form, f"releases/{form}")
    write("releases/README.md", "What we shipped.")
    write("releases/LICENSE", "All rights reserved.")
    write("releases/poetry.lock", "[[package]]")
    write("releases/output-metadata.json", '{"versionCode": 13}')
    done = check("--format", "json")
    builds = json.loads(done.out)["builds"]
    assert (done.code, sorted(runs["model"] for runs in builds.values())) == (1, [False, True])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("1.3.lock", '{\n  "version": 2,\n  "target": "exec'),
        ("1.3.lock", ""),
        ("1.3.yaml", "operators: {}\n"),
        ("1.3.tar.gz", gzip.compress(b"a build")),
        ("1.3/app.apk", "<html>404</html>"),
        ("1.3/model.pte", (FIXTURES / "models/feed_ranker.pte").read_bytes()),
        ("app-1.3", ""),
        ("firmware.bin", b"\0\1\2\0\3"),
    ],
    ids=lambda value: repr(value)[:16],
)
def test_what_may_be_a_build_stops_the_run_until_it_is_excluded(check, name, content):
    write(f"releases/{name}", content)
    done = check()
    assert (done.code, name in done.err) == (2, True)
    assert check("--exclude", name, "--strict").code == 0


def test_a_builds_own_inputs_and_scratch_files_are_no_builds(check, cli):
    extra = write("releases/2.0/extra.yaml", MODEL)
    assert cli("emit", extra, "--target=executorch", "-o", extra.parent).code == 0
    write("releases/2.0/cmake/expected/app.yaml", MODEL)
    write("releases/2.0/stamp", "")
    assert check().code == 0


def test_selectors_are_never_merged(check, made, cli):
    shutil.rmtree("releases")
    copy(made / "old/1.3.yaml", "releases/1.3.yaml")
    assert check().code == 1
    copy(made / "new/1.3.yaml", "releases/1.4.yaml")
    assert "error[unclear-build]" in check().err


@pytest.mark.parametrize("form", FORMS)
def test_a_build_is_no_input(check, made, form):
    copy(made / "old" / form, form)
    done = check(form)
    assert (done.code, f"{form}: error[build-as-input]" in done.err) == (2, True)


def test_a_glob_makes_no_input_of_a_selector(check, made, cli):
    for age, version in (("new", "1.3"), ("old", "1.4")):
        copy(made / age / "1.3.yaml", f"selectors/{version}.yaml")
    done = cli("check", "model.yaml", "--against", *sorted(Path("selectors").iterdir()))
    assert (done.code, "1.4.yaml: error[build-as-input]" in done.err) == (2, True)


def test_a_lock_is_judged_under_any_name(check, made):
    copy(made / "old/1.3.lock", "releases/1.3.json")
    assert check().code == 1


def test_versions_are_in_order(check, made):
    for version in ("1.10", "1.9"):
        copy(made / "new/1.3.lock", f"releases/{version}.lock")
    names = json.loads(check("--format", "json").out)["builds"]
    assert [Path(name).stem for name in names] == ["1.4", "1.9", "1.10"]


def damaged(data, chance):
    cut = chance.randrange(len(data) + 1)
    ways = (b"", data[:cut], data[cut:], chance.randbytes(64), b"Not Found", bytes(len(data)))
    return chance.choice(ways)


@pytest.mark.parametrize("seed", range(25))
def test_adding_or_damaging_a_file_never_turns_a_failure_into_a_pass(check, made, seed):
    chance, failing = random.Random(seed), FORMS[seed % len(FORMS)]
    spare = [path for path in sorted((made / "new").rglob("*")) if path.is_file()]
    spare += [FIXTURES / "models/feed_ranker.pte", Path("model.yaml")]
    for _ in range(4):
        shutil.rmtree("releases")
        copy(made / "new/1.3.lock", "releases/1.4.lock")
        copy(made / "old" / failing, f"releases/{failing}")
        assert check().code == 1
        for _ in range(3):
            files = sorted(path for path in Path("releases").rglob("*") if path.is_file())
            file, source = chance.choice(files), chance.choice(spare)
            if chance.random() < 0.4:
                write(file, damaged(file.read_bytes(), chance))
            elif not (
                target := chance.choice([file.parent, Path("releases")]) / source.name
            ).exists():
                copy(source, target)
            assert check().code in (1, 2), files
