"""A verdict covers every build that was given, by that build's own rules, or says what it left."""

import json
import re
import shutil
import sys
from pathlib import Path

import jsonschema
import pytest
from checkout import make_checkout, with_kernels
from executorch.codegen.tools.gen_oplist import gen_oplist
from support import FIXTURES, ROOT, operator, package_dir, write

from selbuild import Selector, dumps
from selbuild.api.context import load_catalog
from selbuild.executorch.kernels.library import is_stock
from selbuild.executorch.release.stock import library_of
from selbuild.model.call import Call

RANKER, SPOTTER = FIXTURES / "models/feed_ranker.pte", FIXTURES / "models/keyword_spotter.pte"
KERNELS = package_dir("executorch") / "kernels"
PORTABLE = KERNELS / "portable/functions.yaml"
QUANTIZE = "quantized_decomposed::quantize_per_tensor.out"
UNARY = "Float(0) Float(0) Float(0)"


def program(path, name, text=UNARY):
    call = Call.parse(text)
    fields = {"et_kernel_metadata": {name: [str(call.key)]}, "et_calls": {name: (call,)}}
    return write(path, dumps(Selector(operators={name: operator()}, **fields)))


def emit(cli, *arguments, output="gen"):
    done = cli("emit", *arguments, "-o", output)
    assert done.code == 0, done.err
    return done.err


def report(cli, *arguments, command="check"):
    return json.loads(cli(command, *arguments, "--format", "json").out)


def codes(cli, *arguments):
    return [(found["code"], found["subject"]) for found in report(cli, *arguments)["findings"]]


def lock(directory="gen"):
    return json.loads(Path(directory, "selbuild.lock").read_text())


@pytest.mark.parametrize("builds", [["r/v1", "r/v2"], ["r/v2", "r/v1"], ["r"], ["locks"]])
def test_each_build_is_judged(cli, builds):
    for name, models in (("v1", [RANKER]), ("v2", [RANKER, SPOTTER])):
        emit(cli, *models, output=f"r/{name}")
        write(f"locks/{name}.lock", Path(f"r/{name}/selbuild.lock").read_text())
    write("locks/poetry.lock", "[[package]]")
    arguments = [RANKER, SPOTTER, *(f"--against={build}" for build in builds)]
    found = report(cli, *arguments)
    assert {Path(name).stem: runs for name, runs in found["builds"].items()} == {
        "v1": {"feed_ranker": True, "keyword_spotter": False},
        "v2": {"feed_ranker": True, "keyword_spotter": True},
    }
    assert {Path(name).stem for f in found["findings"] for name in f["builds"]} == {"v1"}
    for format in ("text", "markdown", "github"):
        done = cli("check", *arguments, "--format", format)
        assert done.code == 1
        assert re.search(r"keyword_spotter\W+(runs\W+)?FAILS", done.out), format


def test_an_excluded_model_is_no_part_of_a_build(cli):
    for model in (RANKER, SPOTTER):
        shutil.copy(model, write(f"models/{model.name}", ""))
    arguments = [f"models/{SPOTTER.name}", "--against", "models"]
    assert cli("check", *arguments).code == 0
    assert cli("check", *arguments, "--exclude", SPOTTER.name).code == 1
    assert "unused-exclude" in cli("check", *arguments, "--exclude", "spoter.pte").err
    log = write("crash.log", "failed with status 0x14")
    assert "selection is at fault" in cli("diagnose", log, *arguments, "--exclude=key*").out


def test_an_exclusion_need_not_match_in_the_build(cli):
    for folder in ("new", "old"):
        shutil.copy(RANKER, write(f"{folder}/ranker.pte", ""))
    write("new/labels.txt", "tench")
    assert cli("check", "new", "--against=old", "--exclude=labels.txt", "--strict").code == 0


def test_no_repeated_option_is_dropped_in_silence(cli):
    write("a.yaml", "deny: {operators: [aten::addmm]}")
    write("b.yaml", "budgets: {operators: 1}")
    found = codes(cli, RANKER, "--policy", "a.yaml", "--policy", "b.yaml")
    assert [code for code, _ in found] == ["denied-operator", "over-budget"]
    assert "error[repeated-option]" in cli("merge", RANKER, "-o", "x.yaml", "--output=y.yaml").err
    assert cli("merge", RANKER, "-o", "x.yaml", "-o", "x.yaml").err == ""
    flags = ("--output_path=o.yaml", "--root_ops=a::b", "--root-ops=a::c")
    assert "error[repeated-option]" in cli("compat", "gen_oplist", *flags).err


