# A toy runtime with the layout, the target names and the options of ExecuTorch's build. It is
# compiled against the wheel's headers (INCLUDES), and its bindings come from the wheel's generator.
cmake_minimum_required(VERSION 3.21)
project(executorch C CXX)
set(CMAKE_CXX_STANDARD 17)
set(EXECUTORCH_ROOT "${CMAKE_CURRENT_SOURCE_DIR}")
include(tools/cmake/Codegen.cmake)

add_library(executorch_core runtime/kernel/operator_registry.cpp)
target_include_directories(executorch_core SYSTEM PUBLIC ${INCLUDES})
target_include_directories(executorch_core PUBLIC "${EXECUTORCH_ROOT}/..")
target_compile_definitions(executorch_core PUBLIC C10_USING_CUSTOM_GENERATED_MACROS ET_LOG_ENABLED=0)
target_compile_options(executorch_core PUBLIC -Wall -Werror)

add_library(executorch kernels/prim_ops/register_prim_ops.cpp)
target_link_libraries(executorch PUBLIC executorch_core)
link_whole(executorch)

add_subdirectory(kernels)

function(add_custom_library name yaml source)
  add_library(${name}_kernels ${source})
  target_link_libraries(${name}_kernels PRIVATE executorch_core)
  generate_bindings_for_kernels(LIB_NAME ${name}_ops_lib CUSTOM_OPS_YAML "${EXECUTORCH_ROOT}/${yaml}")
  gen_operators_lib(LIB_NAME ${name}_ops_lib KERNEL_LIBS ${name}_kernels DEPS executorch_core)
endfunction()

if(EXECUTORCH_BUILD_KERNELS_QUANTIZED)
  add_custom_library(quantized kernels/quantized/quantized.yaml kernels/quantized/cpu/op_add.cpp)
endif()
if(EXECUTORCH_BUILD_CORTEX_M)
  add_custom_library(cortex_m backends/cortex_m/ops/operators.yaml backends/cortex_m/ops/op_pad.cpp)
endif()

if(PROJECT_IS_TOP_LEVEL)
  add_executable(executor_runner examples/runner.cpp)
  set(libraries optimized_native_cpu_ops_lib quantized_ops_lib cortex_m_ops_lib)
  if(NOT EXECUTORCH_BUILD_KERNELS_OPTIMIZED)
    list(APPEND libraries portable_ops_lib)
  endif()
  list(TRANSFORM libraries REPLACE ".+" "$<TARGET_NAME_IF_EXISTS:\\0>")
  target_link_libraries(executor_runner PRIVATE executorch ${libraries})
endif()
