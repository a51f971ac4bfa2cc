set(portable "${CMAKE_CURRENT_SOURCE_DIR}/portable/functions.yaml")
file(GLOB_RECURSE sources portable/cpu/*.cpp)
add_library(portable_kernels ${sources})
target_link_libraries(portable_kernels PRIVATE executorch_core)
generate_bindings_for_kernels(LIB_NAME portable_ops_lib FUNCTIONS_YAML "${portable}")
gen_operators_lib(LIB_NAME portable_ops_lib KERNEL_LIBS portable_kernels DEPS executorch_core)

if(EXECUTORCH_BUILD_KERNELS_OPTIMIZED)
  add_library(optimized_kernels optimized/cpu/op_neg.cpp)
  target_link_libraries(optimized_kernels PRIVATE executorch_core)
  set_source_files_properties(optimized/cpu/op_neg.cpp PROPERTIES COMPILE_DEFINITIONS FLAVOUR="fast")
  merge_yaml(FUNCTIONS_YAML "${CMAKE_CURRENT_SOURCE_DIR}/optimized/optimized.yaml"
             FALLBACK_YAML "${portable}" OUTPUT_DIR "${CMAKE_CURRENT_BINARY_DIR}")
  generate_bindings_for_kernels(LIB_NAME optimized_native_cpu_ops_lib
                                FUNCTIONS_YAML "${CMAKE_CURRENT_BINARY_DIR}/merged.yaml")
  gen_operators_lib(LIB_NAME optimized_native_cpu_ops_lib
                    KERNEL_LIBS optimized_kernels portable_kernels DEPS executorch_core)
endif()
