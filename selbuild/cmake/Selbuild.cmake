# Runs selbuild as part of a build. The reference is docs/cmake.md.
#
#   selbuild_apply([INPUTS <input>...] [OPTIONS <option of selbuild emit>...] [LOCK <file>]
#                  [COMPILE_ALL])
#
#   selbuild_selected_ops(LIB_NAME <name> INPUTS <input>...
#                         [RUNTIME executorch|pytorch] [RUNTIME_SRC <checkout>]
#                         [KERNELS <yaml>...] [EXTRA_KERNELS <count>]
#                         [OPTIONS <option of selbuild emit>...] [DEPENDS <target or file>...])
#
#   selbuild_attach(<target> LIB_NAME <name> [DTYPES] [PRIM_OPS] [REGISTRY] [XNNPACK])

include_guard(GLOBAL)
if(CMAKE_VERSION VERSION_LESS 3.21)
  message(FATAL_ERROR "selbuild needs CMake 3.21 or newer")
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.21)

include("${CMAKE_CURRENT_LIST_DIR}/WholeBuild.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Xnnpack.cmake")

function(selbuild_selected_ops)
  set(with_one_value LIB_NAME RUNTIME RUNTIME_SRC EXTRA_KERNELS)
  set(with_values INPUTS KERNELS OPTIONS DEPENDS)
  cmake_parse_arguments(arg "" "${with_one_value}" "${with_values}" ${ARGN})
  _selbuild_check_arguments(selbuild_selected_ops)
  _selbuild_find_program()

  # Commands run in the current binary directory, from which a depfile's paths count too.
  # selbuild writes into a directory of its own, and its files are copied from there: ExecuTorch's
  # other functions claim some of their paths, and a target must see only what is attached to it.
  set(out "${CMAKE_CURRENT_BINARY_DIR}/${arg_LIB_NAME}")
  set(stage "${arg_LIB_NAME}/selbuild")
  set(target "${arg_LIB_NAME}_selection")
  file(MAKE_DIRECTORY "${out}/selbuild")

  set(originals selected_operators.yaml)
  set(copies selected_operators.yaml)
  if(NOT DEFINED arg_RUNTIME OR arg_RUNTIME STREQUAL "executorch")
    set(arg_RUNTIME executorch)
    set(count executorch/runtime/kernel/selected_max_kernel_num.h)
    set(xnnpack xnnpack/link.rsp xnnpack/stubs.c xnnpack/weak.h)
    list(APPEND originals selected_op_variants.h selected_prim_ops.h ${count} ${xnnpack})
    list(APPEND copies selected_op_variants.h prim_ops/selected_prim_ops.h registry/${count}
         ${xnnpack})
    if(NOT DEFINED arg_RUNTIME_SRC AND EXISTS "${EXECUTORCH_ROOT}/kernels/portable/cpu")
      set(arg_RUNTIME_SRC "${EXECUTORCH_ROOT}")
    endif()
  elseif(arg_RUNTIME STREQUAL "pytorch")
    list(APPEND originals selected_mobile_ops.h)
    list(APPEND copies ATen/selected_mobile_ops.h)
  else()
    message(FATAL_ERROR
            "selbuild_selected_ops: RUNTIME is executorch or pytorch, not '${arg_RUNTIME}'")
  endif()

  _selbuild_absolute(inputs ${arg_INPUTS})
  set(kernels ${arg_KERNELS})
  set(named ${arg_KERNELS})
  set(library_names "^(portable|optimized|quantized|cortex_m|llm)$")
  list(FILTER kernels EXCLUDE REGEX "${library_names}")
  list(FILTER named INCLUDE REGEX "${library_names}")
  _selbuild_absolute(kernels ${kernels})
  _selbuild_absolute(checkout ${arg_RUNTIME_SRC})
  # Named here as well as in the depfile, so that the build can make them first.
  list(TRANSFORM inputs REPLACE "^@" "" OUTPUT_VARIABLE depends)
  list(FILTER depends EXCLUDE REGEX "^[^$].+[:=]")  # Make cannot read these.
  list(APPEND depends ${kernels} ${arg_DEPENDS})

  if(NOT inputs)
    message(FATAL_ERROR "selbuild_selected_ops: INPUTS needs a model, a selector or a directory")
  endif()

  list(APPEND kernels ${named})
  list(TRANSFORM kernels PREPEND "--kernels=" OUTPUT_VARIABLE options)
  if(checkout)
    list(APPEND options "--runtime-src=${checkout}")
  endif()
  if(DEFINED arg_EXTRA_KERNELS)
    list(APPEND options "--extra-kernels=${arg_EXTRA_KERNELS}")
  endif()
  set(commands COMMAND ${SELBUILD_EXECUTABLE} emit --quiet --target=${arg_RUNTIME}
      "--output=${stage}" "--depfile=${stage}/read.d" ${options} ${arg_OPTIONS} ${inputs})
  set(products "")
  foreach(original copy IN ZIP_LISTS originals copies)
    list(APPEND products "${out}/${copy}")
    list(APPEND commands COMMAND "${CMAKE_COMMAND}" -E copy_if_different
         "${stage}/${original}" "${out}/${copy}")
  endforeach()

  # The products keep their times unless they change, so a stamp records that the run is done.
  set(byproducts "")
  set(watched "")
  if(CMAKE_GENERATOR MATCHES "Ninja")
    set(byproducts ${products})
  else()
    # Only Ninja has rules for byproducts. These let any target that uses a product wait for
    # ours, which watches the products so as to bring back one that is deleted.
    foreach(product IN LISTS products)
      add_custom_command(OUTPUT "${product}" DEPENDS ${target} COMMENT "")
      file(RELATIVE_PATH product "${CMAKE_CURRENT_BINARY_DIR}" "${product}")
      string(APPEND watched " ${product}")
    endforeach()
  endif()
  # No build tool notices an input that is replaced by an older file, so each build looks.
  set(read "${out}/selbuild/read.txt")
  add_custom_target(
    ${target}_inputs
    COMMAND "${CMAKE_COMMAND}" "-Dlist=${read}" -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/Signature.cmake"
    BYPRODUCTS "${read}.signature"
    COMMENT "Looking at the inputs of ${arg_LIB_NAME}"
    VERBATIM)
  set(finish "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/finish-run.cmake")
  add_custom_command(
    OUTPUT "${out}/selbuild/stamp"
    BYPRODUCTS ${byproducts}
    ${commands}
    COMMAND "${CMAKE_COMMAND}" "-Dstage=${stage}" "-Dtarget=${target}" "-Dwatched=${watched}"
            "-Dlinks=CMakeFiles/${target}.links" -P "${finish}"
    # Installing another version of selbuild renews the script, and so the products.
    DEPENDS ${depends} "${finish}" ${target}_inputs "${read}.signature"
    DEPFILE "${out}/selbuild/stamp.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}"
    COMMENT "Selecting operators for ${arg_LIB_NAME}"
    VERBATIM)
  add_custom_target(${target} DEPENDS "${out}/selbuild/stamp")
  set_target_properties(${target} PROPERTIES SELBUILD_DIR "${out}" SELBUILD_RUNTIME ${arg_RUNTIME})

  set(gen_selected_ops_output_yaml "${out}/selected_operators.yaml" PARENT_SCOPE)
