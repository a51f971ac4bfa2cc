# Makes an ExecuTorch build hold only what some models need. The reference is docs/cmake.md.
#
#   cmake -DCMAKE_PROJECT_INCLUDE=<this file> -DSELBUILD_INPUTS=models ...

include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/Selbuild.cmake")
_selbuild_apply_from_command_line()
