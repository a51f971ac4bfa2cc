"""The labels that ExecuTorch's own kernels give to `ET_SWITCH_*`.

Covers the portable, optimized, quantized, Cortex-M, prim and LLM kernels of ExecuTorch 1.5, as
`read_runtime_sources` finds them. Names without a namespace are in `aten::`.
"""

from selbuild.catalog.schema import qualified

# The first and the last release that the labels and the rules hold for.
COVERED_RELEASES = ("0.7", "1.5")
# What `__func__` gives inside ET_SWITCH, whose body is a lambda.
LAMBDA_LABEL = "operator()"

_UNDER_OWN_NAME = """
    _adaptive_avg_pool2d.out _cdist_forward.out _conj_physical.out _fft_c2r.out _fft_r2c.out
    _local_scalar_dense _log_softmax.out _native_batch_norm_legit.no_stats_out
    _pdist_forward.out _softmax.out _upsample_bilinear2d_aa.out abs.out add.Scalar_out add.out
    addmm.out amax.out amin.out any.all_out any.dims_out any.out argmax.out argmin.out atan2.out
    avg_pool2d.out bitwise_and.Scalar_out bitwise_and.Tensor_out
    bitwise_left_shift.Tensor_Scalar_out bitwise_left_shift.Tensor_out bitwise_not.out
    bitwise_or.Scalar_out bitwise_or.Tensor_out bitwise_right_shift.Tensor_Scalar_out
    bitwise_right_shift.Tensor_out bitwise_xor.Scalar_out bitwise_xor.Tensor_out bmm.out cat.out
    clamp.Tensor_out clamp.out constant_pad_nd.out convolution.out convolution_backward.out
    copy.out copy_ cumsum.out diagonal_copy.out dim_order_ops::_clone_dim_order.out
    dim_order_ops::_to_dim_order_copy.out div.Scalar_out div.out elu.out eq.Scalar_out
    eq.Tensor_out fill.Scalar_out fill.Tensor_out floor_divide.out fmod.Scalar_out
    fmod.Tensor_out full.out full_like.out gather.out ge.Scalar_out ge.Tensor_out gelu.out
    grid_sampler_2d.out gt.Scalar_out gt.Tensor_out hardtanh.out index_put.out index_put_
    index_select.out le.Scalar_out le.Tensor_out leaky_relu.out linear.out logical_and.out
    logical_not.out logical_or.out logical_xor.out logit.out lt.Scalar_out lt.Tensor_out
    masked_fill.Scalar_out masked_scatter.out max.dim_max max.unary_out
    max_pool2d_with_indices.out max_pool2d_with_indices_backward.grad_input maximum.out mean.out
    min.dim_min min.unary_out minimum.out mm.out mul.Scalar_out mul.out native_dropout.out
    native_group_norm.out native_layer_norm.out ne.Scalar_out ne.Tensor_out neg.out nonzero.out
    permute_copy.out pow.Scalar_out pow.Tensor_Scalar_out pow.Tensor_Tensor_out prod.int_out
    quantized_decomposed::embedding_byte.dtype_out quantized_decomposed::embedding_byte.out
    quantized_decomposed::mixed_linear.out quantized_decomposed::mixed_mm.out randn.out
    reflection_pad1d.out reflection_pad2d.out reflection_pad3d.out relu.out remainder.Scalar_out
    remainder.Tensor_out repeat_interleave.Tensor_out replication_pad1d.out
    replication_pad2d.out replication_pad3d.out roll.out round.out rsub.Scalar_out
    scalar_tensor.out scatter.src_out scatter.value_out scatter_add.out select_scatter.out
    sigmoid.out sign.out slice_scatter.out split_copy.Tensor_out stack.out sub.Scalar_out
    sub.out sum.IntList_out topk.values unbind_copy.int_out unfold_copy.out var.correction_out
    var.out var_mean.correction_out view_as_real_copy.out where.self_out
"""

_UNDER_LAMBDA = """
    acos.out acosh.out as_strided_copy.out asin.out asinh.out atan.out atanh.out ceil.out
    cos.out cosh.out erf.out expm1.out floor.out isinf.out isnan.out
    llama::fast_hadamard_transform.out log.out log10.out log1p.out log2.out ones.out
    reciprocal.out rsqrt.out sin.out sinh.out split_with_sizes_copy.out sqrt.out t_copy.out
    tan.out tanh.out transpose_copy.int_out tril.out trunc.out
"""

