// A small operator library that registers everything selectively, as PyTorch's own do.
#include <ATen/Dispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/custom_class.h>
#include <torch/library.h>

namespace {

int64_t width(const at::Tensor& tensor) {
  return AT_DISPATCH_ALL_TYPES(
      tensor.scalar_type(), "width_kernel", [] { return static_cast<int64_t>(sizeof(scalar_t)); });
}

int64_t seven() {
  return 7;
}

int64_t calls_helper() {
  return c10::Dispatcher::singleton().findSchemaOrThrow("demo::helper", "").typed<int64_t()>().call();
}

std::vector<int64_t> features() {
  return {BUILD_FEATURE_AVAILABLE("KEPT_FEATURE"), BUILD_FEATURE_AVAILABLE("DROPPED_FEATURE")};
}

struct Kept : torch::CustomClassHolder {};
struct Dropped : torch::CustomClassHolder {};

} // namespace

TORCH_LIBRARY(demo, m) {
  m.def(TORCH_SELECTIVE_SCHEMA("demo::width(Tensor x) -> int"), width);
  m.def(TORCH_SELECTIVE_SCHEMA("demo::width.other(Tensor x) -> int"), width);
  m.def(TORCH_SELECTIVE_SCHEMA("demo::dropped() -> int"), seven);
  m.def(TORCH_SELECTIVE_SCHEMA("demo::linux() -> int"), seven);
  m.def(TORCH_SELECTIVE_SCHEMA("demo::helper() -> int"), seven);
  m.def(TORCH_SELECTIVE_SCHEMA("demo::calls_helper() -> int"), calls_helper);
  m.def(TORCH_SELECTIVE_SCHEMA("demo::features() -> int[]"), features);
  m.class_<Kept>(TORCH_SELECTIVE_CLASS("Kept")).def(torch::init<>());
  m.class_<Dropped>(TORCH_SELECTIVE_CLASS("Dropped")).def(torch::init<>());
}
