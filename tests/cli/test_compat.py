"""`selbuild compat`, side by side with the scripts in ExecuTorch's wheel.

PyTorch's two scripts are not in its wheel; torchgen, which they wrap, is the reference for them.
"""

import importlib
import re
from functools import reduce
from pathlib import Path

import pytest
from checkout import prim_table
from executorch_cpp import FLAGS
from support import FIXTURES, operator, package_dir, run_ok, write
from torchgen.selective_build.selector import SelectiveBuilder, combine_selective_builders

import selbuild
from selbuild.cli.compat import SCRIPTS

MODELS = FIXTURES / "models"
KERNELS = package_dir("executorch") / "kernels"
YAML = "selected_operators.yaml"


def upstream(script, *arguments):
    importlib.import_module(f"executorch.codegen.tools.{script}").main(list(map(str, arguments)))


@pytest.fixture
def both(cli):
    """Runs a script and its stand-in with `OUT` as the output, and returns both texts."""

    def run(script, name, *arguments):
        for side in ("theirs", "ours"):
            Path(side).mkdir(exist_ok=True)
        upstream(script, *(str(word).replace("OUT", "theirs") for word in arguments))
        result = cli("compat", script, *(str(word).replace("OUT", "ours") for word in arguments))
        assert result.code == 0, result.err
        return Path("theirs", name).read_text(), Path("ours", name).read_text()

    return run


def meaning(selector):
    """What torchgen reads, without the remarks and the order."""
    if isinstance(selector, str):
        selector = SelectiveBuilder.from_yaml_str(selector)
    data = selector.to_dict()
    data.pop("debug_info", None)
    for entry in data["operators"].values():
        entry.pop("debug_info", None)
    for section in ("et_kernel_metadata", "kernel_metadata"):
        data[section] = {name: set(values) for name, values in data[section].items()}
    return data


def oplist(directory, *arguments):
    Path(directory).mkdir()
    upstream("gen_oplist", "--output_path", directory, *arguments)
    return Path(directory, YAML)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--include_all_operators"],
        ["--include-all-operators"],
        ["--root_ops=aten::add.out, aten::mm.out,executorch_prim::et_view.default,"],
        ["--root_ops", "aten::add aten::mm.out"],
        ["--ops_dict", '{"aten::add.out": ["Float", "v1/3;0,1|3;0,1"], "aten::mm.out": []}'],
        ["--ops_schema_yaml_path", KERNELS / "portable/functions.yaml"],
        ["--ops_schema_yaml_path", KERNELS / "quantized/quantized.yaml", "--root_ops=a::b.out"],
        *(["--model_file_path", model] for model in sorted(MODELS.glob("*.pte"))),
        ["--model_file", MODELS / "feed_ranker.pte", "--root_ops", "aten::mm.out"],
    ],
    ids=lambda arguments: Path(str(arguments[-1])).name[:30] if arguments else "nothing",
)
def test_gen_oplist(both, arguments):
    theirs, ours = both("gen_oplist", YAML, "--output_path=OUT", *arguments)
    assert meaning(ours) == meaning(theirs)


def test_gen_all_oplist(both):
    first = oplist("a", "--model_file_path", MODELS / "feed_ranker.pte")
    second = oplist("b", "--model_file_path", MODELS / "smart_reply.pte")
    write(second.with_name("unrelated.yaml"), ["aten::unrelated"])
    write("list", f"{first} {second.parent}\n{oplist('c')}\n")
    write("prims", "//one:target\n")
    flags = ["--output_dir", "OUT", "--DEBUG_ONLY_check_prim_ops", "@prims"]
    for models in ("@list", first):
        theirs, ours = both("gen_all_oplist", YAML, "--model-file-list-path", models, *flags)
        assert meaning(ours) == meaning(theirs)