endfunction()

function(selbuild_attach target)
  cmake_parse_arguments(arg "DTYPES;PRIM_OPS;REGISTRY;XNNPACK" "LIB_NAME" "" ${ARGN})
  _selbuild_check_arguments(selbuild_attach)
  set(selection "${arg_LIB_NAME}_selection")
  if(NOT TARGET ${selection})
    message(FATAL_ERROR
            "selbuild_attach: call selbuild_selected_ops(LIB_NAME ${arg_LIB_NAME} ...) first")
  endif()
  if(NOT TARGET ${target})
    message(FATAL_ERROR "selbuild_attach: '${target}' is not a target")
  endif()
  get_target_property(imported ${target} IMPORTED)
  if(imported)
    message(FATAL_ERROR "selbuild_attach: '${target}' is imported, so it is already compiled")
  endif()
  get_target_property(aliased ${target} ALIASED_TARGET)
  if(aliased)
    set(target ${aliased})
  endif()
  get_target_property(type ${target} TYPE)
  set(scope PRIVATE)
  if(type STREQUAL "INTERFACE_LIBRARY")
    set(scope INTERFACE)
  endif()
  get_target_property(out ${selection} SELBUILD_DIR)
  get_target_property(runtime ${selection} SELBUILD_RUNTIME)

  add_dependencies(${target} ${selection})
  if(runtime STREQUAL "pytorch")
    if(arg_PRIM_OPS OR arg_REGISTRY OR arg_XNNPACK)
      message(FATAL_ERROR "selbuild_attach: PRIM_OPS, REGISTRY and XNNPACK are for ExecuTorch")
    endif()
    _selbuild_use("${out}" TEMPLATE_SELECTIVE_BUILD)
    _selbuild_force_include("${out}/ATen/selected_mobile_ops.h")
    return()
  endif()
  if(arg_DTYPES OR NOT (arg_PRIM_OPS OR arg_REGISTRY OR arg_XNNPACK))
    _selbuild_use("${out}" EXECUTORCH_SELECTIVE_BUILD_DTYPE SELBUILD_ALL_KERNELS_ASK)
    _selbuild_force_include("${out}/selected_op_variants.h")
  endif()
  if(arg_PRIM_OPS)
    _selbuild_use("${out}/prim_ops" ET_PRIM_OPS_SELECTIVE_BUILD
                  EXECUTORCH_ENABLE_PRIM_OPS_SELECTIVE_BUILD)
    # A helper in register_prim_ops.cpp is left unused when its operator is not selected.
    set(gnu_like "$<COMPILE_LANG_AND_ID:CXX,GNU,Clang,AppleClang,ARMClang>")
    target_compile_options(
      ${target} ${scope} "$<BUILD_INTERFACE:$<${gnu_like}:-Wno-unused-function>>")
  endif()
  if(arg_REGISTRY)
    _selbuild_use("${out}/registry")
  endif()
  if(arg_XNNPACK)
    selbuild_link_xnnpack(${target} "${out}" DEPENDS ${selection})
  endif()
