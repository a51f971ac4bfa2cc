add_executable(runtime runtime.cpp)
add_executable(app::runtime ALIAS runtime)