@pytest.mark.parametrize("has_lock", [True, False])
def test_a_build_is_judged_by_the_rules_of_its_checkout(cli, has_lock):
    with_kernels(make_checkout(Path("et")), fill_scalar_out=True, le_scalar_out=False)
    program("in/fill.yaml", "aten::fill.Scalar_out", "Float(0) int Float(0) Float(0)")
    program("in/le.yaml", "aten::le.Scalar_out", "Float(0) float Bool(0) Bool(0)")
    emit(cli, "in", "--runtime-src", "et")
    if not has_lock:
        Path("gen/selbuild.lock").unlink()
    assert codes(cli, "in", "--against", "gen") == []
    program("new.yaml", "aten::fill.Scalar_out", "Float(0) float Float(0) Float(0)")
    (found,) = report(cli, "new.yaml", "--against", "gen")["findings"]
    assert found["message"].startswith("aten::fill.Scalar_out needs Double")


@pytest.mark.parametrize("name", ["aten::conv2d.out", "executorch_prim::sub.Scalar"])
def test_an_operator_that_the_checkout_has_no_kernel_for(cli, name):
    arguments = (program("m.yaml", name), "--runtime-src", make_checkout(Path("et")))
    assert cli("emit", *arguments, "-o", "gen", "--strict").code == 1
    assert "warning[no-kernel]" in emit(cli, *arguments)
    assert codes(cli, "m.yaml", "--against", "gen") == [("no-kernel", name)]


