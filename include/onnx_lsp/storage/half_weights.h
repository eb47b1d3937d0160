#pragma once

// Turns stored float32 tensors into float16.

#include "onnx_lsp/model/model.h"

namespace onnx_lsp {

/// Makes a float32 tensor of a model float16, with each number rounded to the nearest. A finite number that
/// is too large becomes the largest. A weight is not read: it stays a reference, as model/halved.h describes.
void store_as_float16(const Model& model, TensorProto& stored);

/// Counts the bytes of the weights that `store_as_float16` has left as references.
std::uint64_t halved_bytes(const Model& model);
/// Reads those weights into the model, as a text must spell them. Throws `Error` if no text could hold them.
void load_halved_weights(Model& model);

}  // namespace onnx_lsp
