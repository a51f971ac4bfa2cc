# For find_package(selbuild), with selbuild_DIR set to what `selbuild cmake-dir` prints.
include("${CMAKE_CURRENT_LIST_DIR}/Selbuild.cmake")
