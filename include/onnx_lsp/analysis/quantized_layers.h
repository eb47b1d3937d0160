#pragma once

// Groups each quantised node with the nodes that only convert its operands and its results.

#include "onnx_lsp/analysis/modules.h"

namespace onnx_lsp {

/// Finds the quantised layers among the nodes that `is_taken` does not flag, by node id. No node is in two,
/// and no weight is read.
std::vector<KnownLayer> find_quantized_layers(const Index& index, const std::vector<bool>& is_taken);

}  // namespace onnx_lsp
