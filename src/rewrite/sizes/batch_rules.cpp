// Chooses the rule with which a batch is followed through a node.

#include "onnx_lsp/rewrite/sizes/batch_rules.h"

namespace onnx_lsp {

void BatchRules::run() {
  if (!is_understood(node_) || !node_.bodies.empty()) unknown();
  if (has_trait(&node_, Trait::Elementwise)) return broadcast(node_.inputs.size());
  if (is_among(op_, "SkipLayerNormalization SkipSimplifiedLayerNormalization"))
    return apart_from_last(broadcast_place(2), 1);
  if (has_trait(&node_, Trait::PerSample)) return per_sample();
  if (is_among(op_, "MatMul MatMulInteger")) return matmul();
  if (is_among(op_, "Concat GatherElements")) return joining();
  if (op_ == "Gather") return gather();
  if (op_ == "Gemm") return gemm();
  if (is_among(op_, "GRU LSTM RNN")) return recurrent();
  if (op_ == "CastLike" && !place(0)) return;
  only_first();
  if (has_trait(&node_, Trait::Reshaping)) return reshape();
  if (has_trait(&node_, Trait::Measuring)) return measure();
  if (has_trait(&node_, Trait::Reducing)) return reduce();
  if (op_ == "Transpose") return transpose();
  if (op_ == "Expand") return expand();
  if (op_ == "Slice") return slice();
  if (is_among(op_, "Resize Upsample")) return resize();
  along_other_axes();
}

void follow_batch(BatchStep& step) { BatchRules(step).run(); }

}  // namespace onnx_lsp
