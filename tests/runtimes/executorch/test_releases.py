"""What each release offers and refuses, and how a build's release is known."""

import json
import lzma
import shutil
from pathlib import Path

import pytest
from checkout import make_checkout
from support import FIXTURES, ROOT, operator, package_dir, write

import selbuild
from selbuild.executorch.refusals import inferred
from selbuild.executorch.release.calls import Kernel, refusal
from selbuild.executorch.release.facts import MARKS, known_releases
from selbuild.model.call import Call

PLAIN, LAST = "Float(0,1,2,3)", "Float(0,2,3,1)"
VOLUME = "Float(0,1,2,3,4)"
CONV3D = f"{VOLUME} {VOLUME} none other other other false other int {VOLUME} {VOLUME} in decode"
CROP = f"{PLAIN} -list float {PLAIN} {PLAIN}"


def model(name="", call="", *entries):
    """A selector as `merge` writes it for a program that makes one call."""
    calls = {name: call} if name else {}
    selector = {
        "operators": {name: operator() for name in calls},
        "et_kernel_metadata": {name: [str(Call.parse(call).key)] for name in calls},
        "debug_info": [f"selbuild/1 {e}" for e in (*(f"call {n} {call}" for n in calls), *entries)],
    }
    return write("model.yaml", selector)


def checked(path, against, **options):
    return selbuild.check(selbuild.load(path), against=against, **options)


@pytest.mark.parametrize(
    ("needs", "release", "code", "advice"),
    [
        (("aten::convolution.out", CONV3D), "1.5", "refused-rank", "needs 1.6 or newer"),
        (("aten::convolution.out", CONV3D), "1.6", None, None),
        (
            ("aten::add.out", f"{PLAIN} {LAST} int {LAST} {LAST}"),
            "1.0",
            "refused-dim-order",
            "as con",
        ),
        (
            ("aten::cat.out", f"[{LAST}] int {LAST} {LAST}"),
            "1.6",
            "refused-dim-order",
            "1.5 or older",
        ),
        (("aten::cat.out", f"[{LAST}] int {LAST} {LAST} empty"), "1.6", None, None),
        (("aten::constant_pad_nd.out", CROP), "1.0", "refused-value", "needs 1.6 or newer"),
        (("aten::constant_pad_nd.out", CROP), "1.6", None, None),
        (("aten::constant_pad_nd.out", CROP.replace("-list", "other")), "1.5", None, None),
        (("aten::ceil.out", "UInt16(0) UInt16(0) UInt16(0)"), "1.2", "refused-dtype", "convert"),
        (("aten::ceil.out", f"{PLAIN} {PLAIN}"), "1.2", "wrong-arguments", "own release"),
        (("aten::ceil.out", f"int {PLAIN} {PLAIN}"), "1.2", "wrong-arguments", "own release"),
        (("aten::sort.values", PLAIN), "1.6", "no-kernel", "no release has"),
        (("aten::cummin.out", PLAIN), "1.5", "no-kernel", "needs 1.6"),
        (("", "", "node XnnpackBackend Cos(fp32) -> fp32"), "1.0", "unsupported-node", "needs 1.1"),
        (("", "", "node XnnpackBackend ApproxGelu(fp32) -> fp32"), "1.6", None, None),
        (("", "", "has a tensor of 17 dimensions"), "1.6", "unsupported-file", "do not delegate"),
        (("", "", "has constants in the old constant_buffer"), "1.3", "unsupported-file", "1.2 or"),
    ],
)
def test_a_release_and_a_lock_of_it_refuse_alike(cli, needs, release, code, advice):
    path = model(*needs)
    assert cli("emit", path, "--target", "executorch", "-o", "gen", "--release", release).code == 0
    for build in (f"executorch=={release}", f"executorch=={release}.1", "gen"):
        findings = checked(path, build).findings
        assert [(f.code, advice in f.fix) for f in findings] == [(code, True)] * bool(code)


def test_an_unknown_release_fails_only_what_all_refuse(cli):
    path = model("aten::convolution.out", CONV3D)
    assert cli("emit", path, "-o", "gen").code == 0
    report = checked(path, "gen")
    assert report.passed
    assert any("needs 1.6 or newer" in doubt for doubt in report.unjudged)
    (found,) = checked(path, "gen", release="1.4").findings
    assert "aten::convolution.out in decode has 5 dimensions" in found.message

    path = model("aten::add.out", f"{PLAIN} {LAST} int {LAST} {LAST}")
    assert cli("emit", path, "-o", "gen").code == 0
    assert [found.code for found in checked(path, "gen").findings] == ["refused-dim-order"]
    assert cli("check", path, "--against", "executorch==1.99").code == 2


def test_a_refused_call_survives_a_merge_with_names_alone(cli):
    path = model("aten::add.out", f"{PLAIN} {LAST} int {LAST} {LAST}")
    assert cli("merge", path, write("names.txt", "aten::add.out\n"), "-o", "all.yaml").code == 0
    assert [found.code for found in checked("all.yaml", "executorch==1.6").findings] == [
        "refused-dim-order"
    ]


