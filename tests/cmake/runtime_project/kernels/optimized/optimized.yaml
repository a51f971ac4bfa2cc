- op: neg.out
  kernels: [{arg_meta: null, kernel_name: "torch::executor::opt_neg_out"}]
