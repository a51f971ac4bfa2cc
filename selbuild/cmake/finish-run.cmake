# The last step of selbuild_selected_ops, run in the binary directory: moves the rule in
# selbuild's depfile from the products to the stamp, and renews the stamp.

file(READ "${stage}/read.d" rule)
# The products' paths are relative and plain, so the first colon ends them.
string(FIND "${rule}" ":" colon)
math(EXPR start "${colon} + 1")
string(SUBSTRING "${rule}" ${start} -1 inputs)
file(WRITE "${stage}/stamp.d" "${stage}/stamp:${watched}${inputs}")

# The Makefile generators add each depfile to those before it. A model that is gone would stay
# among them, and make every later build run selbuild.
file(REMOVE "CMakeFiles/${target}.dir/compiler_depend.internal")

file(TOUCH "${stage}/stamp")
