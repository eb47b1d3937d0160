#pragma once

// Finds the data that a model stores for a value. Some exporters keep weights in initializers, and others in
// Constant nodes, and every feature treats the two alike.

#include "onnx_lsp/model/index.h"

namespace onnx_lsp {

/// Gives the dense tensor that is stored for a value, or null if there is none, as for a Constant whose
/// attribute is a list or a number.
const TensorProto* stored_tensor(const Value& value);
/// Gives the sparse tensor that is stored for a value, or null if there is none.
const onnx::SparseTensorProto* stored_sparse_tensor(const Value& value);
/// Whether the value is the result of a Constant node that holds parameters of the network: floats with a
/// shape, or over 8 other elements. The other Constant nodes hold sizes, axes, factors, or the scales of a
/// Resize.
bool is_weight_in_node(const Value& value);

/// Whether a Resize or an Upsample takes the value as its scales, its sizes or its region.
bool is_resizing(const Value& value);

/// Gives the node that a weight belongs to, which is the first to use it, or null if none does. An Identity
/// counts only if nothing else uses the weight, since exporters share equal weights through those.
const Node* first_user(const Value& weight);

}  // namespace onnx_lsp
