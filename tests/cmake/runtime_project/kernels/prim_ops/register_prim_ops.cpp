#include <executorch/kernels/portable/cpu/util/toy.h>
#include <executorch/runtime/kernel/operator_registry.h>

namespace {

using namespace executorch::runtime;

// Like the real file, this one asks for dtypes too, and has a helper that selection leaves unused.
void run(KernelRuntimeContext& context, Span<EValue*> stack) {
  report_as(context, stack[0]->toTensor(), "_local_scalar_dense");
}

Kernel prim_ops[] = {
#if !defined(EXECUTORCH_ENABLE_PRIM_OPS_SELECTIVE_BUILD) || defined(INCLUDE_ATEN_SYM_NUMEL)
    Kernel("aten::sym_numel", run),
#endif
#if !defined(EXECUTORCH_ENABLE_PRIM_OPS_SELECTIVE_BUILD) || defined(INCLUDE_ATEN_SYM_SIZE_INT)
    Kernel("aten::sym_size.int", run),
#endif
};

Error status = register_kernels({prim_ops, prim_ops + sizeof(prim_ops) / sizeof(Kernel)});

}  // namespace