@pytest.mark.parametrize(
    ("all_overloads", "flags", "message"),
    [
        (True, [], "a.yaml:2:3: error[all-overloads]"),
        (False, ["--check_ops_not_overlapping"], "aten::mm.out is also selected by a.yaml"),
        (False, ["--DEBUG-ONLY-check-prim-ops=@list"], "registers the prim operators"),
    ],
)
def test_gen_all_oplist_refuses_what_the_script_does(cli, all_overloads, flags, message):
    write("a.yaml", {"operators": {"aten::mm.out": operator(all_overloads=all_overloads)}})
    write("b.yaml", {"operators": {"aten::mm.out": operator()}})
    write("list", "a.yaml b.yaml")
    arguments = ["--output_dir=.", "--model_file_list_path=@list"]
    with pytest.raises(Exception, match=r"overloads|2 models|more than 1"):
        upstream("gen_all_oplist", *arguments, *flags)
    result = cli("compat", "gen_all_oplist", *arguments, *flags)
    assert (result.code, Path(YAML).exists()) == (1, False)
    assert message in result.err
    assert cli("compat", "gen_all_oplist", *arguments, "--allow_include_all_overloads").code == 0


def test_gen_selected_op_variants_keeps_all_that_the_script_does_and_promoted_dtypes(both):
    selector = oplist("a", "--model_file_path", MODELS / "smart_reply.pte")
    # ExecuTorch's own CMake abbreviates the first flag so.
    flags = [f"--yaml-file={selector}", "--output-dir=OUT/"]
    both("gen_selected_op_variants", "selected_op_variants.h", *flags)
    source = """
        #include <executorch/runtime/core/exec_aten/exec_aten.h>
        #include <string_view>
        #include "ours/selected_op_variants.h"
        namespace theirs {
        #include "theirs/selected_op_variants.h"
        }
        using T = executorch::aten::ScalarType;
        constexpr bool covers(const char* label) {
          for (int code = 0; code < 30; ++code)
            if (theirs::should_include_kernel_dtype(label, T(code)) &&
                !should_include_kernel_dtype(label, T(code))) return false;
          return true;
        }
        static_assert(covers("add.out") && covers("mul.out") && covers("addmm.out"));
        static_assert(!theirs::should_include_kernel_dtype("mul.out", T::Float));
        static_assert(should_include_kernel_dtype("mul.out", T::Float));
        static_assert(!should_include_kernel_dtype("mul.out", T::Short));
    """
    run_ok("g++", *FLAGS, "-fsyntax-only", write("check.cpp", source))


def test_gen_selected_prim_ops(both):
    def defined(*flags):
        texts = both("gen_selected_prim_ops", "selected_prim_ops.h", "--output_dir=OUT", *flags)
        return [set(re.findall(r"#define (\w+)", text)) for text in texts]

    theirs, ours = defined("--prim_op_names=aten::sym_size.int, my::__own.thing")
    assert ours == theirs
    assert defined("--prim-op-names=") == [set(), set()]
    selector = oplist("a", "--root_ops=aten::mm.out,executorch_prim::et_view.default")
    theirs, ours = defined("--op-selection-yaml-path", selector, "--prim-op-names=aten::sym_numel")
    assert ours == theirs - {"INCLUDE_ATEN_MM_OUT"}


@pytest.mark.parametrize("flag", ["--root_ops=aten::mm.out", "--include_all_operators"])
def test_gen_max_kernel_num(both, flag):
    table = prim_table('Kernel("aten::a", run),', "Kernel(\n      kName, run),")
    write("prims.cpp", f"auto unused = Kernel(other);\n{table}")
    model = oplist("a", "--model_file_path", MODELS / "smart_reply.pte")
    flags = ["--oplist-yaml", model, "--oplist_yaml", oplist("b", flag), "--oplist-yaml", model]
    flags += ["--prim_ops_source=prims.cpp", "--output_path=OUT/new/count.h"]
    theirs, ours = both("gen_max_kernel_num", "new/count.h", *flags)
    assert re.findall("#define.*", ours) == re.findall("#define.*", theirs)
    assert ("#define" in ours) == flag.startswith("--root")


def allowlist(path="out/selected_mobile_ops.h"):
    text = Path(path).read_text().replace("\\\n", "")
    return set(re.findall(r"([\w:.]+);", re.search("#define TORCH_OPERATOR_WHITELIST.*", text)[0]))


