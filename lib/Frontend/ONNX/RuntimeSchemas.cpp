// Schemas for the operators that ONNX Runtime has beyond the standard's, and
// for dlc's own.

#include "RuntimeSchemas.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSwitch.h"

using namespace dlc;
using onnx::AttributeProto;
using onnx::OpSchema;

namespace {

/// An input or output is `name`, `name?` if optional or `name*` if repeated,
/// and then `:type` unless that is T. A type that starts with T or F is some
/// float, and any other is free. An attribute is `name:i`, `name:f` and so on,
/// and then any `=default`. What is not listed is refused.
struct Signature {
  llvm::StringLiteral name, inputs, outputs, attributes;
};

} // namespace

static constexpr llvm::StringLiteral quantizedUnary =
    "X:Q X_scale X_zero_point?:Q Y_scale Y_zero_point?:Q";
static constexpr llvm::StringLiteral quantizedBinary =
    "A:Q A_scale A_zero_point?:Q B:Q B_scale B_zero_point?:Q C_scale "
    "C_zero_point?:Q";
static constexpr llvm::StringLiteral skipOutputs =
    "output mean?:F inv_std_var?:F input_skip_bias_sum?";

static constexpr llvm::StringLiteral groupNormAttributes =
    "activation:i channels_last:i=1 epsilon:f=1e-5 groups:i";

