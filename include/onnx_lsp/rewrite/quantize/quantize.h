#pragma once

// Quantises a model as far as its error stays in the budget, and as far as that makes it faster.

#include "onnx_lsp/rewrite/trying.h"

namespace onnx_lsp {

/// Gives the opset that a quantised model needs, or 0. 14 is the first with HardSwish, whose range is known.
constexpr int opset_needed(Quantization quantization) {
  return quantization == Quantization::Int4 ? 21 : quantization == Quantization::Int8 ? 14 : 0;
}

/// `stage` is simplified, fused and of a late enough opset. The result has the fault of the last attempt if
/// none fits the budget. Throws `Refusal` if no layer can be quantised.
Attempt quantized(Draft::State stage, const Trying& trying);

}  // namespace onnx_lsp
