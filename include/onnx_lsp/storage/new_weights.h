#pragma once

// Keeps the weights that a rewrite makes on the disk, so that its memory does not grow with them.

#include "onnx_lsp/model/model.h"

namespace onnx_lsp {

/// Gives a model its scratch file, if it has none. The copies that are made from then on share that.
void start_new_weights(Model& model);
/// Moves the `raw_data` of a large tensor that is meant for a model into a scratch file, and leaves a
/// reference.
void store_new_weight(Model& model, TensorProto& tensor);
/// Whether a tensor has such a reference.
bool is_new_weight(const TensorProto& tensor);
/// Reads those weights back into a model, for any form of it but a binary.
void load_new_weights(Model& model);

}  // namespace onnx_lsp
