// Runs a program of one floating-point input on fixed values, and prints its output's bytes.

#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <cstdio>
#include <vector>

int main(int, char** arguments) {
  executorch::extension::Module module(arguments[1]);
  const auto shape = module.method_meta("forward")->input_tensor_meta(0).get();
  std::vector<float> values;
  for (size_t i = 0; i < shape.nbytes(); ++i) {
    values.push_back(static_cast<float>(i * 37 % 101) / 101);
  }
  std::vector<executorch::aten::Half> halves(values.begin(), values.end());
  const bool is_half = shape.scalar_type() == executorch::aten::ScalarType::Half;
  const auto input = executorch::extension::from_blob(
      is_half ? static_cast<void*>(halves.data()) : values.data(),
      {shape.sizes().begin(), shape.sizes().end()}, shape.scalar_type());
  const auto outputs = module.forward(input);
  if (!outputs.ok()) {
    return 1;
  }
  const auto output = outputs->front().toTensor();
  for (size_t i = 0; i < output.nbytes(); ++i) {
    std::printf("%02x", output.const_data_ptr<unsigned char>()[i]);
  }
}