static constexpr Signature signatures[] = {
    {"Affine", "X", "Y", "alpha:f=1 beta:f=0"},
    {"Crop", "input", "output", "border:ints scale:ints"},
    {"DynamicSlice", "data:D starts:I ends:I axes?:I", "output:D", ""},
    {"ImageScaler", "input", "output", "bias:floats scale:f=1"},
    {"ParametricSoftplus", "X", "Y", "alpha:f beta:f"},
    {"Scale", "input", "output", "scale:f=1"},
    {"ScaledTanh", "input", "output", "alpha:f beta:f"},
    {"LayerNormalization", "X Scale B?", "Y Mean?:F InvStdDev?:F",
     "axis:i epsilon:f stash_type:i"},
    {"SimplifiedLayerNormalization", "X scale:T1", "Y:T1 inv_std_var?:F",
     "axis:i epsilon:f stash_type:i"},
    {"com.microsoft.Attention",
     "input weights bias? mask_index?:I past? attention_bias? "
     "past_sequence_length?:I",
     "output present?",
     "num_heads:i unidirectional:i qkv_hidden_sizes:ints scale:f "
     "mask_filter_value:f do_rotary:i rotary_embedding_dim:i "
     "past_present_share_buffer:i"},
    {"com.microsoft.BiasAdd", "X bias skip", "Y", ""},
    {"com.microsoft.BiasGelu", "A B", "C", ""},
    {"com.microsoft.BiasSplitGelu", "X bias", "Y", ""},
    {"com.microsoft.CDist", "A B", "C", "metric:s"},
    {"com.microsoft.DequantizeLinear", "x:Q x_scale x_zero_point?:Q", "y",
     "axis:i"},
    {"com.microsoft.DynamicQuantizeLSTM",
     "X W:Q R:Q B? sequence_lens?:I initial_h? initial_c? P? W_scale "
     "W_zero_point:Q R_scale R_zero_point:Q",
     "Y? Y_h? Y_c?",
     "activations:strings activation_alpha:floats activation_beta:floats "
     "clip:f direction:s hidden_size:i input_forget:i"},
    {"com.microsoft.DynamicQuantizeMatMul",
     "A B:Q b_scale b_zero_point?:Q bias?", "Y", ""},
    {"com.microsoft.EmbedLayerNormalization",
     "input_ids:I segment_ids?:I word_embedding position_embedding "
     "segment_embedding? gamma beta mask?:I position_ids?:I",
     "output mask_index?:I embedding_sum?", "epsilon:f mask_index_type:i"},
    {"com.microsoft.FastGelu", "X bias?", "Y", ""},
    {"com.microsoft.FusedConv", "X W B? Z?", "Y",
     "activation:s activation_params:floats auto_pad:s dilations:ints "
     "group:i=1 kernel_shape:ints pads:ints strides:ints"},
    {"com.microsoft.FusedGemm", "A B C?", "Y",
     "activation:s activation_alpha:f activation_beta:f activation_gamma:f "
     "alpha:f=1 beta:f=1 transA:i transB:i"},
    {"com.microsoft.FusedMatMul", "A B", "Y",
     "alpha:f transA:i transB:i transBatchA:i transBatchB:i"},
    {"com.microsoft.GatherBlockQuantized",
     "data:Q indices:I scales zero_points?:Q", "output",
     "bits:i block_size:i gather_axis:i quantize_axis:i"},
    {"com.microsoft.Gelu", "X", "Y", ""},
    {"com.microsoft.GemmFastGelu", "X W bias?", "Y", ""},
    {"com.microsoft.GroupNorm", "X gamma:F beta:F", "Y", groupNormAttributes},
    {"com.microsoft.GroupQueryAttention",
     "query key? value? past_key? past_value? seqlens_k:I "
     "total_sequence_length:I cos_cache? sin_cache? position_ids?:I1 "
     "attention_bias? head_sink? k_scale?:F v_scale?:F q_norm_weight? "
     "k_norm_weight? query_seqlens?:I",
     "output present_key? present_value? output_qk?",
     "num_heads:i kv_num_heads:i scale:f softcap:f local_window_size:i "
     "do_rotary:i rotary_interleaved:i causal:i smooth_softmax:i qk_output:i "
     "q_norm_epsilon:f k_norm_epsilon:f qk_norm_epsilon:f k_quant_type:s "
     "v_quant_type:s kv_cache_bit_width:i sliding_window_cache:i"},
    {"com.microsoft.MatMulBnb4", "A B:Q absmax", "Y",
     "K:i N:i block_size:i quant_type:i training_mode:i transB:i"},
    {"com.microsoft.MatMulIntegerToFloat",
     "A:Q B:Q1 a_scale b_scale a_zero_point?:Q b_zero_point?:Q1 bias?", "Y",
     ""},
    {"com.microsoft.MatMulNBits", "A B:Q scales zero_points?:Q1 g_idx?:I bias?",
     "Y", "K:i N:i bits:i block_size:i accuracy_level:i"},
    {"com.microsoft.MoE",
     "input router_probs fc1_experts_weights fc1_experts_bias? "
     "fc2_experts_weights fc2_experts_bias? fc3_experts_weights? "
     "fc3_experts_bias?",
     "output",
     "k:i=1 activation_type:s activation_alpha:f=1 activation_beta:f=0 "
     "normalize_routing_weights:i swiglu_fusion:i=0 swiglu_limit:f "
     "swiglu_limit_after_activation:i use_sparse_mixer:i"},
    {"com.microsoft.MultiHeadAttention",
     "query key? value? bias? key_padding_mask?:I attention_bias? past_key? "
     "past_value? past_sequence_length?:I1 cache_indirection?:I1",
     "output present_key? present_value? qk?:F",
     "num_heads:i unidirectional:i scale:f mask_filter_value:f"},
    {"com.microsoft.NhwcConv", "X W B?", "Y",
     "auto_pad:s dilations:ints group:i=1 kernel_shape:ints pads:ints "
     "strides:ints"},
    {"com.microsoft.QAttention",
     "input:Q weight:Q1 bias input_scale weight_scale mask_index?:I "
     "input_zero_point?:Q weight_zero_point?:Q1 past?",
     "output present?",
     "num_heads:i unidirectional:i scale:f mask_filter_value:f do_rotary:i "
     "past_present_share_buffer:i"},
    {"com.microsoft.QEmbedLayerNormalization",
     "input_ids:I segment_ids?:I word_embedding:Q position_embedding:Q "
     "segment_embedding?:Q gamma:Q beta:Q mask?:I word_embedding_scale "
     "position_embedding_scale segment_embedding_scale? gamma_scale beta_scale "
     "word_embedding_zero_point:Q position_embedding_zero_point:Q "
     "segment_embedding_zero_point?:Q gamma_zero_point:Q beta_zero_point:Q",
     "output mask_index:I", "epsilon:f"},
    {"com.microsoft.QGemm",
     "A:Q a_scale a_zero_point:Q B:Q1 b_scale b_zero_point:Q1 C?:I y_scale? "
     "y_zero_point?:Q2",
     "Y:Q3", "alpha:f transA:i transB:i"},
    {"com.microsoft.QLinearAdd", quantizedBinary, "C:Q", ""},
    {"com.microsoft.QLinearAveragePool", quantizedUnary, "Y:Q",
     "auto_pad:s ceil_mode:i count_include_pad:i kernel_shape:ints pads:ints "
     "strides:ints channels_last:i"},
    {"com.microsoft.QLinearConcat", "Y_scale Y_zero_point:Q inputs*:V", "Y:Q",
     "axis:i"},
    {"com.microsoft.QLinearGlobalAveragePool", quantizedUnary, "Y:Q",
     "channels_last:i"},
    {"com.microsoft.QLinearLeakyRelu", quantizedUnary, "Y:Q", "alpha:f"},
    {"com.microsoft.QLinearMul", quantizedBinary, "C:Q", ""},
    {"com.microsoft.QLinearSigmoid", quantizedUnary, "Y:Q", ""},
    {"com.microsoft.QLinearSoftmax", quantizedUnary, "Y:Q", "axis:i opset:i"},
    {"com.microsoft.QLinearWhere",
     "condition:B X:Q x_scale x_zero_point:Q Y:Q y_scale y_zero_point:Q "
     "z_scale "
     "z_zero_point:Q",
     "Z:Q", ""},
    {"com.microsoft.QuantizeLinear", "x y_scale y_zero_point?:Q", "y:Q",
     "axis:i"},
    {"com.microsoft.QuickGelu", "X", "Y", "alpha:f"},
    {"com.microsoft.RotaryEmbedding",
     "input position_ids:I cos_cache sin_cache", "output",
     "num_heads:i rotary_embedding_dim:i interleaved:i scale:f"},
    {"com.microsoft.SkipGroupNorm", "X gamma:F beta:F skip bias?", "Y S?",
     groupNormAttributes},
    {"com.microsoft.SkipLayerNormalization", "input skip gamma beta? bias?",
     skipOutputs, "epsilon:f"},
    {"com.microsoft.SkipSimplifiedLayerNormalization", "input skip gamma bias?",
     skipOutputs, "epsilon:f"},
    {"com.microsoft.TransposeMatMul", "A B", "Y", "alpha:f transA:i transB:i"},
    {"dlc.Detach", "X", "Y", ""},
};

