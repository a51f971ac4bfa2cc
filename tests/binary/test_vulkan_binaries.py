"""What a binary shows of its Vulkan backend."""

from support import FIXTURES, run_ok, write
from test_published import react_native  # noqa: F401

import selbuild
from selbuild.executorch.backends.vulkan.rules import stored_rules

FP32, FP16 = (FIXTURES / f"vulkan/classifier_{kind}.pte" for kind in ("fp32", "fp16"))


def test_a_published_backend_fails_only_an_operator_that_it_lacks(cli, react_native):  # noqa: F811
    node = "selbuild/1 node VulkanBackend aten.log10.default(float/texture3d/W, float/texture3d/W)"
    log10 = write(
        "log10.yaml", {"debug_info": ["selbuild/1 delegate VulkanBackend", node], "operators": {}}
    )
    done = cli("check", log10, FP32, FP16, "--against", react_native / "android.so")
    assert done.code == 1
    assert "in 1 of 3 models: log10" in " ".join(done.out.split())
    assert "unsupported-node" in done.out
    assert "node-missing" not in done.out


def test_a_cut_backend_fails_what_it_lacks_and_passes_nothing_unjudged(cli):
    kept = set().union(
        *map(stored_rules("1.5").reached, selbuild.load(FP32).nodes("VulkanBackend"))
    )
    texts = "".join(f'"{name}",' for name in ["Could not find ShaderInfo", *sorted(kept)])
    source = f"""
        namespace executorch::runtime {{
        struct Backend {{ const char* name; void* code; }};
        [[gnu::noinline]] int register_backend(const Backend& b) {{
          asm volatile("" : : "r"(&b) : "memory"); return 0; }}
        static int registered = register_backend({{"VulkanBackend", nullptr}}); }}
        const char* texts[] = {{{texts}}};
        int main() {{}}"""
    run_ok("g++", "-std=c++17", "-O1", write("app.cpp", source), "-o", "app")
    own, half = (cli("check", model, "--against", "app") for model in (FP32, FP16))
    assert (own.code, "whether Vulkan has all" in " ".join(own.out.split())) == (0, True)
    assert (half.code, "binary_add_texture3d_half" in half.out) == (1, True)
