#include <executorch/kernels/portable/cpu/util/toy.h>

namespace torch::executor::native {

Tensor& abs_out(Context& context, const Tensor& x, Tensor& out) {
  report_as(context, x, "abs.out");
  return out;
}

}
