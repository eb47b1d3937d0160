#pragma once

// Turns stored tensors from one of float32, float16 and bfloat16 into another.

#include "onnx_lsp/model/model.h"

namespace onnx_lsp {

/// Gives a tensor of a model another dtype, with each number rounded to the nearest. A finite number that is
/// too large becomes the largest. A weight is not read: it stays a reference, as model/recast.h describes.
void store_as(int dtype, const Model& model, TensorProto& stored);

/// Counts the bytes of the weights that `store_as` has left as references.
std::uint64_t recast_bytes(const Model& model);
/// Reads those weights into the model, as a text must spell them. Throws `Error` if no text could hold them.
void load_recast_weights(Model& model);

}  // namespace onnx_lsp
