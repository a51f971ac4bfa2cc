// A toy kernel prints its name and the size of the type that it was compiled for.
#pragma once

#include <executorch/runtime/kernel/kernel_includes.h>

#include <cstdio>

using executorch::aten::Tensor;
using Context = executorch::runtime::KernelRuntimeContext;

template <typename Element>
void report(const char* kernel) {
  std::printf("%s:%u\n", kernel, static_cast<unsigned>(sizeof(Element)));
}

// Several files compile this, each with a table of its own, and the linker keeps one copy.
inline void report_as(Context& context, const Tensor& x, const char* label) {
  ET_SWITCH_REAL_TYPES(x.scalar_type(), context, label, T, [&] { report<T>(label); });
}
