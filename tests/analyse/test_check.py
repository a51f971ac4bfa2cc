"""`check`: builds, kernel libraries, policies, and the forms of its report."""

import json
import re
from pathlib import Path

import pytest
import yaml
from checkout import make_checkout
from executorch.codegen.tools.gen_oplist import gen_oplist
from executorch.codegen.tools.gen_selected_op_variants import write_selected_op_variants
from support import FIXTURES, ROOT, operator, package_dir, write

MODELS = FIXTURES / "models"
PORTABLE = package_dir("executorch") / "kernels/portable/functions.yaml"


def findings(cli, *arguments):
    done = cli("check", *arguments, "--format", "json")
    report = json.loads(done.out)
    assert done.code == (not report["passed"])
    return report["findings"]


def messages(cli, *arguments):
    return [finding["message"] for finding in findings(cli, *arguments)]


def program(path, name, *calls):
    """A selector with all that a program's reader keeps."""
    from selbuild.model.call import Call

    keys = {name: [str(Call.parse(call).key) for call in calls]}
    notes = [f"selbuild/1 call {name} {call}" for call in calls]
    return write(
        path, {"operators": {name: operator()}, "et_kernel_metadata": keys, "debug_info": notes}
    )


def add(dtype, dims="0,1"):
    tensor = f"{dtype}({dims})"
    return f"{tensor} {tensor} int {tensor} {tensor}"


def emit(cli, *arguments, target="executorch"):
    assert cli("emit", *arguments, "--target", target, "-o", "gen").code == 0


def test_report_names_the_model_the_place_and_the_fix(cli):
    write("old.yaml", "operators:\n  aten::relu: {include_all_overloads: false}\n")
    write("new.yaml", "operators:\n  aten::relu.out:\n  aten::mul.Tensor:\n")
    assert cli("check", "new.yaml", "--against", "old.yaml").out == (
        "error[operator-missing]: Missing operators (2)\n"
        "  new (new.yaml)\n"
        "    aten::mul.Tensor is not in the build  (line 3)\n"
        "    aten::relu.out is not in the build  (line 2)\n"
        "  fix: emit again with these models among the inputs, and ship that runtime\n"
        "       before them\n"
        "\n"
        "Failed: 2 errors, in new\n"
        "  build  old.yaml (PyTorch)\n"
    )


def test_a_promoted_dtype_is_missed_by_upstreams_header(cli):
    program("half.yaml", "aten::add.out", add("Half"))
    write("up/selected_operators.yaml", Path("half.yaml").read_text())
    write_selected_op_variants("half.yaml", "up")
    assert messages(cli, "half.yaml", "--against", "up") == [
        "aten::add.out needs Float (by promotion)"
    ]
    assert messages(cli, "half.yaml", "--against", "half.yaml") == []


def test_upstreams_directory_without_headers_is_a_selector(cli):
    Path("up").mkdir()
    gen_oplist("up/selected_operators.yaml", model_file_path=str(MODELS / "feed_ranker.pte"))
    assert messages(cli, MODELS / "feed_ranker.pte", "--against", "up") == []
    assert "aten::gelu.out is not in the build" in messages(cli, MODELS, "--against", "up")


def test_the_headers_decide_and_not_the_selector_file(cli):
    program("in/a.yaml", "aten::add.out", add("Half"))
    write("in/b.yaml", {"operators": {"aten::sym_size.int": operator()}})
    emit(cli, "in")
    Path("gen/selbuild.lock").unlink()
    for name, old, new in (
        ("selected_op_variants.h", '"add.out", Half | Float', '"add.out", Float'),
        ("selected_prim_ops.h", "#define INCLUDE_ATEN_SYM", "// #define INCLUDE_ATEN_SYM"),
    ):
        write(f"gen/{name}", Path("gen", name).read_text().replace(old, new))
    assert messages(cli, "in", "--against", "gen") == [
        "aten::sym_size.int is not in the build",
        "aten::add.out needs Half",
    ]