@pytest.mark.parametrize("name", ["gen_oplist", "pytorch.gen_oplist"])
def test_pytorchs_gen_oplist(cli, name):
    selectors = [
        {
            "operators": {"aten::relu": operator(), "aten::empty": operator(root=False)},
            "kernel_metadata": {"relu_cpu": ["Float"]},
            "custom_classes": ["LinearOpContext"],
        },
        {
            "operators": {"aten::add.Tensor": operator(training=True)},
            "kernel_metadata": {"relu_cpu": ["Int"], "add_stub": ["Long"]},
        },
    ]
    write("list", " ".join(str(write(f"{n}.yaml", data)) for n, data in enumerate(selectors)))
    assert cli("compat", name, "--model_file_list_path", "@list", "--output-dir=out").code == 0
    expected = reduce(combine_selective_builders, map(SelectiveBuilder.from_yaml_dict, selectors))
    assert meaning(Path("out", YAML).read_text()) == meaning(expected)
    assert allowlist() == {"aten::relu", "aten::add.Tensor"}
    assert {path.name for path in Path("out").iterdir()} == {YAML, "selected_mobile_ops.h"}


def test_pytorchs_gen_oplist_writes_families_out_only_if_allowed(cli):
    write("a.yaml", {"operators": {"aten::add": operator(all_overloads=True)}})
    arguments = ["compat", "gen_oplist", "--output_dir=out", "--model_file_list_path=a.yaml"]
    assert (cli(*arguments).code, Path("out").exists()) == (1, False)
    assert cli(*arguments, "--allow_include_all_overloads").code == 0
    assert {"aten::add.Tensor", "aten::add.int"} <= allowlist()


def test_pytorchs_gen_oplist_takes_an_empty_list(cli):
    write("list", "")
    result = cli("compat", "gen_oplist", "--output_dir=out", "--model_file_list_path=@list")
    assert (result.code, allowlist()) == (0, set())
    assert "warning[selects-nothing]" in result.err


@pytest.mark.parametrize(
    "flags", ["-p -o", "--yaml_file_path --output_file_path", "--yaml-file-path --output-file-path"]
)
def test_gen_selected_mobile_ops_header(cli, flags):
    names = ["aten::add.Tensor", "aten::relu", "prepacked::linear_clamp_run"]
    read, written = flags.split()
    script = "gen_selected_mobile_ops_header"
    result = cli("compat", script, read, write("ops.yaml", names), written, "out")
    assert (result.code, result.err, allowlist()) == (0, "", set(names))
    assert "{\n  return true;\n}" in Path("out/selected_mobile_ops.h").read_text()


@pytest.mark.parametrize("script", SCRIPTS)
def test_each_script_has_help_and_needs_flags(cli, script):
    helped, bare = cli("compat", script, "--help"), cli("compat", script)
    assert (helped.code, bare.code) == (0, 2)
    assert f"usage: selbuild compat {script}" in helped.out
    assert "error[usage]" in bare.err


def test_mistakes_are_reported_together_and_write_nothing(cli):
    flags = ["--root_ops=add.out", '--ops_dict={"aten::mm.out": ["Flaot"]}', "--model_file_path=no"]
    result = cli("compat", "gen_oplist", "--output_path=out.yaml", *flags)
    assert (result.code, Path("out.yaml").exists()) == (2, False)
    for part in ("did you mean 'aten::add.out'", "did you mean 'Float'", "no: error[unreadable]"):
        assert part in result.err
    assert "did you mean 'gen_oplist'" in cli("compat", "gen_oplist.py").err


def test_gen_max_kernel_num_reads_every_selector_even_if_it_gives_no_count(cli):
    flags = [f"--oplist-yaml={path}" for path in (oplist("a", "--include_all_operators"), "x", "y")]
    write("prims.cpp", "")
    flags += ["--prim-ops-source=prims.cpp", "--output-path=count.h"]
    result = cli("compat", "gen_max_kernel_num", *flags)
    assert (result.code, result.err.count("error[unreadable]")) == (2, 2)


def test_a_bare_word_among_the_names_is_a_warning(cli):
    names = "--root_ops=aten::relu.out,aten,aten::abs.out"
    result = cli("compat", "gen_oplist", names, "--output_path=out.yaml")
    assert (result.code, "warning[bad-name]: 'aten' is not" in result.err) == (0, True)
    assert sorted(selbuild.load("out.yaml").operators) == [
        "aten::abs.out",
        "aten::relu.out",
    ]
