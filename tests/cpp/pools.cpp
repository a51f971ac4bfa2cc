// Runs a method in pools of the given sizes, and prints how much of each it used.
// Arguments: program, method, and the bytes of the planned, method and temporary pools.

#include <executorch/runtime/executor/method.h>
#include <executorch/runtime/executor/program.h>
#include <executorch/runtime/platform/runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

using namespace executorch::runtime;
using executorch::aten::Tensor;
using executorch::aten::TensorImpl;

namespace {

uint8_t* aligned(size_t size) {
  return reinterpret_cast<uint8_t*>((reinterpret_cast<uintptr_t>(calloc(size + 16, 1)) + 15) & ~15);
}

struct Pool : MemoryAllocator {
  size_t most = 0;
  explicit Pool(const char* size) : MemoryAllocator(atol(size), aligned(atol(size))) {}
  void* allocate(size_t size, size_t alignment) override {
    auto* start = static_cast<uint8_t*>(MemoryAllocator::allocate(size, alignment));
    if (!start) {
      exit(2);
    }
    most = std::max<size_t>(most, start + size - base_address());
    return start;
  }
};

struct File : DataLoader {
  uint8_t* data;
  size_t length;
  explicit File(const char* path) {
    FILE* file = fopen(path, "rb");
    fseek(file, 0, SEEK_END);
    data = aligned(length = ftell(file));
    rewind(file);
    length = fread(data, 1, length, file);
  }
  Result<FreeableBuffer> load(size_t offset, size_t size, const SegmentInfo&) const override {
    return FreeableBuffer(data + offset, size, nullptr);
  }
  Result<size_t> size() const override { return length; }
};

}  // namespace

int main(int, char** arguments) {
  runtime_init();
  File file(arguments[1]);
  Pool planned(arguments[3]), lasting(arguments[4]), temporary(arguments[5]);
  auto program = Program::load(&file);
  auto meta = program->method_meta(arguments[2]);
  std::vector<Span<uint8_t>> buffers;
  for (size_t i = 0; i < meta->num_memory_planned_buffers(); ++i) {
    const size_t size = meta->memory_planned_buffer_size(i).get();
    buffers.emplace_back(static_cast<uint8_t*>(planned.allocate(size, 16)), size);
  }
  HierarchicalAllocator hierarchy({buffers.data(), buffers.size()});
  MemoryManager manager(&lasting, &hierarchy, temporary.size() ? &temporary : nullptr);
  auto method = program->load_method(arguments[2], &manager);
  if (!method.ok()) {
    return 3;
  }
  for (size_t i = 0; i < meta->num_inputs(); ++i) {
    auto info = meta->input_tensor_meta(i);
    TensorImpl zeros(info->scalar_type(), info->sizes().size(),
                     const_cast<int32_t*>(info->sizes().data()), aligned(info->nbytes()),
                     const_cast<uint8_t*>(info->dim_order().data()));
    if (method->set_input(Tensor(&zeros), i) != Error::Ok) {
      return 4;
    }
  }
  if (method->execute() != Error::Ok) {
    return 5;
  }
  printf("%lu %lu %lu\n", 0UL + planned.most, 0UL + lasting.most, 0UL + temporary.most);
}
