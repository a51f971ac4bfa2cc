#include <executorch/kernels/portable/cpu/util/toy.h>

namespace torch::executor::native {

Tensor& opt_neg_out(Context& context, const Tensor& x, Tensor& out) {
  ET_SWITCH_REAL_TYPES(x.scalar_type(), context, "neg.out", T, [&] { report<T>(FLAVOUR); });
  return out;
}

}
