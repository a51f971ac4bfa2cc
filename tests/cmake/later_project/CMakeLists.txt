# An app that links the libraries of an earlier build, which are in LIBRARIES.
cmake_minimum_required(VERSION 3.21)
project(later C CXX)
set(CMAKE_CXX_STANDARD 17)

add_executable(app ../executorch/examples/runner.cpp)
target_include_directories(app SYSTEM PRIVATE ${INCLUDES})
target_compile_definitions(app PRIVATE C10_USING_CUSTOM_GENERATED_MACROS ET_LOG_ENABLED=0)

add_library(executorch_core STATIC IMPORTED)
set_property(TARGET executorch_core PROPERTY IMPORTED_LOCATION "${LIBRARIES}/libexecutorch_core.a")
add_library(xnnpack-operators OBJECT IMPORTED)  # As installed, it has no location.
set(whole executorch xnnpack_backend portable_ops_lib)
set(plain portable_kernels XNNPACK xnnpack-microkernels-prod)
if(FORGETS)
  list(REMOVE_ITEM whole ${FORGETS})
  list(PREPEND plain ${FORGETS})
endif()
list(TRANSFORM whole REPLACE ".+" "${LIBRARIES}/lib\\0.a")
target_link_directories(app PRIVATE "${LIBRARIES}")
target_link_libraries(app PRIVATE -Wl,--whole-archive ${whole} -Wl,--no-whole-archive ${plain} executorch_core)
