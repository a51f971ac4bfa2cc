// Makes the registry fail: with one argument by a duplicate, with none by too many kernels.

#include <executorch/runtime/kernel/operator_registry.h>

#include <vector>

int main(int count, char**) {
  using executorch::runtime::Kernel;
  const std::vector<Kernel> kernels(count > 1 ? 2 : 5000, Kernel("aten::add.out", nullptr));
  return static_cast<int>(executorch::runtime::register_kernels({kernels.data(), kernels.size()}));
}
