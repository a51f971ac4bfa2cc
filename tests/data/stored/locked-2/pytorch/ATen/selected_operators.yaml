include_all_non_op_selectives: true
include_all_operators: false
operators:
  aten::addmm:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::as_strided:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::cat:
    is_root_operator: true
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::clamp_min:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::clone:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::contiguous:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::copy_:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::detach:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::embedding:
    is_root_operator: true
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::embedding_backward:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::embedding_dense_backward:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::empty.memory_format:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::empty_like:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::empty_strided:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::expand:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::fill_.Scalar:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::index_select:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::linear:
    is_root_operator: true
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::mm:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::narrow:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::ones_like:
    is_root_operator: true
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::relu:
    is_root_operator: true
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::resolve_conj:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::select.int:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::sigmoid:
    is_root_operator: true
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::sigmoid_backward:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::slice.Tensor:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::sum:
    is_root_operator: true
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::sum.dim_IntList:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::t:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::threshold_backward:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::transpose.int:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::view:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::zero_:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
  aten::zeros:
    is_root_operator: false
    is_used_for_training: true
    include_all_overloads: false
    debug_info:
    - feed_ranker
kernel_metadata: {}
et_kernel_metadata: {}
custom_classes: []
build_features: []
