#pragma once

#include <vector>

#include "onnx_lsp/model/index.h"

namespace onnx_lsp {

/// Finds the nodes that compute from weights and constants alone, as a weight's DequantizeLinear, Transpose
/// or Identity does. The result has a flag for each position.
std::vector<bool> find_weight_nodes(const Scope& scope);

}  // namespace onnx_lsp
