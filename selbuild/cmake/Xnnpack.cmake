# Applies the files that `selbuild emit` writes under xnnpack/ to a target.
include_guard(GLOBAL)
cmake_policy(PUSH)
cmake_policy(VERSION 3.21)

# selbuild_link_xnnpack(<target> <emitted-dir> [DEPENDS <target that runs emit>])
#
# An executable or a shared library is linked without the dropped functions. Any other library
# passes that on to what links it.
function(selbuild_link_xnnpack target directory)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "DEPENDS" "")
  if(WIN32 OR EMSCRIPTEN)
    message(STATUS "selbuild: XNNPACK is left whole: this platform's linker cannot select in it")
    return()
  endif()

  set(stubs ${target}_xnnpack_stubs)
  set(source "${directory}/xnnpack/stubs.c")
  if(NOT CMAKE_C_COMPILER_LOADED)
    set_source_files_properties("${source}" PROPERTIES LANGUAGE CXX)
  endif()
  add_library(${stubs} STATIC EXCLUDE_FROM_ALL "${source}")
  set_target_properties(
    ${stubs}
    PROPERTIES POSITION_INDEPENDENT_CODE ON
               # The stubs do not have the signatures of the functions that they stand in for.
               INTERPROCEDURAL_OPTIMIZATION OFF
               SELBUILD_TARGET ${target}
               SELBUILD_DIRECTORY "${directory}"
               SELBUILD_DEPENDS "${arg_DEPENDS}"
  )
  target_compile_options(${stubs} PRIVATE -ffunction-sections -fdata-sections -fno-lto)
  if(arg_DEPENDS)
    add_dependencies(${stubs} ${arg_DEPENDS})
    # Otherwise it was written while configuring, and a clean must not delete it.
    set_source_files_properties("${source}" PROPERTIES GENERATED TRUE)
  endif()

  # XNNPACK's targets may be defined after this call.
  cmake_language(
    EVAL CODE
    "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==] CALL _selbuild_xnnpack ${stubs})"
  )
endfunction()

function(_selbuild_xnnpack stubs)
  get_property(target TARGET ${stubs} PROPERTY SELBUILD_TARGET)
  get_property(directory TARGET ${stubs} PROPERTY SELBUILD_DIRECTORY)
  _selbuild_xnnpack_targets(compiled)

  if(APPLE)
    if(NOT compiled)
      message(STATUS "selbuild: XNNPACK is left whole: on Apple it must be compiled in this build")
      return()
    endif()
    get_property(emit TARGET ${stubs} PROPERTY SELBUILD_DEPENDS)
    foreach(library IN LISTS compiled)
      target_compile_options(${library} PRIVATE "-include${directory}/xnnpack/weak.h")
      if(emit)
        add_dependencies(${library} ${emit})
      endif()
    endforeach()
    target_link_options(${stubs} INTERFACE "LINKER:-u,_selbuild_xnnpack_stubs" "LINKER:-dead_strip")
  else()
    # ExecuTorch gives these to C++ only, and the linker can drop nothing smaller than a section.
    foreach(library IN LISTS compiled ITEMS pthreadpool cpuinfo)
      if(TARGET ${library})
        get_target_property(type ${library} TYPE)
        get_target_property(is_imported ${library} IMPORTED)
        get_target_property(is_alias ${library} ALIASED_TARGET)
        if(NOT (is_imported OR is_alias OR type STREQUAL "INTERFACE_LIBRARY"))
          target_compile_options(${library} PRIVATE -ffunction-sections -fdata-sections)
          if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND library IN_LIST compiled)
            # Its optimiser would join the calls to their functions before the linker can wrap them.
            target_compile_options(${library} PRIVATE -fno-lto)
            set_property(TARGET ${library} PROPERTY INTERPROCEDURAL_OPTIMIZATION OFF)
          endif()
        endif()
      endif()
    endforeach()
    # Unlike -Wl, --for-linker allows a comma in the path.
    target_link_options(
      ${stubs} INTERFACE "LINKER:--undefined=selbuild_xnnpack_stubs"
      "--for-linker=@${directory}/xnnpack/link.rsp"
    )
  endif()

  # A shared backend holds XNNPACK, so only its own link can leave anything out.
  if(TARGET xnnpack_backend)
    get_property(type TARGET xnnpack_backend PROPERTY TYPE)
    get_property(is_imported TARGET xnnpack_backend PROPERTY IMPORTED)
    if(type STREQUAL "SHARED_LIBRARY" AND is_imported)
      message(STATUS "selbuild: XNNPACK is left whole: it is in a prebuilt shared library")
      return()
    elseif(type STREQUAL "SHARED_LIBRARY")
      set(target xnnpack_backend)
    endif()
  endif()

  # As properties, these suit both signatures of target_link_libraries.
  get_property(type TARGET ${target} PROPERTY TYPE)
  if(type MATCHES "^(EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY)$")
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${stubs})
  else()
    set_property(
      TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES "$<BUILD_INTERFACE:${stubs}>"
    )
  endif()
endfunction()

# The libraries that compile XNNPACK's sources in this build, if any do.
function(_selbuild_xnnpack_targets result)
  set(compiled "")
  if(TARGET XNNPACK)
    get_property(is_imported TARGET XNNPACK PROPERTY IMPORTED)
    if(NOT is_imported)
      get_property(directory TARGET XNNPACK PROPERTY BINARY_DIR)
      get_property(libraries DIRECTORY "${directory}" PROPERTY BUILDSYSTEM_TARGETS)
      # Nearly every microkernel has a file of its own, which goes with its config.
      list(FILTER libraries EXCLUDE REGEX "microkernels")
      foreach(library IN LISTS libraries)
        get_property(type TARGET ${library} PROPERTY TYPE)
        if(type MATCHES "^(OBJECT|STATIC)_LIBRARY$")
          list(APPEND compiled ${library})
        endif()
      endforeach()
    endif()
  endif()
  set(${result} "${compiled}" PARENT_SCOPE)
endfunction()

cmake_policy(POP)
