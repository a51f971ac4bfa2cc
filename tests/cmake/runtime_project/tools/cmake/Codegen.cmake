# The functions that selbuild meets in ExecuTorch's build, by the names that it knows there.

function(link_whole target)
  target_link_options(${target} INTERFACE
    "LINKER:--whole-archive,$<TARGET_FILE:${target}>,--no-whole-archive")
endfunction()

function(generate_bindings_for_kernels)
  set(arg_names LIB_NAME FUNCTIONS_YAML CUSTOM_OPS_YAML)
  cmake_parse_arguments(GEN "" "${arg_names}" "" ${ARGN})
  set(out "${CMAKE_CURRENT_BINARY_DIR}/${GEN_LIB_NAME}")
  set(codegen "${EXECUTORCH_ROOT}/codegen")
  set(_oplist_yaml "${codegen}/every_operator.yaml")
  # Either kind of file registers alike; a custom one would only add PyTorch's bindings.
  set(yaml ${GEN_FUNCTIONS_YAML} ${GEN_CUSTOM_OPS_YAML})
  add_custom_command(
    OUTPUT "${out}/RegisterCodegenUnboxedKernelsEverything.cpp"
    COMMAND "${PYTHON_EXECUTABLE}" -m executorch.codegen.gen -s "${codegen}" -d "${out}"
            "--tags-path=${codegen}/tags.yaml" "--aten-yaml-path=${codegen}/aten.yaml"
            "--functions-yaml-path=${yaml}" "--op-selection-yaml-path=${_oplist_yaml}"
    DEPENDS "${_oplist_yaml}" "${yaml}"
    VERBATIM)
endfunction()

function(gen_operators_lib)
  cmake_parse_arguments(arg "" LIB_NAME "KERNEL_LIBS;DEPS" ${ARGN})
  add_library(${arg_LIB_NAME}
    "${CMAKE_CURRENT_BINARY_DIR}/${arg_LIB_NAME}/RegisterCodegenUnboxedKernelsEverything.cpp")
  target_link_libraries(${arg_LIB_NAME} PUBLIC ${arg_KERNEL_LIBS} PRIVATE ${arg_DEPS})
  link_whole(${arg_LIB_NAME})
endfunction()

function(merge_yaml)
  set(arg_names FUNCTIONS_YAML FALLBACK_YAML OUTPUT_DIR)
  cmake_parse_arguments(GEN "" "${arg_names}" "" ${ARGN})
  set(_gen_command "${PYTHON_EXECUTABLE}" -m executorch.codegen.tools.merge_yaml
      --functions_yaml_path "${GEN_FUNCTIONS_YAML}" --fallback_yaml_path "${GEN_FALLBACK_YAML}"
      --output_dir "${GEN_OUTPUT_DIR}")
  add_custom_command(OUTPUT "${GEN_OUTPUT_DIR}/merged.yaml" COMMAND ${_gen_command} VERBATIM)
endfunction()
