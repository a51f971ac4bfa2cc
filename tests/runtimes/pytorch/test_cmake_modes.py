"""What PyTorch's own CMake makes of the emitted files, with and without TRACING_BASED.

Its two header scripts are not in the wheel, so these tests check what the scripts rely on.
"""

import re
from pathlib import Path

import pytest
import yaml
from support import FIXTURES, operator, write
from torchgen.selective_build.selector import SelectiveBuilder

import selbuild

MODEL = FIXTURES / "pytorch/classifier.ptl"


def emit(cli, *inputs):
    result = cli("emit", *inputs, "--target", "pytorch", "-o", "gen")
    assert result.code == 0
    return result.err


def advised(advice):
    """The file for each value of TRACING_BASED, in the order of the advice."""
    pairs = re.findall(r"-DTRACING_BASED=(\w+) -DSELECTED_OP_LIST=(\S+)", advice)
    return {mode: Path(path) for mode, path in pairs}


def test_roots_alone_go_to_the_plain_mode(cli):
    advice = emit(cli, MODEL, write("more.txt", "aten::relu"))
    files = advised(advice)
    assert list(files) == ["OFF"]
    # The scripts run in PyTorch's own directory.
    assert files["OFF"].is_absolute()
    roots = yaml.safe_load(files["OFF"].read_text())
    assert isinstance(roots, list)
    assert {*selbuild.load(MODEL).operators, "aten::relu"} <= set(roots)
    assert re.search(r"TRACING_BASED.*classifier, more", advice, re.DOTALL)


def test_one_untraced_model_rules_out_the_tracing_mode(cli):
    assert list(advised(emit(cli, FIXTURES / "selectors"))) == ["ON", "OFF"]
    assert list(advised(emit(cli, FIXTURES / "selectors", MODEL))) == ["OFF"]


def test_either_file_gives_the_lists_of_selbuilds_own_header(cli):
    traced = {
        "operators": {
            "aten::add": operator(all_overloads=True),
            "aten::empty.memory_format": operator(root=False),
            "quantized::add": operator(root=False),
        },
        "kernel_metadata": {"add_stub": ["Float"], "unused": []},
        "custom_classes": ["__torch__.torch.classes.my.Tokenizer"],
    }
    files = advised(emit(cli, write("m.yaml", traced)))
    header = Path("gen/selected_mobile_ops.h").read_text().replace("\\\n", "")
    listed = set(re.search("#define TORCH_OPERATOR_WHITELIST (.*);", header)[1].split(";"))
    assert {"aten::add.Tensor", "quantized::add"} <= listed
    assert set(yaml.safe_load(files["OFF"].read_text())) == listed

    assert "debug_info" not in yaml.safe_load(files["ON"].read_text())
    selector = SelectiveBuilder.from_yaml_path(files["ON"])
    assert {name for name, entry in selector.operators.items() if entry.is_root_operator} == listed
    assert not any(entry.include_all_overloads for entry in selector.operators.values())
    assert "Tokenizer" in selector.custom_classes
    # A tag without dtypes would become `return ;`.
    assert selector.kernel_metadata == {"add_stub": ["Float"]}


def test_no_list_stands_for_every_operator(cli):
    advice = emit(cli, write("m.yaml", {"include_all_operators": True}))
    assert "OFF" not in advised(advice)
    # An empty list would drop them all. The script stops on a file without one.
    assert yaml.safe_load(Path("gen/selected_root_ops.yaml").read_text()) is None


def test_a_family_that_is_left_over_rules_out_the_tracing_mode(cli):
    traced = {
        "operators": {"my::op": operator(all_overloads=True), "aten::t": operator(root=False)}
    }
    advice = emit(cli, write("m.yaml", traced))
    assert list(advised(advice)) == ["OFF"]
    assert "include_all_overloads" in advice


def test_an_operator_is_no_kernel_tag(cli):
    widening = write("m.yaml", {"kernel_metadata": {"aten::addmm": ["Half"]}})
    assert "warning[unknown-labels]" in emit(cli, FIXTURES / "selectors", widening)


@pytest.mark.parametrize(
    ("name", "is_quantized"), [("aten::relu", False), ("quantized::add", True)]
)
def test_the_plain_mode_reaches_quantized_kernels(cli, name, is_quantized):
    advice = emit(cli, write("m.txt", name))
    assert ("-DSTATIC_DISPATCH_BACKEND='CPU;QuantizedCPU'" in advice) == is_quantized
