// The little of a runtime that the generated bindings and the runner need.

#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/kernel/operator_registry.h>

#include <cstdio>
#include <cstdlib>

#ifndef MAX_KERNEL_NUM
#define MAX_KERNEL_NUM 2000
#endif

namespace executorch::runtime {

static Kernel slots[MAX_KERNEL_NUM];
static size_t taken;

Error register_kernels(const Span<const Kernel> kernels) {
  for (const Kernel& kernel : kernels) {
    ET_CHECK(taken < MAX_KERNEL_NUM);
    slots[taken++] = kernel;
  }
  return Error::Ok;
}

Error register_backend(const Backend& backend) {
  static Backend only;
  only = backend;
  return only.name ? Error::Ok : Error::Internal;
}

Span<const Kernel> get_registered_kernels() {
  return {slots, taken};
}

size_t count_slots() {
  return MAX_KERNEL_NUM;
}

void runtime_abort() {
  std::puts("abort");
  std::exit(0);
}

etensor::TensorImpl::TensorImpl(ScalarType type, ssize_t dim, SizesType*, void*, DimOrderType*,
                                StridesType*, TensorShapeDynamism shape, DeviceType, DeviceIndex)
    : dim_(dim), type_(type), shape_dynamism_(shape), device_(DeviceType::CPU) {}

}  // namespace executorch::runtime
