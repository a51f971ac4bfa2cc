#include <executorch/kernels/portable/cpu/util/toy.h>

namespace torch::executor::native {

Tensor& tanh_out(Context& context, const Tensor& x, Tensor& out) {
  report_as(context, x, "tanh.out");
  return out;
}

}
