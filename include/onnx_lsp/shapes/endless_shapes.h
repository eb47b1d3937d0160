#pragma once

// Finds the shape inputs that are declared with far more elements than any tensor has axes. ONNX's inference,
// in libonnx and in ONNX Runtime alike, makes an axis for each element, and would run out of memory.

#include "onnx_lsp/shapes/inference.h"

namespace onnx_lsp {

/// Whether an input of a node, which has these facts, is such a shape.
bool is_endless_shape(const Node& node, size_t position, const Facts& facts);
/// Finds a node that has such an input, or returns null. No runtime should be given a model that has one.
const Node* find_endless_shape(const Index& index, const Inference& inference);

}  // namespace onnx_lsp
