#include <executorch/runtime/kernel/kernel_includes.h>
#include <executorch/runtime/kernel/operator_registry.h>
#include <executorch/runtime/platform/profiler.h>

#include "${fn_header}"

namespace torch::executor {
static Kernel table[] = {
    ${unboxed_kernels}
};
static Error status =
    ::executorch::runtime::register_kernels({table, table + sizeof(table) / sizeof(Kernel)});
}