def test_a_header_fitted_to_a_checkout_is_judged_by_that_checkouts_labels(cli):
    kernel = 'Tensor& {}_out(Tensor& out) {{ ET_SWITCH_REAL_TYPES(t, c, "{}", T, [&] {{}}); }}\n'
    source = kernel.format("flip", "mirror") + kernel.format("mul", "flip_out")
    write(make_checkout(Path("checkout")) / "kernels/portable/cpu/ops.cpp", source)
    program("in/a.yaml", "aten::flip.out", "Long(0) other Long(0) Long(0)")
    program("in/b.yaml", "aten::mul.out", "Float(0) Float(0) Float(0) Float(0)")
    emit(cli, "in", "--runtime-src", "checkout")
    assert '{"flip_out", Float}' in Path("gen/selected_op_variants.h").read_text()
    assert messages(cli, "in", "--against", "gen") == []
    program("new.yaml", "aten::flip.out", "Float(0) other Float(0) Float(0)")
    assert messages(cli, "new.yaml", "--against", "gen") == ["aten::flip.out needs Float"]


def test_a_tracing_header_refuses_no_dtype(cli):
    emit(cli, program("a.yaml", "aten::add.out", add("Long")), "--trace")
    assert messages(cli, program("b.yaml", "aten::add.out", add("Half")), "--against", "gen") == []


def test_a_pytorch_header_in_upstreams_form(cli):
    model = {"operators": {"a::b": operator(), "a::c": operator()}}
    write("m.yaml", model | {"kernel_metadata": {"k": ["Float", "Int"], "other": ["Int"]}})
    write("build/ATen/selected_operators.yaml", model)
    write(
        "build/ATen/selected_mobile_ops.h",
        "#define TORCH_OPERATOR_WHITELIST a::b; a::c;\n"
        "constexpr bool should_include_kernel_dtype(const char *s, at::ScalarType scalar_type) {\n"
        "  auto kernel_tag_sv = std::string_view(s);\n"
        '  if (kernel_tag_sv.compare("k") == 0) { return scalar_type == at::ScalarType::Int; }\n'
        '  else if (kernel_tag_sv.compare("other") == 0) {\n'
        "    return scalar_type == at::ScalarType::Half || scalar_type == at::ScalarType::Int;\n"
        "  }\n  return false;\n}\n",
    )
    assert messages(cli, "m.yaml", "--against", "build") == [
        "a::c is not in the build",
        "k needs Float",
    ]


def test_roots_training_families_and_instructions(cli):
    operators = {"aten::mul.out": operator(root=False), "aten::sub.out": operator()}
    write("build.yaml", {"operators": operators | {"aten::relu": operator()}})
    operators = {"aten::mul.out": operator(), "aten::sub.out": operator(training=True)}
    write("in/a.yaml", {"operators": operators})
    write("in/b.txt", "aten::relu prim::Constant")
    found = findings(cli, "in", "--against", "build.yaml", "--target", "pytorch")
    assert [(f["code"], f["models"]) for f in found] == [
        ("operator-missing", ["b"]),
        ("not-root", ["a"]),
        ("not-for-training", ["a"]),
    ]
    assert found[0]["message"].endswith("not in the build: aten::relu.out")


def test_a_functional_name_needs_its_out_variant(cli):
    write("build.txt", "aten::add.out aten::mul.out")
    write("m.txt", "aten::add.Tensor aten::sub.Tensor")
    assert messages(cli, "m.txt", "--against", "build.txt", "--target", "executorch") == [
        "aten::sub.Tensor runs as aten::sub.out, which is not in the build"
    ]


def test_a_list_may_need_any_dtype_and_any_prim_operator(cli):
    emit(cli, MODELS)
    found = findings(cli, write("m.txt", "aten::add.out"), "--against", "gen")
    assert [(f["code"], f["subject"]) for f in found] == [
        ("unrestricted", "aten::add.out"),
        ("unrestricted", "prim operators"),
    ]


def test_names_are_checked_with_no_option(cli):
    write("m.txt", "aten::Bool.int\naten::rellu\nmy::own\n")
    (found,) = findings(cli, "m.txt")
    assert (found["severity"], found["subject"]) == ("error", "aten::rellu")
    assert (found["locations"][0]["line"], "aten::relu" in found["fix"]) == (2, True)
    assert cli("check", "m.txt", "--against", "m.txt").code == 0
    assert "no-catalog" in cli("check", "m.txt", "--aten", "none").err


