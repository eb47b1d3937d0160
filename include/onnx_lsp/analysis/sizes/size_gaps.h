#pragma once

// Says where the search for a model's valid sizes is blind, so that no silence is taken for a promise.

#include "onnx_lsp/shapes/inference.h"

namespace onnx_lsp {

/// Says in words where limits on the inputs' sizes may first have been missed, as in `node 3 (acme.Blur) is
/// of an unknown operator`. The text is empty if every node that an output needs was followed.
std::string gap_in_valid_sizes(const Index& index, AnalysisOptions options);

}  // namespace onnx_lsp
