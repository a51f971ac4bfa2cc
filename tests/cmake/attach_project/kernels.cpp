// Prints the dtypes that add.out keeps. The header has to arrive by force-include.
#include <cstdio>

extern "C" int plain(void);

int main() {
  using executorch::aten::ScalarType;
  std::printf(
      "%s%s",
      should_include_kernel_dtype("add.out", ScalarType::Int) ? "Int " : "",
      should_include_kernel_dtype("add.out", ScalarType::Double) ? "Double " : "");
  return plain();
}
