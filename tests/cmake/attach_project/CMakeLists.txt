# Uses the module as an ExecuTorch app does. The test passes SELECT, the arguments of the call.
cmake_minimum_required(VERSION 3.16)
project(app C CXX)
set(CMAKE_CXX_STANDARD 17)

add_subdirectory(runtime)

find_package(selbuild REQUIRED)
selbuild_selected_ops(LIB_NAME ops ${SELECT})

# ExecuTorch's functions find the selection by its path alone, and name no target.
set(out "${CMAKE_CURRENT_BINARY_DIR}/ops")
add_custom_command(
  OUTPUT "${out}/bindings.yaml"
  COMMAND "${CMAKE_COMMAND}" -E copy "${gen_selected_ops_output_yaml}" "${out}/bindings.yaml"
  DEPENDS "${out}/selected_operators.yaml" "${out}/selected_op_variants.h"
  COMMENT "Generating bindings")
add_custom_target(bindings ALL DEPENDS "${out}/bindings.yaml")
# One of them writes this file too.
add_custom_command(
  OUTPUT "${out}/executorch/runtime/kernel/selected_max_kernel_num.h"
  COMMAND "${CMAKE_COMMAND}" -E true)

add_executable(kernels kernels.cpp plain.c)
target_include_directories(kernels SYSTEM PRIVATE ${INCLUDES})
target_compile_definitions(kernels PRIVATE C10_USING_CUSTOM_GENERATED_MACROS)
selbuild_attach(kernels LIB_NAME ops)
selbuild_attach(app::runtime LIB_NAME ops PRIM_OPS REGISTRY)
