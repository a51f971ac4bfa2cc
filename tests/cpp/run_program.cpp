// Runs a program on two fixed half-precision vectors, and prints its result.

#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <cstdio>

using executorch::aten::Half;
using executorch::aten::ScalarType;
using executorch::extension::from_blob;

int main(int, char** arguments) {
  Half x[] = {1.5F, -2.0F, 0.25F};
  Half y[] = {0.5F, -1.0F, 3.0F};
  auto first = from_blob(x, {3}, ScalarType::Half);
  auto second = from_blob(y, {3}, ScalarType::Half);
  executorch::extension::Module module(arguments[1]);
  const auto outputs = module.forward({first, second});
  if (!outputs.ok()) {
    return 1;
  }
  const Half* result = outputs->front().toTensor().const_data_ptr<Half>();
  for (int i = 0; i < 3; ++i) {
    std::printf("%.9g\n", static_cast<double>(result[i]));
  }
}
