# The commands of the script that `selbuild emit --cmake-build` writes. They read the variables of
# _selbuild_finish: `out`, and `emit` with its `directory`.

include("${CMAKE_CURRENT_LIST_DIR}/PlainPath.cmake")

function(_selbuild_leave_out target source)
  get_property(sources TARGET ${target} PROPERTY SOURCES)
  list(REMOVE_ITEM sources "${source}")
  if(NOT sources)
    set(sources "${out}/cmake/empty.cpp")
  endif()
  set_property(TARGET ${target} PROPERTY SOURCES "${sources}")
endfunction()

# Compiles a file of selbuild's that includes the source. An option on the source would do as much,
# but under Make, one new option recompiles the whole target.
function(_selbuild_wrap target source path wrapper)
  foreach(name IN ITEMS COMPILE_DEFINITIONS COMPILE_FLAGS COMPILE_OPTIONS HEADER_FILE_ONLY
                        INCLUDE_DIRECTORIES LANGUAGE OBJECT_DEPENDS SKIP_PRECOMPILE_HEADERS)
    get_property(value SOURCE "${path}" TARGET_DIRECTORY ${target} PROPERTY ${name})
    if(NOT "${value}" STREQUAL "")
      set_property(SOURCE "${out}/${wrapper}" TARGET_DIRECTORY ${target} PROPERTY ${name} "${value}")
    endif()
  endforeach()
  set_property(SOURCE "${out}/${wrapper}" TARGET_DIRECTORY ${target}
               PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
  get_property(sources TARGET ${target} PROPERTY SOURCES)
  # In place, since the order of an archive decides between two definitions of one name.
  list(FIND sources "${source}" index)
  if(index GREATER_EQUAL 0)
    list(INSERT sources ${index} "${out}/${wrapper}")
    list(REMOVE_ITEM sources "${source}")
    set_property(TARGET ${target} PROPERTY SOURCES "${sources}")
  endif()
endfunction()

function(_selbuild_split_sections target)
  set(options -ffunction-sections -fdata-sections)
  if(MSVC)
    set(options /Gy /Gw)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C,CXX,OBJCXX>:${options}>")
endfunction()

function(_selbuild_drop_sections target)
  if(APPLE)
    target_link_options(${target} PRIVATE "LINKER:-dead_strip")
  elseif(MSVC)
    target_link_options(${target} PRIVATE "LINKER:/OPT:REF")
  else()
    target_link_options(${target} PRIVATE "LINKER:--gc-sections")
  endif()
endfunction()

function(_selbuild_select_xnnpack target)
  selbuild_link_xnnpack(${target} "${out}")
endfunction()

function(_selbuild_configure_after path)
  _selbuild_plain_path(path "${path}" "${CMAKE_BINARY_DIR}/CMakeFiles/selbuild.links")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
endfunction()

function(_selbuild_check_after path)
  _selbuild_plain_path(path "${path}" "${CMAKE_BINARY_DIR}/CMakeFiles/selbuild.links")
  set_property(GLOBAL APPEND PROPERTY SELBUILD_CHECKED "${path}")
endfunction()

# An app's source may come to call or register a kernel. Configuring again after each edit would be
# slow, so the targets wait for a check that nothing of the kind happened.
function(_selbuild_check_before)
  get_property(sources GLOBAL PROPERTY SELBUILD_CHECKED)
  set(stamp "${CMAKE_BINARY_DIR}/CMakeFiles/selbuild.checked")
  add_custom_command(
    OUTPUT "${stamp}"
    COMMAND "${CMAKE_COMMAND}" "-Dstamp=${stamp}" "-Dscript=${out}/cmake/edits.cmake"
            "-Demit=${emit}" -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check-edits.cmake"
    DEPENDS ${sources}
    WORKING_DIRECTORY "${directory}"
    COMMENT "Checking that selbuild's selection still holds"
    VERBATIM)
  add_custom_target(selbuild_check ALL DEPENDS "${stamp}")
  foreach(target IN LISTS ARGN)
    add_dependencies(${target} selbuild_check)
  endforeach()
endfunction()