static SmallVector<StringRef> getWords(StringRef text) {
  SmallVector<StringRef> words;
  llvm::SplitString(text, words);
  return words;
}

static OpSchema buildSchema(const Signature &signature) {
  OpSchema schema;
  auto [domain, name] = signature.name.rsplit('.');
  schema.SetName((name.empty() ? domain : name).str()).SinceVersion(1);

  std::set<std::string> types;
  for (bool isInput : {true, false}) {
    int position = 0;
    for (StringRef word :
         getWords(isInput ? signature.inputs : signature.outputs)) {
      auto [formal, given] = word.split(':');
      auto option = formal.consume_back("?")   ? OpSchema::Optional
                    : formal.consume_back("*") ? OpSchema::Variadic
                                               : OpSchema::Single;
      std::string type = given.empty() ? "T" : given.str();
      types.insert(type);
      if (isInput)
        schema.Input(position++, formal.str(), "", type, option,
                     /*is_homogeneous=*/option != OpSchema::Variadic);
      else
        schema.Output(position++, formal.str(), "", type, option);
    }
  }
  for (const std::string &type : types)
    schema.TypeConstraint(type,
                          type.starts_with('T') || type.starts_with('F')
                              ? OpSchema::all_float_types_ir4()
                              : OpSchema::all_non_complex_tensor_types_ir10(),
                          "");

  for (StringRef word : getWords(signature.attributes)) {
    auto [declaration, fallback] = word.split('=');
    auto [attribute, kind] = declaration.split(':');
    auto type = llvm::StringSwitch<AttributeProto::AttributeType>(kind)
                    .Case("i", AttributeProto::INT)
                    .Case("ints", AttributeProto::INTS)
                    .Case("f", AttributeProto::FLOAT)
                    .Case("floats", AttributeProto::FLOATS)
                    .Case("strings", AttributeProto::STRINGS)
                    .Default(AttributeProto::STRING);
    if (fallback.empty())
      schema.Attr(attribute.str(), "", type, /*required=*/false);
    else if (kind == "i")
      schema.Attr(attribute.str(), "", type,
                  int64_t(std::stoi(fallback.str())));
    else
      schema.Attr(attribute.str(), "", type, std::stof(fallback.str()));
  }
  schema.Finalize();
  return schema;
}

const OpSchema *onnx_import::findRuntimeSchema(StringRef name) {
  static const auto schemas = [] {
    llvm::StringMap<OpSchema> all;
    for (const Signature &signature : signatures)
      all[signature.name] = buildSchema(signature);
    return all;
  }();
  auto found = schemas.find(name);
  return found == schemas.end() ? nullptr : &found->second;
}
