"""Programs for Vulkan through merge, emit, check, diff, why and diagnose."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import FIXTURES, package_dir, run_ok, write

FP32, FP16, INT8, ATTENTION = (
    FIXTURES / "vulkan" / f"{name}.pte"
    for name in ("classifier_fp32", "classifier_fp16", "classifier_int8", "attention_fp32")
)


def emit(cli, *arguments, out="out", release=("--release", "1.5")):
    result = cli("emit", *arguments, *release, "--target", "executorch", "-o", out)
    assert result.code == 0, result.err
    return set(Path(out, "vulkan/dropped.txt").read_text().splitlines()), result


def with_node(node):
    notes = ["selbuild/1 delegate VulkanBackend", f"selbuild/1 node VulkanBackend {node}"]
    return write("node.yaml", {"operators": {}, "debug_info": notes})


def test_emit_lists_shaders_alone_and_merging_keeps_them(cli):
    dropped, result = emit(cli, FP32, ATTENTION)
    assert {"conv2d_half", "conv_transpose2d_float", "sin_float_texture3d"} < dropped
    assert not {"conv2d_clamp_float", "softmax_texture3d_float"} & dropped
    assert not [name for name in dropped if "." in name]
    assert "without_dropped.py gen_vulkan_spv.py" in result.err
    assert cli("merge", FP32, ATTENTION, "-o", "merged.yaml").code == 0
    assert emit(cli, "merged.yaml")[0] == dropped


@pytest.mark.parametrize(
    ("node", "release", "reason"),
    [
        ("aten.relu.default(float/buffer/W)", (), "release of ExecuTorch is not known"),
        ("aten.relu.default(float/buffer/W)", ("--release", "1.6"), "not for 1.6"),
        ("aten.log10.default(float/buffer/W)", ("--release", "1.0"), "no rule for aten.log10"),
        ("my.own.default(float/buffer/W)", ("--release", "1.5"), "no rule for my.own"),
        ("aten.relu.default(code 9/buffer/W)", ("--release", "1.5"), "no rule for aten.relu"),
    ],
)
def test_what_is_unknown_keeps_everything_and_says_so(cli, node, release, reason):
    dropped, result = emit(cli, FP32, with_node(node), release=release)
    assert not dropped
    assert "vulkan-whole" in result.err
    assert reason in " ".join(result.err.split())
    assert "name ==" not in Path("out/vulkan/operators.h").read_text()


@pytest.mark.parametrize("has_lock", [True, False])
def test_check_fails_a_dropped_shader_and_a_dropped_operator(cli, has_lock):
    emit(cli, FP32)
    if not has_lock:
        Path("out/selbuild.lock").unlink()
    assert cli("check", FP32, "--against", "out").code == 0
    half = cli("check", FP16, "--against", "out")
    assert (half.code, "binary_add_texture3d_half" in half.out) == (1, True)
    # It has the shaders of relu, which are kept.
    clamp = with_node("aten.clamp.default(float/texture3d/C, float/texture3d/C)")
    assert cli("check", clamp, "--against", "out").code == 1


@pytest.mark.parametrize("release", ["1.0", "1.1", "1.2", "1.3", "1.4", "1.5"])
def test_a_model_runs_on_its_own_build_of_each_release(cli, release):
    assert emit(cli, ATTENTION, release=("--release", release))[0]
    assert cli("check", ATTENTION, "--against", "out").code == 0


def test_room_for_a_datatype_keeps_every_operator_in_it(cli):
    dropped, _ = emit(cli, FP32, "--keep", "VulkanBackend:fp32")
    assert "gelu_half_texture3d" in dropped
    assert [cli("check", m, "--against", "out").code for m in (ATTENTION, FP16)] == [0, 1]


def test_reports_show_what_runs_inside(cli):
    assert "et_vk.q8ta_conv2d_dw.default" in cli("inspect", INT8).out
    assert "aten.gelu.default" in cli("diff", FP32, ATTENTION).out
    for name in ("aten::gelu", "aten.gelu.default", "gelu_float_texture3d"):
        found = cli("why", name, FP32, ATTENTION).out
        assert (ATTENTION.stem in found, FP32.stem in found) == (True, False)


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("(it != listings_.end()) is false! Could not find ShaderInfo with name {}", "conv2d_half"),
        (
            "assert failed (operator_registry().has_op(op_name)): Missing operator: {}",
            "aten.cat.default",
        ),
    ],
)
def test_diagnose_names_what_the_backend_lacked(cli, line, name):
    emit(cli, FP32)
    found = cli("diagnose", write("device.log", line.format(name) + "\n"), "--against", "out")
    assert "node-missing" in found.out
    assert name in found.out


def test_the_script_keeps_the_wheels_generator_from_compiling_what_is_dropped(cli):
    emit(cli, FP32)
    generator = package_dir("executorch") / "backends/vulkan/runtime/gen_vulkan_spv.py"
    command = [sys.executable, "out/vulkan/without_dropped.py", generator, "-i", "glsl"]
    # No compiler is given, so the run fails on the first shader that it would compile.
    command += ["-c", "false", "-t", "cache", "-o", "made"]
    write("glsl/conv2d_half.glsl", "void main() {}\n")
    run_ok(*command)
    assert "conv2d_half" not in Path("made/spv.cpp").read_text()
    write("glsl/unknown.glsl", "void main() {}\n")
    assert "unknown.glsl" in subprocess.run(command, capture_output=True, text=True).stderr


def test_the_script_refuses_sources_that_the_stored_rules_were_not_read_from(cli):
    emit(cli, FP32)
    write("runtime/graph/ops/impl/Clamp.cpp", 'auto name = "clamp_dynamic";\n')
    generator = package_dir("executorch") / "backends/vulkan/runtime/gen_vulkan_spv.py"
    command = [sys.executable, "out/vulkan/without_dropped.py", shutil.copy(generator, "runtime")]
    assert "--runtime-src" in subprocess.run(command, capture_output=True, text=True).stderr


def test_what_an_operator_refuses_is_named_as_not_judged(cli):
    emit(cli, FP32)
    done = cli("check", FP32, "--against", "out")
    assert done.code == 0
    assert "not judged: in Vulkan: the dtypes and arguments" in " ".join(done.out.split())
