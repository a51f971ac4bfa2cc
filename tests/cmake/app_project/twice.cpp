#include <executorch/kernels/portable/cpu/util/toy.h>

namespace my::native {

Tensor& twice_out(Context& context, const Tensor& x, Tensor& out) {
  ET_SWITCH_REAL_TYPES(x.scalar_type(), context, "twice", T, [&] { report<T>("twice"); });
  return out;
}

}