def test_no_call_that_a_real_kernel_ran_is_refused():
    release = known_releases()["1.5"]
    with lzma.open(ROOT / "tests/data/kernel_traces.tsv.xz", "rt") as table:
        rows = [line.split("\t")[:3] for line in table]
    assert len(rows) > 10_000
    for library, name, call in rows:
        assert refusal(Kernel(**release.section(library)[name]), Call.parse(call)) is None, call


def test_a_kernel_of_the_users_is_not_held_to_the_stock_one(cli):
    path = model("aten::add.out", f"{PLAIN} {LAST} int {LAST} {LAST}")
    kernels = [{"op": "add.out", "kernels": [{"arg_meta": None, "kernel_name": "my::add"}]}]
    options = ("--kernels", write("mine.yaml", kernels), "--release", "1.5")
    assert cli("emit", path, "-o", "gen", *options).code == 0
    assert checked(path, "gen").passed


def test_a_binarys_release_follows_from_what_it_holds():
    known = known_releases()

    def numbers(operators, *logging):
        texts = {text.encode() for number in logging for text in known[number].section(MARKS)}
        return [release.name for release in inferred(operators, texts.__contains__)]

    assert numbers(["aten::add.out"]) == list(known)
    assert numbers(["aten::add.out", "aten::cummin.out"]) == ["1.6"]
    assert numbers(["aten::add.out"], "1.0", "1.1") == ["1.1"]
    assert numbers(["aten::add.out"], "1.0", "1.1", "1.2", "1.3") == ["1.3", "1.4"]
    assert numbers(known["1.0"].section("portable")) == ["1.0"]


def test_inspect_diff_and_ops_show_releases(cli):
    path = model("aten::convolution.out", CONV3D)
    models = json.loads(cli("inspect", path, FIXTURES / "models", "--format", "json").out)["models"]
    assert (models["model"]["oldest_release"], models["feed_ranker"]["oldest_release"]) == (
        "1.6",
        "1.0",
    )
    report = selbuild.diff("executorch==1.2", "executorch==1.6")
    changes = {
        change.name: (change.status, change.gained, change.lost) for change in report.changes
    }
    assert changes["aten::cummin.out"] == changes["ApproxGelu"] == ("added", (), ())
    assert changes["aten::convolution.out"] == ("changed", ("5-D",), ())
    assert "aten::cat.out no longer takes channels-last" in [f.message for f in report.findings]
    assert "cummin" in cli("ops", "executorch==1.6").out
    assert "cummin" not in cli("ops", "executorch==1.5").out


GUARD = "ET_KERNEL_CHECK(ctx, in.dim() == 2, InvalidArgument, out);"
SWITCH = 'ET_SWITCH_INT_TYPES(in.scalar_type(), ctx, "ceil.out", T, [&] {});'


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("", None),
        (GUARD, "refused-rank"),
        (SWITCH, "refused-dtype"),
        ("ET_KERNEL_CHECK(ctx, tensor_is_rank(in, 4), InvalidArgument, out);", None),
        ("ET_KERNEL_CHECK(ctx, tensor_is_bool_type(in), InvalidArgument, out);", "refused-dtype"),
        (f"if (in.numel() == 0) {{ return out; }} {GUARD}", "refused-rank"),
        (f"if (fast(in)) {{ {GUARD} }} else {{ {SWITCH} }}", "refused-dtype"),
        (f"if (fast(in)) {{ {GUARD} }}", None),
        (f"if (fast(in)) return out; {GUARD}", None),
        (f"for (int i = 0; i < n(); ++i) {{ if (done(i)) return out; }} {GUARD}", None),
        (f"for (int i = 0; i < n(); ++i) {{ {GUARD} }}", None),
        (f"auto later = [&] {{ {GUARD} }};", None),
        (f"\n#ifdef STRICT\n{GUARD}\n#endif\n", None),
        (f"// {GUARD}\n", None),
        (f"bool strict = true; ask(strict); if (strict) {{ {GUARD} }}", None),
        ("auto t = in.scalar_type(); choose(&t); ET_CHECK(t == ScalarType::Int);", None),
        ("switch (in.dim()) { case 4: case 5: break; default: ET_CHECK(false); }", None),
        (
            "switch (in.dim()) { case 2: break; case 4: work(); default: ET_CHECK(false); }",
            "refused-rank",
        ),
    ],
)
def test_a_fork_is_held_to_what_its_sources_prove(cli, body, code):
    assert codes_in_a_fork(cli, "", body, "") == [code] * bool(code)


CHECK = "ET_KERNEL_CHECK(ctx, {}, InvalidArgument, out);".format


