// A few elementwise kernels that choose their dtypes as ExecuTorch's do: they read each tensor in
// its own dtype, and compute in the promoted one, with Float standing in for half precision.

#include <executorch/extension/kernel_util/make_boxed_from_unboxed_functor.h>
#include <executorch/runtime/kernel/kernel_includes.h>

namespace {

using executorch::aten::Scalar;
using executorch::aten::ScalarType;
using executorch::aten::Tensor;
using Context = executorch::runtime::KernelRuntimeContext;

template <const char* label, typename Compute>
Compute read(Context& context, const Tensor& tensor, ssize_t index) {
  Compute value{};
  ET_SWITCH_REALHBBF16_TYPES(tensor.scalar_type(), context, label, Stored, [&] {
    value = static_cast<Compute>(tensor.const_data_ptr<Stored>()[index]);
  });
  return value;
}

template <const char* label, typename Function>
Tensor& combine(Context& context, const Tensor& a, const Tensor& b, Tensor& out, Function function) {
  ScalarType compute = executorch::runtime::promoteTypes(a.scalar_type(), b.scalar_type());
  if (compute == ScalarType::Half || compute == ScalarType::BFloat16) {
    compute = ScalarType::Float;
  }
  ET_SWITCH_REAL_TYPES(compute, context, label, Compute, [&] {
    ET_SWITCH_REALHBBF16_TYPES(out.scalar_type(), context, label, Out, [&] {
      for (ssize_t i = 0; i < out.numel(); ++i) {
        out.mutable_data_ptr<Out>()[i] = static_cast<Out>(
            function(read<label, Compute>(context, a, i), read<label, Compute>(context, b, i)));
      }
    });
  });
  return out;
}

constexpr char kAdd[] = "add.out";
constexpr char kSub[] = "sub.out";
constexpr char kMul[] = "mul.out";
constexpr char kMaximum[] = "maximum.out";
constexpr char kMinimum[] = "minimum.out";

Tensor& add(Context& context, const Tensor& a, const Tensor& b, const Scalar&, Tensor& out) {
  return combine<kAdd>(context, a, b, out, [](auto x, auto y) { return x + y; });
}

Tensor& sub(Context& context, const Tensor& a, const Tensor& b, const Scalar&, Tensor& out) {
  return combine<kSub>(context, a, b, out, [](auto x, auto y) { return x - y; });
}

Tensor& mul(Context& context, const Tensor& a, const Tensor& b, Tensor& out) {
  return combine<kMul>(context, a, b, out, [](auto x, auto y) { return x * y; });
}

Tensor& minimum(Context& context, const Tensor& a, const Tensor& b, Tensor& out) {
  return combine<kMinimum>(context, a, b, out, [](auto x, auto y) { return x < y ? x : y; });
}

Tensor& maximum(Context& context, const Tensor& a, const Tensor& b, Tensor& out) {
  return combine<kMaximum>(context, a, b, out, [](auto x, auto y) { return x < y ? y : x; });
}

// A custom operator that nothing but a trace can see through: neither its label nor the dtype that
// it computes in follows from its name or its tensors.
Tensor& cube(Context& context, const Tensor& x, Tensor& out) {
  ET_SWITCH_REAL_TYPES(ScalarType::Double, context, "third power", Compute, [&] {
    ET_SWITCH_REALHBF16_TYPES(x.scalar_type(), context, __func__, Stored, [&] {
      for (ssize_t i = 0; i < out.numel(); ++i) {
        const auto value = static_cast<Compute>(x.const_data_ptr<Stored>()[i]);
        out.mutable_data_ptr<Stored>()[i] = static_cast<Stored>(value * value * value);
      }
    });
  });
  return out;
}

}  // namespace

EXECUTORCH_LIBRARY(aten, "add.out", add);
EXECUTORCH_LIBRARY(aten, "sub.out", sub);
EXECUTORCH_LIBRARY(aten, "mul.out", mul);
EXECUTORCH_LIBRARY(aten, "minimum.out", minimum);
EXECUTORCH_LIBRARY(aten, "maximum.out", maximum);
EXECUTORCH_LIBRARY(demo, "cube.out", cube);
