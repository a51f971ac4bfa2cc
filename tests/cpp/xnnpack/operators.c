// Stands in for XNNPACK's operators: a small function to keep, and a large one to drop.

int xnn_create_softmax_nc_f32(int x) { return x + 1; }

int xnn_create_softmax_nc_f16(int x) {
  static const char microkernels[1 << 16] = "fp16 microkernels";
  return microkernels[x];
}
