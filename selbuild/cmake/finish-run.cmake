# The last step of selbuild_selected_ops, run in the binary directory: moves the rule in
# selbuild's depfile from the products to the stamp, and renews the stamp.

cmake_policy(VERSION 3.21)
include("${CMAKE_CURRENT_LIST_DIR}/PlainPath.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Signature.cmake")

file(REMOVE_RECURSE "${links}")
file(READ "${stage}/read.d" rest)
set(rule "${stage}/stamp:${watched}")
set(paths "")
# The inputs are the indented lines. They stay out of lists, where a bracket would join them.
while(rest MATCHES "\n  ([^\n]*)(\n.*)")
  set(rest "${CMAKE_MATCH_2}")
  string(REGEX REPLACE " \\\\$" "" path "${CMAKE_MATCH_1}")
  string(REGEX REPLACE "\\\\([ #:])" "\\1" path "${path}")
  string(REPLACE "$$" "$" path "${path}")
  set(matches "")
  if(path MATCHES "[?]")
    string(REGEX REPLACE "[][*]" "?" pattern "${path}")
    file(GLOB matches "${pattern}")
  endif()
  foreach(path IN LISTS matches ITEMS "${path}")
    if(NOT matches OR NOT path MATCHES "[?]")
      cmake_path(ABSOLUTE_PATH path OUTPUT_VARIABLE whole)
      string(APPEND paths "${whole}\n")
      _selbuild_plain_path(path "${path}" "${links}")
      string(REPLACE " " "\\ " path "${path}")
      string(APPEND rule " \\\n  ${path}")
    endif()
  endforeach()
endwhile()
file(WRITE "${stage}/stamp.d" "${rule}\n")
file(WRITE "${stage}/read.txt" "${paths}")
_selbuild_renew_signature(ignored "${stage}/read.txt")

# The Makefile generators add each depfile to those before it. A model that is gone would stay
# among them, and make every later build run selbuild.
file(REMOVE "CMakeFiles/${target}.dir/compiler_depend.internal")

file(TOUCH "${stage}/stamp")
