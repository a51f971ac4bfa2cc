#include <executorch/kernels/portable/cpu/util/toy.h>

namespace my::native {

Tensor& unused_out(Context& context, const Tensor& x, Tensor& out) {
#error No model needs this file.
  return out;
}

}
