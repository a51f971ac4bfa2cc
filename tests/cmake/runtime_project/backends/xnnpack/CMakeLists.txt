add_subdirectory(third-party/XNNPACK)
add_library(xnnpack_backend runtime/backend.cpp)
target_link_libraries(xnnpack_backend PUBLIC XNNPACK executorch_core)
link_whole(xnnpack_backend)