def test_a_kernel_that_was_not_seen_is_named_on_the_verdicts_line(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    emit(cli, program("m.yaml", "acme::conv2d.out"))
    verdict = "Passed: 1 model; not judged: whether there is a kernel for acme::conv2d.out\n"
    assert verdict in cli("check", "m.yaml", "--against", "gen").out
    assert "not judged: whether the models run" in cli("check", "m.yaml").out


def test_a_backend_must_be_known_to_be_linked(cli):
    write("m.yaml", {"debug_info": ["selbuild/1 delegate VulkanBackend"]})
    emit(cli, RANKER)
    assert codes(cli, "m.yaml", "--against", "gen") == [("backend-missing", "VulkanBackend")]
    assert codes(cli, "m.yaml", "--against", "gen", "--links", "VulkanBackend") == []
    emit(cli, RANKER, "--links", "VulkanBackend,optimized")
    assert (lock()["backends"], lock()["libraries"]) == (
        ["VulkanBackend"],
        ["optimized", "portable"],
    )
    assert codes(cli, "m.yaml", "--against", "gen") == []


@pytest.mark.parametrize(
    ("link", "meant"),
    [("xnnpack", "XnnpackBackend"), ("quantised", "quantized"), ("CudaBakend", "CudaBackend")],
)
def test_a_misspelled_link_is_refused(cli, link, meant):
    done = cli("emit", RANKER, "--links", f"AcmeBackend,{link}", "-o", "gen")
    assert (done.code, re.findall("did you mean '(.*)'", done.err)) == (2, [meant])
    assert not Path("gen").exists()


def test_a_vendors_link_is_taken(cli):
    write("m.yaml", {"operators": {"torchaudio::lfilter.out": operator()}})
    emit(cli, RANKER, "m.yaml", "--links", "AcmeBackend,torchaudio,acme")
    assert {"AcmeBackend", "torchaudio", "acme"} < {*lock()["backends"], *lock()["libraries"]}


def test_the_quantized_library_is_named(cli):
    model = program("m.yaml", QUANTIZE, "Float(0) float int int int int Char(0) Char(0)")
    assert "must link these kernel libraries: quantized" in emit(cli, model, "--kernels", PORTABLE)
    assert "link the quantized library" in cli("check", model, "--kernels", PORTABLE).out
    emit(cli, write("all.yaml", "include_all_operators: true"), "--target", "executorch")
    assert codes(cli, model, "--against", "gen") == [("library-missing", "quantized")]
    assert codes(cli, model, "--against", "gen", "--links", "quantized") == []


@pytest.mark.parametrize("library", ["portable/functions.yaml", "quantized/quantized.yaml"])
def test_executorchs_own_kernels_are_recognised(library):
    implemented = load_catalog("none", [KERNELS / library]).implemented
    assert all(is_stock(kernel) for kernels in implemented.values() for kernel in kernels)
    assert set(map(library_of, implemented)) == {Path(library).parent.name}


@pytest.mark.parametrize("build", ["up", "up/selected_operators.yaml"])
def test_upstreams_selector_is_judged_by_what_upstream_does_with_it(cli, build):
    Path("up").mkdir()
    gen_oplist("up/selected_operators.yaml", root_ops="aten::add,aten::relu.out,aten::copy_")
    done = cli("check", program("m.yaml", "aten::add.out"), "--against", build)
    assert (done.code, "aten::add.out is not in the build" in done.out) == (1, True)
    done = cli("check", program("m.yaml", "aten::relu.out"), "--against", build, "--aten=none")
    assert (done.code, done.err, "not judged: dtypes" in done.out) == (0, "", True)


@pytest.mark.parametrize("function", ["impl::HiFi::mul_out", "torch::executor::fast_mul_out"])
def test_a_vendors_kernel_keeps_every_dtype(cli, function):
    write("lib.yaml", [{"op": "mul.out", "kernels": [{"arg_meta": None, "kernel_name": function}]}])
    program("in/a.yaml", "aten::mul.out")
    program("in/b.yaml", "aten::relu.out")
    emit(cli, "in", output="stock")
    assert "no dtype rule for aten::mul.out" in emit(cli, "in", "--kernels", "lib.yaml")
    kept = lock()["dtypes"]["labels"]
    assert (len(kept["mul.out"]), len(kept["mul.Scalar_out"]), kept["relu.out"]) == (
        30,
        30,
        ["Float"],
    )
    found = codes(cli, "in/a.yaml", "--against", "stock", "--kernels", "lib.yaml")
    assert found == [("unrestricted", "aten::mul.out")]


@pytest.mark.parametrize(("dtypes", "has_general"), [(["Float"], True), (["Float", "Half"], False)])
def test_several_kernels_are_refused_as_the_generator_refuses_them(
    cli, monkeypatch, dtypes, has_general
):
    from executorch.codegen import gen

    kernels = [{"arg_meta": {"self": ["T", "D"], "out": ["T", "D"]}, "kernel_name": "my::relu"}]
    kernels += [{"arg_meta": None, "kernel_name": "my::any_relu"}] * has_general
    aliases = {"type_alias": {"T": dtypes}, "dim_order_alias": {"D": [0, 1]}}
    write("lib.yaml", [{"op": "relu.out", "kernels": kernels, **aliases}])
    model = program("m.yaml", "aten::relu.out")
    assert ("several-kernels", "aten::relu.out") in codes(cli, model, "--kernels", "lib.yaml")
    write("aten.yaml", "- func: relu.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)\n")
    tags = package_dir("torchgen") / "packaged/ATen/native/tags.yaml"
    flags = ["--aten-yaml-path=aten.yaml", f"--tags-path={tags}", "--functions-yaml-path=lib.yaml"]
    monkeypatch.setattr(sys, "argv", ["gen", *flags, "--install-dir=out", "--source-path=."])
    with pytest.raises(AssertionError, match="more than one kernels"):
        gen.main()


def test_a_list_of_names_keeps_every_prim_operator(cli):
    emit(cli, RANKER, write("m.txt", "aten::add.out"))
    assert lock()["prim_operators"] is None
    assert "#undef" in Path("gen/selected_prim_ops.h").read_text()


def test_pytorch_keeps_the_classes_that_may_be_needed(cli):
    write("in/a.yaml", {"operators": {"quantized::linear": operator()}})
    write("in/b.yaml", {"custom_classes": ["Foo"]})
    emit(cli, "in")
    assert lock()["custom_classes"] is None
    operators = dict.fromkeys(["quantized::conv2d.new", "prepacked::linear_clamp_run"], operator())
    emit(cli, write("m.yaml", {"operators": operators, "kernel_metadata": {"k": ["Float"]}}))
    assert lock()["custom_classes"] == ["Conv2dPackedParamsBase", "LinearOpContext"]
    Path("gen/selbuild.lock").unlink()
    header = Path("gen/selected_mobile_ops.h")
    write(header, header.read_text().replace("LinearOpContext;", ""))
    assert codes(cli, "m.yaml", "--against", "gen") == [("class-missing", "LinearOpContext")]


@pytest.mark.parametrize("aten", [(), ("--aten", "none")])
@pytest.mark.parametrize(
    ("pattern", "name"),
    [("aten::add.Tensor", "aten::add.out"), ("aten::permute", "aten::permute_copy.out")],
)
def test_a_policy_denies_what_export_makes_of_a_name(cli, pattern, name, aten):
    write("p.yaml", {"deny": {"operators": [pattern]}})
    found = codes(cli, program("m.yaml", name), "--policy", "p.yaml", *aten)
    assert found == [("denied-operator", name)]


@pytest.mark.parametrize(
    ("pattern", "hint"),
    [("aten::admm", "aten::addmm"), ("aten::ftt_*", "spelling"), ("aten::conv2d", "export breaks")],
)
def test_a_rule_that_can_deny_nothing_is_pointed_out(cli, pattern, hint):
    done = cli("check", RANKER, "--policy", write("p.yaml", f"deny:\n  operators: [{pattern}]"))
    assert (done.err.partition("]")[0], hint in done.err) == (
        "p.yaml:2:15: warning[idle-rule",
        True,
    )
    assert "not judged: the policy's rule" in done.out


def test_a_denied_dtype_counts_inside_a_delegate(cli):
    write("p.yaml", "deny: {dtypes: [Char]}")
    fp32, int8 = (FIXTURES / f"delegated/classifier_{kind}.pte" for kind in ("fp32", "int8"))
    found = report(cli, fp32, "--policy", "p.yaml")
    assert (found["passed"], found["unjudged"]) == (True, [])
    assert (
        "runs in XnnpackBackend with Char"
        in report(cli, int8, "--policy", "p.yaml")["findings"][0]["message"]
    )
    write("m.yaml", {"debug_info": ["selbuild/1 delegate VulkanBackend"]})
    assert report(cli, "m.yaml", "--policy", "p.yaml")["unjudged"] == [
        "the policy's dtypes inside VulkanBackend"
    ]


def test_reports_policies_and_header_agree_on_a_custom_operator(cli):
    model = program("m.yaml", "lab::warp.out")
    emit(cli, model)
    assert "keeps everything" in Path("gen/selected_op_variants.h").read_text()
    (entry,) = report(cli, model, command="inspect")["unrestricted"]
    assert entry["what"] == "every dtype of lab::warp.out"
    write("p.yaml", "deny: {dtypes: [Double]}")
    assert codes(cli, model, "--policy", "p.yaml") == [("denied-dtype", "lab::warp.out")]


@pytest.mark.parametrize(
    ("options", "target"), [((), "pytorch"), (("--kernels", PORTABLE), "executorch")]
)
def test_every_command_guesses_the_same_runtime(cli, options, target):
    write("m.txt", "aten::relu")
    commands = (("check", "m.txt"), ("why", "relu", "m.txt"), ("diff", "m.txt", "m.txt"))
    guesses = {report(cli, *words, *options, command=name)["target"] for name, *words in commands}
    assert guesses == {target}
    assert f"this {target} build" in cli("ops", "m.txt", *options).out.lower()
    assert "--target" in cli("emit", "m.txt", *options, "-o", "gen").err


@pytest.mark.parametrize("target", ["executorch", "pytorch"])
def test_a_lock_is_the_same_anywhere_fits_its_schema_and_renders_its_files(cli, target):
    from selbuild.lock import read_lock
    from selbuild.runtime import runtime_named

    inputs = sorted((FIXTURES / ("models" if target == "executorch" else "selectors")).glob("*.*"))
    emit(cli, *inputs, "--target", target)
    shutil.copytree(inputs[0].parent, "elsewhere")
    emit(
        cli, *sorted(Path("elsewhere").iterdir(), reverse=True), "--target", target, output="again"
    )
    assert Path("gen/selbuild.lock").read_bytes() == Path("again/selbuild.lock").read_bytes()
    jsonschema.validate(lock(), json.loads((ROOT / "schemas/lock.schema.json").read_text()))
    build = read_lock(Path("gen/selbuild.lock"))
    assert len(build.models) == 5
    files = runtime_named(target).render(build)
    assert all(Path("gen", name).read_text() == text for name, text in files.items())


def test_a_lock_that_disagrees_with_its_files_is_not_trusted(cli):
    emit(cli, RANKER)
    emit(cli, RANKER, SPOTTER, output="larger")
    for path in Path("gen").rglob("*.*"):
        write(path, path.read_text().replace("\n", "\r\n"))
    assert cli("check", RANKER, "--against", "gen").err == ""
    shutil.copy("larger/selbuild.lock", "gen")
    done = cli("check", SPOTTER, "--against", "gen")
    assert (done.code, "gen/selbuild.lock: error[stale-lock]" in done.err) == (2, True)
    for change, problem in (
        ({"backends": ["VulkanBackend"]}, "error[stale-lock]"),
        ({"version": 3, "new": 1}, "v.lock:1:13: error[unsupported-version]"),
        ({"registry_size": "many"}, "error[wrong-type]"),
    ):
        done = cli("check", RANKER, "--against", write("v.lock", json.dumps(lock() | change)))
        assert (done.code, done.err.count("error["), problem in done.err) == (2, 1, True), done.err
