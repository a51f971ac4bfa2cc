- func: quantized_decomposed::add.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
  kernels: [{arg_meta: null, kernel_name: "torch::executor::quantized_add_out"}]