endfunction()

# The next four read the variables of the function that calls them.

function(_selbuild_use directory)
  target_include_directories(${target} BEFORE ${scope} "$<BUILD_INTERFACE:${directory}>")
  target_compile_definitions(${target} ${scope} ${ARGN})
endfunction()

function(_selbuild_force_include header)
  # One word, since CMake drops a repeated `-include` and would split a path at its spaces.
  if(MSVC)
    set(option "/FI${header}")
  else()
    set(option "-include${header}")
  endif()
  target_compile_options(
    ${target} ${scope} "$<BUILD_INTERFACE:$<$<COMPILE_LANGUAGE:CXX,OBJCXX>:${option}>>")
endfunction()

function(_selbuild_refuse_unknown caller)
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    list(JOIN arg_UNPARSED_ARGUMENTS " " words)
    message(FATAL_ERROR "${caller}: unknown arguments: ${words}")
  endif()
endfunction()

function(_selbuild_check_arguments caller)
  _selbuild_refuse_unknown(${caller})
  if(NOT "${arg_LIB_NAME}" MATCHES "^[A-Za-z0-9_][A-Za-z0-9_.+-]*$")
    message(FATAL_ERROR "${caller}: LIB_NAME needs a name that a target could have")
  endif()
endfunction()

# Paths count from the current source directory. The `@` of a list file stays in front.
function(_selbuild_absolute result)
  set(paths "")
  foreach(word IN LISTS ARGN)
    string(REGEX MATCH "^@" mark "${word}")
    string(LENGTH "${mark}" start)
    string(SUBSTRING "${word}" ${start} -1 path)
    if(NOT path MATCHES "^\\$<")
      cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
    endif()
    list(APPEND paths "${mark}${path}")
  endforeach()
  set(${result} "${paths}" PARENT_SCOPE)
endfunction()

# Prefers the program that was installed with this module, so that their versions agree.
function(_selbuild_find_program)
  if(SELBUILD_EXECUTABLE)
    return()
  endif()
  set(site_packages "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../..")
  set(hints "${site_packages}/../../../bin" "${site_packages}/../../Scripts")
  foreach(python IN ITEMS ${PYTHON_EXECUTABLE} ${Python_EXECUTABLE} ${Python3_EXECUTABLE})
    cmake_path(GET python PARENT_PATH directory)
    list(APPEND hints "${directory}")
  endforeach()
  find_program(SELBUILD_EXECUTABLE selbuild HINTS ${hints} NO_CMAKE_FIND_ROOT_PATH
               DOC "The selbuild program, or a list such as python;-m;selbuild")
  if(NOT SELBUILD_EXECUTABLE)
    message(FATAL_ERROR "cannot find selbuild: put it on PATH, or set SELBUILD_EXECUTABLE")
  endif()
endfunction()

cmake_policy(POP)
