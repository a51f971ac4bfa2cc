// Like XNNPACK's subgraph, it names the operator of every datatype.

int xnn_create_softmax_nc_f32(int x);
int xnn_create_softmax_nc_f16(int x);

int xnn_define_softmax(int is_half) {
  return is_half ? xnn_create_softmax_nc_f16(is_half) : xnn_create_softmax_nc_f32(41);
}
