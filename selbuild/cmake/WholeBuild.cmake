# selbuild_apply. While the project is read, it notes the operator libraries that ExecuTorch's
# functions make. At the end it describes the build to selbuild, and runs the script that comes back.

include("${CMAKE_CURRENT_LIST_DIR}/Describe.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Edits.cmake")

function(selbuild_apply)
  cmake_parse_arguments(PARSE_ARGV 0 arg "COMPILE_ALL" "LOCK" "INPUTS;OPTIONS")
  _selbuild_refuse_unknown(selbuild_apply)
  _selbuild_absolute(inputs ${arg_INPUTS})
  _selbuild_start("${CMAKE_CURRENT_SOURCE_DIR}" "${inputs}" "${arg_OPTIONS}" "${arg_COMPILE_ALL}"
                  "${arg_LOCK}")
endfunction()

function(_selbuild_apply_from_command_line)
  set(SELBUILD_INPUTS "${SELBUILD_INPUTS}" CACHE STRING "Models, selectors, directories and @lists")
  set(SELBUILD_OPTIONS "${SELBUILD_OPTIONS}" CACHE STRING "Options of selbuild emit")
  set(SELBUILD_LOCK "${SELBUILD_LOCK}" CACHE STRING "Where else the lock is written, or found")
  option(SELBUILD_COMPILE_ALL "Compile the sources that no model uses, too" OFF)
  _selbuild_find_program()

  # The build tool configures again from the build directory, so where the user stood is kept.
  if(NOT "[${SELBUILD_INPUTS}]" STREQUAL "${_SELBUILD_TYPED_INPUTS}")
    # A PATH that is given no type is the one thing that CMake counts from its working directory.
    set(_SELBUILD_TYPED_IN "." CACHE INTERNAL "")
    set_property(CACHE _SELBUILD_TYPED_IN PROPERTY TYPE UNINITIALIZED)
    set(_SELBUILD_TYPED_IN "" CACHE PATH "Where SELBUILD_INPUTS counts from")
    mark_as_advanced(_SELBUILD_TYPED_IN)
    set(_SELBUILD_TYPED_INPUTS "[${SELBUILD_INPUTS}]" CACHE INTERNAL "")
  endif()

  set(inputs "")
  foreach(word IN LISTS SELBUILD_INPUTS)
    string(REGEX MATCH "^(@?)(.*)" word "${word}")
    set(path "${CMAKE_MATCH_2}")
    cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY "${_SELBUILD_TYPED_IN}" OUTPUT_VARIABLE typed)
    cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY "${CMAKE_SOURCE_DIR}" OUTPUT_VARIABLE in_source)
    # Gradle, west and IDEs run CMake from a directory of their choice.
    if(EXISTS "${in_source}" AND NOT EXISTS "${typed}")
      set(typed "${in_source}")
    endif()
    list(APPEND inputs "${CMAKE_MATCH_1}${typed}")
  endforeach()
  _selbuild_start("${_SELBUILD_TYPED_IN}" "${inputs}" "${SELBUILD_OPTIONS}"
                  "${SELBUILD_COMPILE_ALL}" "${SELBUILD_LOCK}")
endfunction()

# A build has one runtime, so a second call adds to the first.
function(_selbuild_start directory inputs options compile_all lock)
  set_property(GLOBAL APPEND PROPERTY SELBUILD_ARGUMENTS ${options} ${inputs})
  if(lock)
    cmake_path(ABSOLUTE_PATH lock BASE_DIRECTORY "${directory}" NORMALIZE)
    set_property(GLOBAL PROPERTY SELBUILD_LOCK "${lock}")
  endif()
  if(compile_all)
    set_property(GLOBAL PROPERTY SELBUILD_COMPILE_ALL ON)
  endif()
  get_property(started GLOBAL PROPERTY SELBUILD_WORKING_DIRECTORY SET)
  if(NOT started)
    set_property(GLOBAL PROPERTY SELBUILD_WORKING_DIRECTORY "${directory}")
    # CMake cannot be asked for a custom command's arguments, nor change them afterwards. So the two
    # variables through which Codegen.cmake has passed them since 0.4 are watched as they are set.
    variable_watch(_oplist_yaml _selbuild_on_bindings)
    variable_watch(_gen_command _selbuild_on_merge)
    # Twice deferred, so as to follow the calls that the project defers itself.
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL
                   cmake_language DEFER CALL _selbuild_finish)
  endif()
