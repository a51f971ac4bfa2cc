"""The rules that are read from a checkout, on a small backend written in the real one's manner."""

import json
from pathlib import Path

import pytest
from executorch.backends.vulkan.runtime.gen_vulkan_spv import SPVGenerator
from support import package_dir, write

from selbuild.executorch.backends.vulkan import backend, rules, sources
from selbuild.executorch.backends.vulkan.rules import RUNTIME, TEMPLATES
from selbuild.executorch.backends.vulkan.sources import shader_names

BACKEND = {
    "graph/ComputeGraph.cpp": """
        #include <ops/impl/Staging.h>
        void ComputeGraph::set_input_tensor(int t) { stage(t); }
        void ComputeGraph::set_output_tensor(int t) { stage(t); }""",
    "graph/ops/utils/Names.h": "void add_dtype_suffix(); void add_storage_type_suffix();",
    "graph/ops/utils/Names.cpp": """
        void add_dtype_suffix(string& s, Type t) { switch (t) {
          case kFloat: s += "_float"; break; case kHalf: s += "_half"; break; } }
        void add_storage_type_suffix(string& s, Type t) { switch (t) {
          case kBuffer: s += "_buffer"; break; case kTexture3D: s += "_texture3d"; } }""",
    "graph/ops/impl/Staging.h": "void stage(int);",
    "graph/ops/impl/Staging.cpp": 'void stage(int t) { VK_KERNEL_FROM_STR("copy"); }',
    "graph/ops/impl/Launch.h": "void launch(string);",
    "graph/ops/impl/Launch.cpp": """
        #include <ops/utils/Names.h>
        void launch(string kernel_name) {
          if (dtype() == kHalf || kBuffer != storage()) {}
          add_storage_type_suffix(kernel_name, storage());
          add_dtype_suffix(kernel_name, dtype());
          VK_KERNEL_FROM_STR(kernel_name); }""",
    "graph/ops/impl/Wave.cpp": """
        #include <ops/impl/Launch.h>
        #define DEFINE(name) void name() { launch(#name); }
        DEFINE(up);
        DEFINE(down);
        REGISTER_OPERATORS { VK_REGISTER_OP(my.up, up); VK_REGISTER_OP(my.down, down); }""",
    "graph/ops/impl/Blur.cpp": """
        #include <ops/impl/Launch.h>
        void blur() { launch(is_mali() ? "blur_narrow" : "blur"); BODY }
        REGISTER_OPERATORS { VK_REGISTER_OP(my.blur, blur); }""",
    "graph/ops/glsl/all.yaml": """
        all:
          generate_variant_forall:
            STORAGE: [{VALUE: buffer}, {VALUE: texture3d}]
            DTYPE: [{VALUE: float}, {VALUE: half}]
          shader_variants: [{NAME: up}, {NAME: down}, {NAME: blur}, {NAME: blur_narrow}]""",
    "graph/ops/glsl/copy.glsl": "",
    "graph/ops/glsl/stranger.glsl": "",
}
BLUR = {"my.blur", "blur_texture3d_float", "blur_narrow_texture3d_float"}


def checkout(root, body="", **more):
    for name, text in (BACKEND | more).items():
        write(root / RUNTIME / name, text.replace("BODY", body) + "\n")
    return root


@pytest.mark.parametrize(
    ("body", "more"),
    [
        ("", ""),
        ("TmpTensor t(g, kHalf, storage);", "blur_texture3d_half blur_narrow_texture3d_half"),
        ("TmpTensor t(g, StorageType::BUFFER);", "blur_buffer_float blur_narrow_buffer_float"),
        ("TmpTensor t(g, sizes);", "blur_buffer_float blur_narrow_buffer_float"),
        ("dtype_of(t); sizes_of(t);", ""),
        ('VK_GET_OP_FN("my.up")();', "my.up up_texture3d_float"),
    ],
)
def test_an_operator_reaches_what_any_branch_of_its_code_can_spell(tmp_path, body, more):
    found = sources.Sources(checkout(tmp_path, body)).rules
    assert found.reached("my.blur(float/texture3d/C)") == BLUR | set(more.split())


def test_operands_choose_the_suffixes_and_half_may_become_float(tmp_path):
    found = sources.Sources(checkout(tmp_path)).rules
    assert found.reached("my.up(half/buffer/W)") == {"my.up", "up_buffer_half", "up_buffer_float"}
    assert found.reached("my.up(float/any/W)") == {"my.up", "up_buffer_float", "up_texture3d_float"}
    assert found.reached("input(float/buffer/W, float)") == {"copy"}


def test_a_value_that_may_be_a_scalar_brings_the_dtypes_of_scalars(tmp_path):
    found = sources.Sources(checkout(tmp_path, "dtype_of(value);")).rules
    assert "blur_buffer_float" in found.reached("my.blur(int32/buffer/W)")
    assert "up_buffer_float" not in found.reached("my.up(int32/buffer/W)")


def test_what_is_not_understood_is_kept(tmp_path):
    assert "stranger" not in sources.Sources(checkout(tmp_path)).rules.parts
    computed = sources.Sources(checkout(tmp_path, "kernel_name += std::to_string(n);")).rules
    assert computed.reached("my.blur(float/texture3d/C)") is None
    checkout(tmp_path, **{"Warm.cpp": 'void warm_up() { VK_KERNEL_FROM_STR("blur"); }'})
    assert "Warm.cpp asks for a shader" in backend.checkout_sources(tmp_path)


def test_files_go_unless_a_kept_one_links_to_them(tmp_path):
    found = sources.Sources(checkout(tmp_path))
    assert {file.stem for file in found.unneeded_files(["my.up"])} == {"Blur"}
    assert {file.stem for file in found.unneeded_files([])} == {"Blur", "Wave", "Launch"}


def test_names_are_those_that_the_wheels_generator_makes():
    folder = package_dir("executorch") / TEMPLATES
    generator = SPVGenerator([], {}, None)
    for file in folder.glob("*.yaml"):
        generator.parseTemplateYaml(str(file))
    names = {v["NAME"] for variants in generator.shader_template_params.values() for v in variants}
    assert shader_names(folder) == names
    assert len(names) > 1000


def test_the_stored_rules_keep_all_that_the_real_backend_asked_for():
    """Recorded on lavapipe at ExecuTorch cff6f4dd32, with the device's answers varied."""
    traces = json.loads(Path(__file__).with_name("vulkan_traces.json").read_text())
    stored = rules.stored_rules("1.5")
    for trace in traces:
        assert not set(trace["asked"].split()).difference(*map(stored.reached, trace["nodes"]))
    assert len(traces) > 100
