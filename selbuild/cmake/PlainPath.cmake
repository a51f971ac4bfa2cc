# CMake, Make and Ninja each misread some characters in the name of a dependency.

# Sets `result` to `path` or, if that has such a character, to a link to it in `directory`.
# Where links cannot be made, the result names no file: a rule then always runs.
function(_selbuild_plain_path result path directory)
  if(NOT path MATCHES "^([A-Za-z]:)?[-A-Za-z0-9_+.,@~/ ]*$")
    string(MD5 name "${path}")
    cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
    file(MAKE_DIRECTORY "${directory}")
    file(CREATE_LINK "${path}" "${directory}/${name}" RESULT ignored SYMBOLIC)
    set(path "${directory}/${name}")
  endif()
  set(${result} "${path}" PARENT_SCOPE)
endfunction()
