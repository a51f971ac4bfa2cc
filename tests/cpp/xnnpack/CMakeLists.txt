# Shaped like XNNPACK's own build: object libraries gathered into one archive, and no flags.
add_library(xnnpack-operators OBJECT operators.c)
add_library(XNNPACK STATIC subgraph.c $<TARGET_OBJECTS:xnnpack-operators>)
set_target_properties(XNNPACK xnnpack-operators PROPERTIES POSITION_INDEPENDENT_CODE ON)
