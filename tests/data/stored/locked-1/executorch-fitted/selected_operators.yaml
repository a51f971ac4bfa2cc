include_all_non_op_selectives: false
include_all_operators: false
operators:
  aten::_softmax.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - keyword_spotter
  aten::add.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - keyword_spotter
  aten::addmm.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - feed_ranker
    - keyword_spotter
  aten::cat.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::convolution.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - keyword_spotter
  aten::embedding.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::log.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - keyword_spotter
  aten::mean.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - keyword_spotter
  aten::permute_copy.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - feed_ranker
    - keyword_spotter
  aten::relu.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - feed_ranker
    - keyword_spotter
  aten::sigmoid.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - feed_ranker
kernel_metadata: {}
et_kernel_metadata:
  aten::_softmax.out:
  - v1/6;0,1|6;0,1|6;0,1
  aten::add.out:
  - v1/6;0,1,2|6;|6;0,1,2|6;0,1,2
  aten::addmm.out:
  - v1/6;0|6;0,1|6;0,1|6;0,1|6;0,1
  aten::cat.out:
  - v1/6;0,1|6;0,1|6;0,1
  aten::convolution.out:
  - v1/6;0,1,2|6;0,1,2|6;0|6;0,1,2|6;0,1,2
  aten::embedding.out:
  - v1/6;0,1|4;0|6;0,1|6;0,1
  aten::log.out:
  - v1/6;0,1,2|6;0,1,2|6;0,1,2
  aten::mean.out:
  - v1/6;0,1,2|6;0,1|6;0,1
  aten::permute_copy.out:
  - v1/6;0,1|6;0,1|6;0,1
  aten::relu.out:
  - v1/6;0,1,2|6;0,1,2|6;0,1,2
  - v1/6;0,1|6;0,1|6;0,1
  aten::sigmoid.out:
  - v1/6;0,1|6;0,1|6;0,1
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
- selbuild/1 call aten::_softmax.out Float(0,1) int bool Float(0,1) Float(0,1)
- selbuild/1 call aten::add.out Float(0,1,2) Float() int Float(0,1,2) Float(0,1,2)
- selbuild/1 call aten::addmm.out Float(0) Float(0,1) Float(0,1) int int Float(0,1) Float(0,1)
- selbuild/1 call aten::cat.out [Float(0,1)] int Float(0,1) Float(0,1)
- selbuild/1 call aten::convolution.out Float(0,1,2) Float(0,1,2) Float(0) other other other bool other int Float(0,1,2) Float(0,1,2)
- selbuild/1 call aten::embedding.out Float(0,1) Long(0) int bool bool Float(0,1) Float(0,1)
- selbuild/1 call aten::log.out Float(0,1,2) Float(0,1,2) Float(0,1,2)
- selbuild/1 call aten::mean.out Float(0,1,2) other bool none Float(0,1) Float(0,1)
- selbuild/1 call aten::permute_copy.out Float(0,1) other Float(0,1) Float(0,1)
- selbuild/1 call aten::relu.out Float(0,1) Float(0,1) Float(0,1)
- selbuild/1 call aten::relu.out Float(0,1,2) Float(0,1,2) Float(0,1,2)
- selbuild/1 call aten::sigmoid.out Float(0,1) Float(0,1) Float(0,1)
