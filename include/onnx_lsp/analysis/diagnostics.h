#pragma once

#include <vector>

#include "onnx_lsp/shapes/inference.h"

namespace onnx_lsp {

using Diagnostics = std::vector<Diagnostic>;

/// Every fault of a model, inference's included. `is_whole` is false if part of its text does not parse.
Diagnostics diagnose(const Index& index, const Inference& inference, bool is_whole);

// One family a file.

void check_structure(const Index& index, Diagnostics& found);
void check_operators(const Index& index, Diagnostics& found);
void check_tensors(const Index& index, Diagnostics& found);
void check_unused(const Index& index, Diagnostics& found);

}  // namespace onnx_lsp