def test_all_unreadable_files_are_reported_together(cli):
    write("gen/selected_mobile_ops.h", "int x;")
    write("gen/selected_operators.yaml", "operators: {}")
    write("p.yaml", "deny: {dtypes: [Doubel]}")
    done = cli("check", "no.pte", "--against", "gen", "--policy", "p.yaml", "--kernels", "no.yaml")
    assert (done.code, done.out) == (2, "")
    assert re.findall(r"^(\S+?):.*error\[", done.err, re.MULTILINE) == [
        *("no.pte", "gen/selected_mobile_ops.h", "p.yaml", "no.yaml")
    ]


def test_a_directory_tells_its_runtime(cli):
    emit(cli, MODELS)
    assert cli("check", MODELS, "--against", "gen", "--target", "pytorch").code == 2
    (found,) = findings(cli, FIXTURES / "pytorch/classifier.ptl", "--against", "gen")
    assert found["code"] == "other-runtime"
    traced = write("m.yaml", {"operators": {"a::b": None}, "kernel_metadata": {"k": ["Int"]}})
    assert "other-runtime" in cli("check", traced, "--against", "gen").err


def specialised(*arguments, dtypes=("Float",), dims=(0, 1)):
    kernel = {"arg_meta": {name: ["T", "D"] for name in arguments}, "kernel_name": "my::add"}
    aliases = {"type_alias": {"T": list(dtypes)}, "dim_order_alias": {"D": list(dims)}}
    return write("lib.yaml", [{"op": "add.out", "kernels": [kernel], **aliases}])


def test_libraries_serve_the_examples_and_lack_others(cli):
    assert messages(cli, MODELS, "--kernels", PORTABLE) == []
    write("m.txt", "aten::sym_size.int aten::mul aten::sum.out aten::tanhh.out")
    missing = [f for f in findings(cli, "m.txt", "--kernels", PORTABLE) if f["code"] == "no-kernel"]
    assert [finding["subject"] for finding in missing] == ["aten::sum.out", "aten::tanhh.out"]
    assert "other overloads are: aten::sum.IntList_out" in missing[0]["message"]
    assert "near names are: aten::tanh.out" in missing[1]["message"]


def test_only_selected_operators_clash(cli):
    kernels = [{"arg_meta": None, "kernel_name": "my::kernel"}]
    write("mine.yaml", [{"op": name, "kernels": kernels} for name in ("add.out", "acos.out")])
    (found,) = findings(cli, MODELS, "--kernels", PORTABLE, "--kernels", "mine.yaml")
    assert (found["code"], found["subject"]) == ("duplicate-kernel", "aten::add.out")
    assert all(place in found["message"] for place in ("functions.yaml:", "mine.yaml:"))


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (add("Float"), None),
        (add("Half"), "Half; its kernels take Float"),
        (add("Float", "1,0"), "the dim orders of Float(1,0) Float(1,0) Float(1,0) Float(1,0)"),
    ],
)
def test_specialised_kernels(cli, call, reason):
    library = specialised("self", "other", "out", "result")
    found = messages(cli, program("m.yaml", "aten::add.out", call), "--kernels", library)
    assert found == ([f"aten::add.out has no kernel for {reason}"] if reason else [])


def test_a_key_without_the_result_gets_its_own_fix(cli):
    model = program("m.yaml", "aten::add.out", add("Float"))
    (found,) = findings(cli, model, "--kernels", specialised("self", "other", "out"))
    assert "also counts the result" in found["fix"]


def test_a_specialised_kernel_must_be_in_the_build(cli):
    library = specialised("self", "other", "out", "result")
    emit(cli, program("old.yaml", "aten::add.out", add("Half")), "--kernels", library)
    model = program("new.yaml", "aten::add.out", add("Float"))
    found = findings(cli, model, "--against", "gen", "--kernels", library)
    assert [finding["code"] for finding in found] == ["kernel-missing"]


@pytest.mark.parametrize(
    ("pattern", "denied"),
    [
        ("aten::add", ["aten::add.Tensor"]),
        ("torch.ops.aten.add*", ["aten::add.Tensor", "aten::addmm.out"]),
        ("*.out", ["aten::addmm.out", "aten::relu", "my::op"]),
        ("aten::relu.out", ["aten::relu"]),
        ("my::op.unknown", ["my::op"]),
        ("aten::add.Scalar", []),
    ],
)
def test_denied_operators(cli, pattern, denied):
    write("m.txt", "aten::add.Tensor aten::addmm.out aten::relu my::op")
    write("p.yaml", {"deny": {"operators": [pattern]}})
    assert [f["subject"] for f in findings(cli, "m.txt", "--policy", "p.yaml")] == denied


