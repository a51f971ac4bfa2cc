- op: abs.out
  kernels: [{arg_meta: null, kernel_name: "torch::executor::abs_out"}]
- op: neg.out
  kernels: [{arg_meta: null, kernel_name: "torch::executor::neg_out"}]
- op: relu.out
  kernels: [{arg_meta: null, kernel_name: "torch::executor::relu_out"}]
- op: sign.out
  kernels: [{arg_meta: null, kernel_name: "torch::executor::sign_out"}]
- op: tanh.out
  kernels: [{arg_meta: null, kernel_name: "torch::executor::tanh_out"}]
