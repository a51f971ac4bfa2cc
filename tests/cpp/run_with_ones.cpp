// Runs each program on inputs of ones, in a process of its own, and prints whether it ran.

#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

using executorch::aten::ScalarType;
using executorch::extension::Module;
using executorch::extension::TensorPtr;
using executorch::runtime::TensorInfo;

namespace {

// The low bytes of the number one, on a little-endian machine.
uint64_t one(ScalarType type) {
  switch (type) {
    case ScalarType::Half:
      return 0x3C00;
    case ScalarType::BFloat16:
      return 0x3F80;
    case ScalarType::Float:
    case ScalarType::ComplexFloat:
      return 0x3F800000;
    case ScalarType::Double:
      return 0x3FF0000000000000;
    default:
      return 1;
  }
}

TensorPtr ones(const TensorInfo& info) {
  const size_t width = executorch::runtime::elementSize(info.scalar_type());
  const uint64_t value = one(info.scalar_type());
  std::vector<uint8_t> bytes(info.nbytes());
  for (size_t at = 0; at < bytes.size(); at += width) {
    std::memcpy(&bytes[at], &value, width);
  }
  return executorch::extension::make_tensor_ptr(
      {info.sizes().begin(), info.sizes().end()},
      std::move(bytes),
      {info.dim_order().begin(), info.dim_order().end()},
      {},
      info.scalar_type());
}

bool runs(const char* path) {
  Module module(path);
  const auto meta = module.method_meta("forward");
  std::vector<TensorPtr> tensors;
  for (size_t index = 0; meta.ok() && index < meta->num_inputs(); ++index) {
    tensors.push_back(ones(*meta->input_tensor_meta(index)));
  }
  const std::vector<executorch::runtime::EValue> inputs(tensors.begin(), tensors.end());
  return module.forward(inputs).ok();
}

} // namespace

int main(int count, char** arguments) {
  for (int index = 1; index < count; ++index) {
    if (fork() == 0) {
      _exit(!runs(arguments[index]));
    }
    int status = 0;
    wait(&status);
    std::printf("%s\n", status == 0 ? "runs" : "fails");
  }
}
