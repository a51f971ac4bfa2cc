- func: cortex_m::pad.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
  kernels: [{arg_meta: null, kernel_name: "cortex_m::pad_out"}]
