// Chooses the rule with which a batch is followed through a node.

#include "onnx_lsp/rewrite/batch_rules.h"

namespace onnx_lsp {
namespace {

/// These treat each entry of their first axis alone, and have it first in each result.
constexpr std::string_view by_sample =
    "Attention AveragePool BatchNormalization Conv ConvInteger ConvTranspose DepthToSpace "
    "EmbedLayerNormalization FusedConv GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample "
    "GroupNormalization InstanceNormalization LpPool LRN MaxPool MultiHeadAttention QLinearConv SpaceToDepth "
    "STFT";

}  // namespace

void BatchRules::run() {
  if (!is_understood(node_) || !node_.bodies.empty()) unknown();
  if (is_elementwise(node_)) return broadcast(node_.inputs.size());
  if (is_among(op_, "SkipLayerNormalization SkipSimplifiedLayerNormalization"))
    return apart_from_last(broadcast_place(2), 1);
  if (is_among(op_, by_sample)) return per_sample();
  if (is_among(op_, "MatMul MatMulInteger")) return matmul();
  if (is_among(op_, "Concat GatherElements")) return joining();
  if (op_ == "Gather") return gather();
  if (op_ == "Gemm") return gemm();
  if (is_among(op_, "GRU LSTM RNN")) return recurrent();
  if (op_ == "CastLike" && !place(0)) return;
  only_first();
  if (is_among(op_, "Flatten Reshape Squeeze Unsqueeze")) return reshape();
  if (is_among(op_, "Shape Size")) return measure();
  if (op_.starts_with("Reduce") || is_among(op_, "ArgMax ArgMin")) return reduce();
  if (op_ == "Transpose") return transpose();
  if (op_ == "Expand") return expand();
  if (op_ == "Slice") return slice();
  if (is_among(op_, "Resize Upsample")) return resize();
  along_other_axes();
}

void follow_batch(BatchStep& step) { BatchRules(step).run(); }

}  // namespace onnx_lsp
