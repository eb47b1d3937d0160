#pragma once

// Turns stored float32 tensors into float16.

#include "onnx_lsp/model/model.h"

namespace onnx_lsp {

/// Makes a float32 tensor of a model float16, with each number rounded to the nearest.
void store_as_float16(const Model& model, onnx::TensorProto& stored);

}  // namespace onnx_lsp
