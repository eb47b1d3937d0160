#pragma once

// Edits the sizes that a model declares.

#include "onnx_lsp/rewrite/draft.h"

namespace onnx_lsp {

using Dimension = onnx::TensorShapeProto::Dimension;

/// Gives the shape of a declaration in a draft, to be edited.
onnx::TensorShapeProto& declared_shape(const onnx::ValueInfoProto& declaration);
void declare(Dimension& dimension, const Dim& size);
/// Brings the declared sizes of results up to date. `replaced` has what stands for each symbol that is gone.
/// With `has_freed`, a declared number may no longer hold.
void redeclare(Draft& draft, const std::map<std::string, Dim>& replaced, bool has_freed);
/// Declares other names for the sizes of results that share a name and may differ, if the draft has changed.
/// A pass may have let a runtime follow the inputs' names further than it could.
void tell_sizes_apart(Draft& draft);

}  // namespace onnx_lsp
