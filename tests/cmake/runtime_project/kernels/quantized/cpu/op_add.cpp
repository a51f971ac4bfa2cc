#include <executorch/kernels/portable/cpu/util/toy.h>

namespace torch::executor::native {

Tensor& quantized_add_out(Context& context, const Tensor& x, Tensor& out) {
  report<char>("quantized");
  return out;
}

}
