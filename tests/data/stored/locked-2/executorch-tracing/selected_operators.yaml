include_all_non_op_selectives: false
include_all_operators: false
operators:
  aten::addmm.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::cat.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::embedding.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::permute_copy.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::relu.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::sigmoid.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - feed_ranker
kernel_metadata: {}
et_kernel_metadata:
  aten::addmm.out:
  - v1/6;0|6;0,1|6;0,1|6;0,1|6;0,1
  aten::cat.out:
  - v1/6;0,1|6;0,1|6;0,1
  aten::embedding.out:
  - v1/6;0,1|4;0|6;0,1|6;0,1
  aten::permute_copy.out:
  - v1/6;0,1|6;0,1|6;0,1
  aten::relu.out:
  - v1/6;0,1|6;0,1|6;0,1
  aten::sigmoid.out:
  - v1/6;0,1|6;0,1|6;0,1
custom_classes: []
build_features: []
debug_info:
- selbuild/1 call aten::addmm.out Float(0) Float(0,1) Float(0,1) int int Float(0,1) Float(0,1) in forward
- selbuild/1 call aten::cat.out [Float(0,1)] int Float(0,1) Float(0,1) in forward
- selbuild/1 call aten::embedding.out Float(0,1) Long(0) int false false Float(0,1) Float(0,1) in forward
- selbuild/1 call aten::permute_copy.out Float(0,1) other Float(0,1) Float(0,1) in forward
- selbuild/1 call aten::relu.out Float(0,1) Float(0,1) Float(0,1) in forward
- selbuild/1 call aten::sigmoid.out Float(0,1) Float(0,1) Float(0,1) in forward
- selbuild/1 memory planned 384 method 1456/2272 early 1664/2688 lookups 576/1088 temporary 208/288 in forward for feed_ranker
