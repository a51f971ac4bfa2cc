# Has the build configure again if `emit` would now write something else.

cmake_policy(VERSION 3.21)
include("${CMAKE_CURRENT_LIST_DIR}/Signature.cmake")

_selbuild_renew_signature(has_changed "${state}.checked")
if(has_changed)
  # Until the answer is in, an interrupted build must ask again.
  file(RENAME "${state}.checked.signature" "${state}.pending")
  execute_process(COMMAND ${emit} --check RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(status EQUAL 0)
    file(RENAME "${state}.pending" "${state}.checked.signature")
  endif()
endif()
if(NOT EXISTS "${state}.stale" OR (has_changed AND NOT status EQUAL 0))
  file(TOUCH "${state}.stale")
endif()
if(has_changed AND NOT status EQUAL 0 AND NOT is_in_time)
  message(FATAL_ERROR "selbuild: a model or a source now needs another selection; build again")
endif()
