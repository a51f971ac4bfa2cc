// Prints what the two headers of the core runtime select.
#include <cstdio>

#include <executorch/runtime/kernel/selected_max_kernel_num.h>
#ifdef ET_PRIM_OPS_SELECTIVE_BUILD
#include "selected_prim_ops.h"
#endif

int main() {
#ifndef EXECUTORCH_ENABLE_PRIM_OPS_SELECTIVE_BUILD
  std::printf("every_prim ");
#elif defined(INCLUDE_ATEN_SYM_NUMEL)
  std::printf("sym_numel ");
#endif
#ifdef EXECUTORCH_SELECTED_MAX_KERNEL_NUM
  std::printf("%d", EXECUTORCH_SELECTED_MAX_KERNEL_NUM);
#endif
}
