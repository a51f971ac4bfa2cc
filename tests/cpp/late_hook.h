// Turns on a dtype header the way a checkout does, for headers that bring no hook of their own.

#include <executorch/runtime/core/exec_aten/exec_aten.h>
#include <executorch/runtime/platform/assert.h>

#include "selected_op_variants.h"

#define ET_INTERNAL_CHECK_SELECTIVE_BUILD(dtype) \
  ET_CHECK_MSG(should_include_kernel_dtype(et_switch_name, dtype), "refused by %s", et_switch_name)
