#include <executorch/kernels/portable/cpu/util/toy.h>

namespace torch::executor::native {

Tensor& abs_out(Context&, const Tensor&, Tensor&);

Tensor& sign_out(Context& context, const Tensor& x, Tensor& out) {
  abs_out(context, x, out);
  return out;
}

}