endfunction()

# Inside generate_bindings_for_kernels: gives the generator selbuild's selector.
function(_selbuild_on_bindings variable access)
  # An AOT library registers operators with PyTorch, for export, and is no part of an app.
  if(NOT access STREQUAL "MODIFIED_ACCESS" OR NOT "FUNCTIONS_YAML" IN_LIST arg_names
     OR GEN_LIB_NAME MATCHES "(^|_)aot(_|$)")
    return()
  endif()
  if(TARGET ${GEN_LIB_NAME}_selection)
    message(FATAL_ERROR "selbuild: '${GEN_LIB_NAME}' has a selection of its own, which the whole "
                        "build's would contradict. Use gen_selected_ops for it.")
  endif()
  set(_oplist_yaml "${CMAKE_BINARY_DIR}/selbuild/selected_operators.yaml" PARENT_SCOPE)
  set_property(GLOBAL PROPERTY "SELBUILD_YAMLS ${GEN_LIB_NAME}"
               ${GEN_FUNCTIONS_YAML} ${GEN_CUSTOM_OPS_YAML})
  cmake_path(ABSOLUTE_PATH EXECUTORCH_ROOT NORMALIZE OUTPUT_VARIABLE checkout)
  set_property(GLOBAL PROPERTY SELBUILD_CHECKOUT "${checkout}")
endfunction()

# Inside merge_yaml, whose output does not exist before the build.
function(_selbuild_on_merge variable access)
  if(access STREQUAL "MODIFIED_ACCESS" AND "FALLBACK_YAML" IN_LIST arg_names)
    cmake_path(SET merged NORMALIZE "${GEN_OUTPUT_DIR}/merged.yaml")
    set_property(GLOBAL PROPERTY "SELBUILD_MERGED ${merged}"
                 "${GEN_FUNCTIONS_YAML}" "${GEN_FALLBACK_YAML}")
  endif()
endfunction()

function(_selbuild_finish)
  _selbuild_find_program()
  set(out "${CMAKE_BINARY_DIR}/selbuild")
  _selbuild_describe("${out}/cmake/build.json")
  get_property(arguments GLOBAL PROPERTY SELBUILD_ARGUMENTS)
  get_property(directory GLOBAL PROPERTY SELBUILD_WORKING_DIRECTORY)
  _selbuild_project_file(project "${directory}" "${CMAKE_SOURCE_DIR}")
  if(NOT arguments MATCHES "(^|;)--project" AND project)
    list(PREPEND arguments "--project=${project}")
  endif()
  set(emit ${SELBUILD_EXECUTABLE} emit --quiet --target=executorch "--output=${out}"
      "--cmake-build=${out}/cmake/build.json" ${arguments})
  execute_process(COMMAND ${emit} WORKING_DIRECTORY "${directory}" RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "selbuild cannot configure this build (${status}): see its message above")
  endif()
  include("${out}/cmake/edits.cmake")
endfunction()

# The nearest selbuild.yaml in or above the first of some directories that has one.
function(_selbuild_project_file result)
  set(${result} "" PARENT_SCOPE)
  foreach(directory IN LISTS ARGN)
    set(below "")
    while(NOT directory STREQUAL below)
      if(EXISTS "${directory}/selbuild.yaml")
        set(${result} "${directory}/selbuild.yaml" PARENT_SCOPE)
        return()
      endif()
      set(below "${directory}")
      cmake_path(GET below PARENT_PATH directory)
    endwhile()
  endforeach()
endfunction()
