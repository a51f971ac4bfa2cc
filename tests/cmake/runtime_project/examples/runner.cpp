// Lists the registry or, given an operator and the code of a dtype, calls that kernel.
// Given `node`, a kind and whether it is fp16, it runs that in XNNPACK.

#include <executorch/runtime/kernel/kernel_runtime_context.h>
#include <executorch/runtime/kernel/operator_registry.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

using namespace executorch::runtime;

namespace executorch::runtime {
size_t count_slots();
}

extern "C" [[gnu::weak]] int run_node(int kind, int is_half);

int main(int count, char** arguments) {
  if (count == 4) {
    std::printf("%d\n", run_node(std::atoi(arguments[2]), std::atoi(arguments[3])));
    return 0;
  }
  for (const Kernel& kernel : get_registered_kernels()) {
    if (count < 3) {
      std::puts(kernel.name_);
    } else if (std::strcmp(kernel.name_, arguments[1]) == 0) {
      etensor::TensorImpl tensor(etensor::ScalarType(std::atoi(arguments[2])), 0, nullptr);
      EValue value{etensor::Tensor(&tensor)};
      EValue* stack[] = {&value, &value, &value};
      KernelRuntimeContext context;
      kernel.op_(context, {stack, 3});
    }
  }
  if (count < 3) {
    std::printf("slots=%u\n", static_cast<unsigned>(count_slots()));
  }
}
