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
    - keyword_spotter
  aten::convolution.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - keyword_spotter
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
    - keyword_spotter
  aten::relu.out:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - keyword_spotter
kernel_metadata: {}
et_kernel_metadata:
  aten::_softmax.out:
  - v1/6;0,1|6;0,1|6;0,1
  aten::add.out:
  - v1/6;0,1,2|6;|6;0,1,2|6;0,1,2
  aten::addmm.out:
  - v1/6;0|6;0,1|6;0,1|6;0,1|6;0,1
  aten::convolution.out:
  - v1/6;0,1,2|6;0,1,2|6;0|6;0,1,2|6;0,1,2
  aten::log.out:
  - v1/6;0,1,2|6;0,1,2|6;0,1,2
  aten::mean.out:
  - v1/6;0,1,2|6;0,1|6;0,1
  aten::permute_copy.out:
  - v1/6;0,1|6;0,1|6;0,1
  aten::relu.out:
  - v1/6;0,1,2|6;0,1,2|6;0,1,2
custom_classes: []
build_features: []
debug_info:
- selbuild/1 call aten::_softmax.out Float(0,1) int false Float(0,1) Float(0,1) in forward
- selbuild/1 call aten::add.out Float(0,1,2) Float() int Float(0,1,2) Float(0,1,2) in forward
- selbuild/1 call aten::addmm.out Float(0) Float(0,1) Float(0,1) int int Float(0,1) Float(0,1) in forward
- selbuild/1 call aten::convolution.out Float(0,1,2) Float(0,1,2) Float(0) other other other false other int Float(0,1,2) Float(0,1,2) in forward
- selbuild/1 call aten::log.out Float(0,1,2) Float(0,1,2) Float(0,1,2) in forward
- selbuild/1 call aten::mean.out Float(0,1,2) other false none Float(0,1) Float(0,1) in forward
- selbuild/1 call aten::permute_copy.out Float(0,1) other Float(0,1) Float(0,1) in forward
- selbuild/1 call aten::relu.out Float(0,1,2) Float(0,1,2) Float(0,1,2) in forward
- selbuild/1 memory planned 640 method 2208/3328 early 2496/3888 lookups 848/1600 temporary 320/448 in forward for keyword_spotter
