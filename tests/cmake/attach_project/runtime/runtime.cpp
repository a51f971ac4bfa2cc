// Prints what the two headers of the core runtime select.
#include <cstdio>

#include <executorch/runtime/kernel/selected_max_kernel_num.h>
#ifdef ET_PRIM_OPS_SELECTIVE_BUILD
#include "selected_prim_ops.h"
#endif

// As in the real runtime, only some prim operators use this.
static void print(const char* name) {
  std::printf("%s ", name);
}

int main() {
#ifndef EXECUTORCH_ENABLE_PRIM_OPS_SELECTIVE_BUILD
  print("every_prim");
#elif defined(INCLUDE_ATEN_SYM_NUMEL)
  print("sym_numel");
#endif
#ifdef EXECUTORCH_SELECTED_MAX_KERNEL_NUM
  std::printf("%d", EXECUTORCH_SELECTED_MAX_KERNEL_NUM);
#endif
}
