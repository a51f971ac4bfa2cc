#include <executorch/kernels/portable/cpu/util/toy.h>

namespace torch::executor::native {

Tensor& relu_out(Context& context, const Tensor& x, Tensor& out) {
  ET_SWITCH_REAL_TYPES(x.scalar_type(), context, "relu.out", T, [&] { report<T>("relu"); });
  return out;
}

}