def test_denied_dtypes_count_promotion_tags_and_unrestricted_inputs(cli):
    write("p.yaml", "deny:\n  dtypes: float32\n")
    program("half.yaml", "aten::add.out", add("Half"))
    write("traced.yaml", {"kernel_metadata": {"add_stub": ["Float", "Int"]}})
    write("names.txt", "aten::relu")
    found = [
        messages(cli, m, "--policy", "p.yaml") for m in ("half.yaml", "traced.yaml", "names.txt")
    ]
    assert found == [
        ["aten::add.out needs Float (by promotion), which is denied"],
        ["add_stub needs Float, which is denied"],
        ["these inputs keep every dtype, and so Float"],
    ]


def test_budgets_hold_at_the_limit_and_name_who_adds_most(cli):
    program("in/a.yaml", "aten::add.out", add("Half"), add("Int"))
    program("in/b.yaml", "aten::sub.out", add("Float"))
    write("in/p.yaml", "budgets:\n  operators: 2\n  kernel_variants: 4\n")
    assert "2 of 2 operators, 4 of 4 kernel" in cli("check", "in", "--policy", "in/p.yaml").out
    write("in/p.yaml", "budgets:\n  operators: 2\n  kernel_variants: 3\n")
    (found,) = findings(cli, "in", "--policy", "in/p.yaml")
    assert found["message"] == "4 kernel variants, 1 over the budget of 3"
    assert (found["locations"][0]["line"], found["fix"][-18:]) == (3, "a adds 3, b adds 1")
    write("all.yaml", "include_all_operators: true")
    assert len(findings(cli, "all.yaml", "--policy", "in/p.yaml")) == 2


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("version: 2\nnew: 1", "p.yaml:1:10: error[unsupported-version]"),
        ("budget: {}", "did you mean 'budgets'?"),
        ("budgets:\n  operators: -1", "p.yaml:2:14: error[wrong-type]"),
        ("budgets:\n  operators: true", "p.yaml:2:14: error[wrong-type]"),
        ("deny:\n  operators: [fft_*]", "p.yaml:2:15: error[bad-name]"),
        ("- aten::add", "error[wrong-type]"),
        ("", "error[empty-file]"),
    ],
)
def test_bad_policies(cli, text, problem):
    done = cli("check", MODELS, "--policy", write("p.yaml", text))
    assert (done.code, problem in done.err) == (2, True), done.err


def test_the_example_policy_fits_the_schema():
    import jsonschema

    schema = json.loads((ROOT / "schemas/policy.schema.json").read_text())
    jsonschema.validate(yaml.safe_load((ROOT / "docs/example-policy.yaml").read_text()), schema)


def test_users_text_stays_text(cli):
    name = "[red]a|b%0A\n::error::x"
    write("a,b:c.yaml", {"operators": {"a::b": operator() | {"debug_info": [name]}}})
    write("old.yaml", {"operators": {"a::c": operator()}})
    arguments = ("check", "a,b:c.yaml", "--against", "old.yaml", "--format")
    notice, annotation = cli(*arguments, "github").out.splitlines()
    assert annotation.startswith("::error file=a%2Cb%3Ac.yaml,line=2,col=3,title=selbuild oper")
    assert "models: [red]a|b%250A\\n::error::x%0Abuilds: old.yaml%0Afix: " in annotation
    assert notice.startswith("::notice ")
    assert r"| \[red\]a\|b%0A\\n::error::x |" in cli(*arguments, "markdown").out
    assert "  [red]a|b%0A\\n::error::x (a,b:c.yaml)\n" in cli(*arguments, "text").out


def test_hundreds_of_findings_fit_the_terminal_and_a_comment(cli):
    for model in range(30):
        names = (
            f"my::operator_with_a_long_name_{n}.out" for n in range(model * 20, model * 20 + 200)
        )
        write(f"in/model_{model}.txt", "\n".join(names))
    arguments = ("check", "in", "--against", "in/model_0.txt")
    lines = cli(*arguments).out.splitlines()
    assert sum("is not in the build" in line for line in lines) == 580
    assert max(map(len, lines)) <= 80
    comment = cli(*arguments, "--format", "markdown").out
    assert (len(comment) < 32_000, "more; the text and JSON" in comment) == (True, True)
