# Has the Vulkan backend compile only the shaders that are kept. It reads `out` of _selbuild_finish.

# A custom command cannot be changed, so ExecuTorch's own function makes a second one with all of the
# build's options. It is given a root whose generator runs the real one through selbuild's script.
function(_selbuild_select_shaders target checkout)
  get_property(home TARGET ${target} PROPERTY SOURCE_DIR)
  get_directory_property(names DIRECTORY "${home}" VARIABLES)
  list(FILTER names INCLUDE REGEX "VULKAN|^(PYTHON_EXECUTABLE|GLSLC_PATH)$")
  foreach(name IN LISTS names)
    get_directory_property(${name} DIRECTORY "${home}" DEFINITION ${name})
  endforeach()

  set(CMAKE_BINARY_DIR "${CMAKE_BINARY_DIR}/selbuild_shaders")
  set(EXECUTORCH_ROOT "${CMAKE_BINARY_DIR}")
  set(generator backends/vulkan/runtime/gen_vulkan_spv.py)
  set(script "${out}/vulkan/without_dropped.py")
  string(HEX "${script}" script_hex)
  string(HEX "${checkout}/${generator}" generator_hex)
  file(CONFIGURE OUTPUT "${EXECUTORCH_ROOT}/${generator}" @ONLY CONTENT [[
import runpy, sys
sys.argv.insert(1, bytes.fromhex("@generator_hex@").decode())
runpy.run_path(bytes.fromhex("@script_hex@").decode())
]])
  gen_vulkan_shader_lib_cpp("${checkout}/backends/vulkan/runtime/graph/ops/glsl/")
  add_custom_command(OUTPUT "${generated_spv_cpp}" APPEND
                     DEPENDS "${script}" "${out}/vulkan/dropped.txt" "${checkout}/${generator}")
  add_custom_target(selbuild_vulkan_shaders DEPENDS "${generated_spv_cpp}")
  add_dependencies(${target} selbuild_vulkan_shaders)

  get_property(sources TARGET ${target} PROPERTY SOURCES)
  list(FILTER sources EXCLUDE REGEX "/vulkan_compute_shaders/spv\\.cpp$")
  set_property(TARGET ${target} PROPERTY SOURCES ${sources} "${generated_spv_cpp}")
  set_property(SOURCE "${generated_spv_cpp}" TARGET_DIRECTORY ${target} PROPERTY GENERATED TRUE)
endfunction()