_NEVER_ASK = """
    alias_copy.out allclose.Tensor allclose.out clone.out detach_copy.out
    dim_order_ops::_empty_dim_order.out empty.out et_copy::_d2h_copy.out et_copy::_h2d_copy.out
    expand_copy.out lift_fresh_copy.out llama::fallback.out llama::quantized_moe_ffn.out
    llama::update_cache.out llama::update_cache_with_indices.out masked_select.out
    narrow_copy.out pixel_shuffle.out pixel_unshuffle.out quantized_decomposed::add.out
    quantized_decomposed::choose_qparams.Tensor_out
    quantized_decomposed::choose_qparams_per_token_asymmetric.out
    quantized_decomposed::dequantize_per_channel.out
    quantized_decomposed::dequantize_per_tensor.Tensor_out
    quantized_decomposed::dequantize_per_tensor.out
    quantized_decomposed::dequantize_per_token.out
    quantized_decomposed::quantize_per_channel.out
    quantized_decomposed::quantize_per_tensor.Tensor_out
    quantized_decomposed::quantize_per_tensor.out quantized_decomposed::quantize_per_token.out
    repeat.out select_copy.int_out slice_copy.Tensor_out squeeze_copy.dim_out
    squeeze_copy.dims_out sym_numel sym_size.int unsqueeze_copy.out view_copy.out zeros.out
"""

# Those of commit cff6f4dd32. Later ones are read from a checkout.
_CORTEX_M = """
    dequantize_per_tensor.out maximum.out minimum.out pad.out quantize_per_tensor.out
    quantized_activation.out quantized_add.out quantized_avg_pool2d.out
    quantized_batch_matmul.out quantized_conv2d.out quantized_depthwise_conv2d.out
    quantized_div.out quantized_linear.out quantized_max_pool2d.out quantized_mul.out
    quantized_transpose_conv2d.out softmax.out transpose.out
"""

_UNDER_OTHER_NAMES = {
    "_native_batch_norm_legit.out": "native_batch_norm_legit_no_training.out",
    "_native_batch_norm_legit_no_training.out": "native_batch_norm_legit_no_training.out",
    "_to_copy.out": "to_copy",
    "arange.out": "arange.out arange.start_out",
    "arange.start_out": "arange.out arange.start_out",
    "div.Scalar_mode_out": "div.Scalar_mode_out div.Scalar_out",
    "div.out_mode": "div.out div.out_mode",
    "embedding.out": "op_embedding.out",
    "exp.out": "exp.out operator()",
    "flip.out": "flip_out",
    "glu.out": "glu glu.out",
    "index.Tensor_out": "index.Tensor index.Tensor_out",
    "mean.dtype_out": "mean.out",
    "prod.out": "prod.int_out",
    "rand.out": "randn.out",
    "upsample_bilinear2d.vec_out": "upsample_bilinear2d.out",
    "upsample_nearest2d.vec_out": "upsample_nearest2d.out",
    "llama::custom_quantized_sdpa.out": "flash_attention",
    "llama::custom_sdpa.out": "flash_attention",
    "llama::sdpa_with_kv_cache.out": "flash_attention",
    "preprocess::tile_crop.out": "tile_crop.out",
    **{
        f"quantized_decomposed::embedding_{bits}bit.{overload}": (
            f"quantized_decomposed::embedding_xbit.{overload}"
        )
        for bits in (2, 4)
        for overload in ("out", "dtype_out")
    },
}

# Labels of other operators that releases 0.4 to 1.4 asked under. A label that was only renamed
# needs no entry, because an unknown label keeps every dtype.
_ONCE_BORROWED = {
    "div.out": "sub.out",
    "full_like.out": "scalar_tensor.out",
    "linear.out": "mm.out",
    "logical_and.out": LAMBDA_LABEL,
    "logical_or.out": LAMBDA_LABEL,
    "logical_xor.out": LAMBDA_LABEL,
    "mean.dtype_out": "add.out",
    "mean.out": "add.out",
}


def _by_operator(labels: dict[str, str]) -> dict[str, frozenset[str]]:
    return {qualified(name): frozenset(words.split()) for name, words in sorted(labels.items())}


LABELS = _by_operator(
    {name: name for name in _UNDER_OWN_NAME.split()}
    | dict.fromkeys(_UNDER_LAMBDA.split(), LAMBDA_LABEL)
    | dict.fromkeys(_NEVER_ASK.split(), "")
    | {f"cortex_m::{name}": "" for name in _CORTEX_M.split()}
    | _UNDER_OTHER_NAMES
)
EARLIER_LABELS = _by_operator(_ONCE_BORROWED)
