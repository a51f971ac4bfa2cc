#include <executorch/kernels/portable/cpu/util/toy.h>

namespace cortex_m::native {

Tensor& pad_out(Context& context, const Tensor& x, Tensor& out) {
  report<char>("pad");
  return out;
}

}
