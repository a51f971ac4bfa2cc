# An app with kernels of its own, around the toy runtime at EXECUTORCH_ROOT.
cmake_minimum_required(VERSION 3.21)
project(app C CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(selbuild REQUIRED)
selbuild_apply(INPUTS models)

add_subdirectory("${EXECUTORCH_ROOT}" executorch EXCLUDE_FROM_ALL)

add_library(my_kernels twice.cpp unused.cpp)
target_link_libraries(my_kernels PRIVATE executorch_core)
generate_bindings_for_kernels(LIB_NAME my_ops CUSTOM_OPS_YAML "${CMAKE_CURRENT_SOURCE_DIR}/my_ops.yaml")
gen_operators_lib(LIB_NAME my_ops KERNEL_LIBS my_kernels DEPS executorch_core)
add_library(my::ops ALIAS my_ops)

add_executable(app "${EXECUTORCH_ROOT}/examples/runner.cpp" extra.cpp)
target_link_libraries(app PRIVATE executorch portable_ops_lib my::ops)
