# Stops the build, and has the next one configure again, if `emit` would now write something else.

execute_process(COMMAND ${emit} --check RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
if(NOT status EQUAL 0)
  file(TOUCH "${script}")
  message(FATAL_ERROR "selbuild: an edited source calls or registers other kernels; build again")
endif()
file(TOUCH "${stamp}")
