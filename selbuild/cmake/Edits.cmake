# The commands of the script that `selbuild emit --cmake-build` writes. They read the variables of
# _selbuild_finish: `out`, and `emit` with its `directory`.

include("${CMAKE_CURRENT_LIST_DIR}/PlainPath.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Signature.cmake")

function(_selbuild_leave_out target)
  get_property(sources TARGET ${target} PROPERTY SOURCES)
  list(REMOVE_ITEM sources ${ARGN})
  if(NOT sources)
    set(sources "${out}/cmake/empty.cpp")
  endif()
  set_property(TARGET ${target} PROPERTY SOURCES "${sources}")
endfunction()

# Compiles a file of selbuild's that includes the source. An option on the source would do as much,
# but under Make, one new option recompiles the whole target.
function(_selbuild_wrap target source path wrapper)
  _selbuild_replace(${target} "${source}" "${path}" "${wrapper}")
  get_property(skips SOURCE "${path}" TARGET_DIRECTORY ${target} PROPERTY SKIP_PRECOMPILE_HEADERS)
  if(NOT skips)
    # Where CMake writes the text of the target's precompiled header, if it has one.
    get_property(owner TARGET ${target} PROPERTY PRECOMPILE_HEADERS_REUSE_FROM)
    if(NOT owner)
      set(owner ${target})
    endif()
    get_property(directory TARGET ${owner} PROPERTY BINARY_DIR)
    string(APPEND directory "/CMakeFiles/${owner}.dir")
    if(CMAKE_CONFIGURATION_TYPES)
      string(APPEND directory "/$<CONFIG>")
    endif()
    # Several targets of one directory may compile the source, and each needs its own header.
    target_include_directories(${target} PRIVATE "${directory}")
    set_property(SOURCE "${out}/${wrapper}" TARGET_DIRECTORY ${target}
                 PROPERTY SKIP_PRECOMPILE_HEADERS ON)
  endif()
endfunction()

# Compiles an edited copy, in which some static functions and variables have lost their last use.
function(_selbuild_rewrite target source path copy)
  _selbuild_replace(${target} "${source}" "${path}" "${copy}")
  cmake_path(GET path PARENT_PATH directory)
  set_property(SOURCE "${out}/${copy}" TARGET_DIRECTORY ${target} APPEND PROPERTY COMPILE_OPTIONS
               "-iquote${directory}" -w)
endfunction()

function(_selbuild_replace target source path wrapper)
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

function(_selbuild_add_source target file)
  set_property(TARGET ${target} APPEND PROPERTY SOURCES "${out}/${file}")
  set_source_files_properties("${out}/${file}" TARGET_DIRECTORY ${target}
                              PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# Stubs do not have the signatures of the functions that they stand in for, and have no frames.
function(_selbuild_add_stubs target file)
  _selbuild_add_source(${target} "${file}")
  set_property(SOURCE "${out}/${file}" TARGET_DIRECTORY ${target} PROPERTY COMPILE_OPTIONS
               -Os -fno-lto -fno-unwind-tables -fno-asynchronous-unwind-tables)
endfunction()

# A shared library exports what it links, and would keep every function for that reason.
function(_selbuild_hide)
  set_target_properties(${ARGN} PROPERTIES C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden)
endfunction()

function(_selbuild_split_sections target)
  set(options -ffunction-sections -fdata-sections)
  if(MSVC)
    set(options /Gy /Gw)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C,CXX,OBJCXX>:${options}>")
endfunction()

# Its static objects are then destroyed without atexit, or not at all.
function(_selbuild_no_exit_handlers target)
  target_compile_options(
    ${target} PRIVATE "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-use-cxa-atexit>"
    "$<$<COMPILE_LANG_AND_ID:CXX,Clang,ARMClang>:-fno-c++-static-destructors>")
endfunction()

function(_selbuild_include target directory)
  get_property(type TARGET ${target} PROPERTY TYPE)
  if(NOT type STREQUAL "INTERFACE_LIBRARY")
    target_include_directories(${target} BEFORE PRIVATE "${out}/${directory}")
  endif()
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

# CMake lets only a target's own directory add a step after its link, so selbuild runs the link.
function(_selbuild_check_link target needs slots)
  foreach(language IN ITEMS C CXX OBJC OBJCXX)
    get_property(launcher TARGET ${target} PROPERTY ${language}_LINKER_LAUNCHER)
    set_property(TARGET ${target} PROPERTY ${language}_LINKER_LAUNCHER
                 ${SELBUILD_EXECUTABLE} cmake-link "${out}/${needs}" ${slots} -- ${launcher})
  endforeach()
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${out}/${needs}")
endfunction()

# Beside the libraries, where a build that links them later looks for it.
function(_selbuild_install_lock)
  if(TARGET executorch_core AND NOT CMAKE_SKIP_INSTALL_RULES)
    get_property(home TARGET executorch_core PROPERTY SOURCE_DIR)
    get_directory_property(is_excluded DIRECTORY "${home}" EXCLUDE_FROM_ALL)
    get_directory_property(libraries DIRECTORY "${home}" DEFINITION CMAKE_INSTALL_LIBDIR)
    if(libraries AND NOT is_excluded)
      install(FILES "${out}/selbuild.lock" "${out}/selbuild_memory.h" DESTINATION "${libraries}")
    endif()
  endif()
  get_property(lock GLOBAL PROPERTY SELBUILD_LOCK)
  if(lock)
    cmake_path(GET lock PARENT_PATH directory)
    file(MAKE_DIRECTORY "${directory}")
    file(COPY_FILE "${out}/selbuild.lock" "${lock}" ONLY_IF_DIFFERENT)
  endif()
endfunction()

function(_selbuild_configure_after path)
  _selbuild_plain_path(plain "${path}" "${CMAKE_BINARY_DIR}/CMakeFiles/selbuild.links")
  if(EXISTS "${plain}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${plain}")
  else()
    _selbuild_check_after("${path}")
  endif()
endfunction()

function(_selbuild_check_after path)
  set_property(GLOBAL APPEND_STRING PROPERTY SELBUILD_CHECKED "${path}\n")
endfunction()

# A build tool misses a file that is replaced by an older one, and to configure again after each
# edit of an app would be slow. So each build first asks whether the selection still holds.
function(_selbuild_check_before)
  set(state "${CMAKE_BINARY_DIR}/CMakeFiles/selbuild")
  get_property(paths GLOBAL PROPERTY SELBUILD_CHECKED)
  file(WRITE "${state}.checked" "${paths}")
  _selbuild_renew_signature(ignored "${state}.checked")
  if(NOT EXISTS "${state}.stale")
    file(TOUCH "${state}.stale")
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${state}.stale")
  # Ninja makes what its own file depends on first, and so configures again in the same build.
  set(is_in_time OFF)
  set(byproducts "")
  if(CMAKE_GENERATOR STREQUAL "Ninja")
    set(is_in_time ON)
    set(byproducts "${state}.stale")
  endif()
  add_custom_target(
    selbuild_check ALL
    COMMAND "${CMAKE_COMMAND}" "-Dstate=${state}" "-Dis_in_time=${is_in_time}" "-Demit=${emit}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check-edits.cmake"
    BYPRODUCTS ${byproducts}
    WORKING_DIRECTORY "${directory}"
    COMMENT "Checking that selbuild's selection still holds"
    VERBATIM)
  foreach(target IN LISTS ARGN)
    add_dependencies(${target} selbuild_check)
  endforeach()
endfunction()
