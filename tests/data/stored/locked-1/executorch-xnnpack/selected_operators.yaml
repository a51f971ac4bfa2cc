include_all_non_op_selectives: false
include_all_operators: false
operators: {}
kernel_metadata: {}
et_kernel_metadata: {}
custom_classes: []
build_features: []
debug_info:
- selbuild/1 delegate XnnpackBackend
- "selbuild/1 node XnnpackBackend Add(fp32, fp32) -> fp32 for classifier_fp32"
- "selbuild/1 node XnnpackBackend Conv2d(fp32, const fp32, const fp32) -> fp32 for classifier_fp32"
- "selbuild/1 node XnnpackBackend DepthwiseConv2d(fp32, const fp32, const fp32) -> fp32 for classifier_fp32"
- "selbuild/1 node XnnpackBackend FullyConnected(fp32, const fp32, const fp32) -> fp32 for classifier_fp32"
- "selbuild/1 node XnnpackBackend GlobalAvgPooling2d(fp32) -> fp32 for classifier_fp32"
- "selbuild/1 node XnnpackBackend MaxPooling2d(fp32) -> fp32 for classifier_fp32"
- "selbuild/1 node XnnpackBackend StaticReshape(fp32) -> fp32 for classifier_fp32"
- "selbuild/1 node XnnpackBackend StaticTranspose(fp32) -> fp32 for classifier_fp32"