@pytest.mark.parametrize(
    ("body", "is_refused"),
    [
        (CHECK("dim >= 0"), True),
        (CHECK("dim < 2"), False),
        (CHECK("dim != 0"), False),
        ("int n = 1, size = in.size(dim);", True),
        ("if (dim < 0) { dim += in.dim(); } in.size(dim);", False),
        ("if (dim < 0) dim = dim + in.dim(); in.size(dim);", False),
        ("auto d = dim < 0 ? dim + in.dim() : dim; in.size(d);", False),
        ("wrap(&dim); in.size(dim);", False),
        ("switch (dim) { case 0: break; default: work(); }", False),
        (f"for (size_t i = 0; i < pad.size(); ++i) {{ {CHECK('pad[i] > 0')} }}", True),
        (f"for (auto size : pad) {{ {CHECK('size >= 0')} }}", True),
        (f"for (auto size : pad) {{ if (size < 0) continue; {CHECK('size > 0')} }}", False),
        (f"for (size_t i = 1; i < pad.size(); ++i) {{ {CHECK('pad[i] > 0')} }}", False),
        (CHECK("pad[0] >= 0"), False),
    ],
)
def test_and_so_are_its_negative_numbers(cli, body, is_refused):
    found = codes_in_a_fork(cli, "int64_t dim, IntArrayRef pad,", body, "-int -list")
    assert found == ["refused-value"] * is_refused


@pytest.mark.parametrize(("body", "codes"), [("", ["refused-rank"]), (CHECK("in.dim() > 0"), [])])
def test_what_running_a_release_showed_holds_for_its_own_sources(cli, monkeypatch, body, codes):
    as_read = {"arguments": ["in: tensor", "out: tensor"], "needs": []}
    seen = as_read | {"needs": [["in", ["rank", ["argument", 0]], 2]], "as_read": as_read}
    monkeypatch.setitem(known_releases()["1.5"].section("portable"), "aten::ceil.out", seen)
    assert codes_in_a_fork(cli, "", body, "", "1.5.0") == codes


def codes_in_a_fork(cli, more, body, arguments, version="2.7.0"):
    root = make_checkout(Path("fork"))
    (root / "runtime").symlink_to(package_dir("executorch") / "include/executorch/runtime")
    write(root / "version.txt", version)
    head = f"Tensor& ceil_out(KernelRuntimeContext& ctx, const Tensor& in, {more} Tensor& out)"
    write(root / "kernels/portable/cpu/op_ceil.cpp", f"{head} {{ {body} return out; }}")
    path = model("aten::ceil.out", f"{PLAIN} {arguments} {PLAIN} {PLAIN}")
    assert cli("emit", path, "-o", "gen", "--runtime-src", root).code == 0
    shutil.rmtree(root)
    return [found.code for found in checked(path, "gen").findings]


ARGUMENTS = """\
[Register.cpp:1041] Check failed (stack.size() == 7): Expected 7args received 6
[method.cpp:1483] KernelCall failed at instruction 0:1 in operator aten::addmm.out: 0x23
"""
NODE = """\
[XNNCompiler.cpp:1474] Unhandled node type:
[XNNPACKBackend.cpp:120] XNNCompiler::compileModel failed: 0x11
[method.cpp:110] Init failed for backend XnnpackBackend: 0x11
"""
BYTECODE = (
    "Lite Interpreter version number does not match. The model version must be between 3 and 7"
    "But the model version is 8 ()"
)
POOL = "Memory allocation failed: 900B requested (adjusted for alignment), 100B available\n"
IN_KERNEL = "KernelCall failed at instruction 0:1 in operator aten::topk.values: 0x21"


@pytest.mark.parametrize(
    ("log", "code", "words"),
    [
        (ARGUMENTS, "release-skew", "aten::addmm.out takes 7 arguments and got 6"),
        (NODE, "release-skew", "XnnpackBackend lacks a node"),
        ("Missing operator: [0] aten::cummin.out", "not-linked", "came with ExecuTorch 1.6"),
        ("Missing operator: [0] aten::sort.values", "no-kernel", "no release"),
        ("Key conv.weight not found in named data maps", "missing-weights", "conv.weight"),
        ("File m.pte: offset 64 + size 9000 > file_size_ 4096", "bad-model", "cut short"),
        (BYTECODE, "release-skew", "_backport_for_mobile(model, new, 7)"),
        (POOL, "out-of-memory", "at least 800 bytes larger"),
        (POOL + IN_KERNEL, "out-of-memory", "the temporary pool"),
        ("I 00:00:00.1 executorch:a.cpp:1] up\n\nmodel failed: 0x1", "error-code", "own messages"),
        ("Loading the model failed with error 0x1", "error-code", "ENABLE_LOGGING"),
    ],
)
def test_diagnose_needs_only_the_log(cli, log, code, words):
    done = cli("diagnose", write("device.log", log), "--format", "json")
    (finding,) = json.loads(done.out)["findings"]
    assert (done.code, finding["code"]) == (1, code)
    assert words in f"{finding['message']} {finding['fix']}"


@pytest.mark.parametrize(("asked", "planned"), [(200, 0), (90_000, 90_000)])
def test_diagnose_sizes_a_full_pool_by_the_model(cli, asked, planned):
    path = FIXTURES / "models/keyword_spotter.pte"
    (method,) = selbuild.read_selection(path).selector.memory
    log = write("device.log", POOL.replace("900", str(asked)))
    (finding,) = json.loads(cli("diagnose", log, path, "--format", "json").out)["findings"]
    assert (
        f"give it {method.pools(32).method_without_temporary + planned:,} bytes" in finding["fix"]
    )
