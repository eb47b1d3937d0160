#pragma once

// Edits the sizes that a model declares.

#include "onnx_lsp/editing/draft.h"
#include "onnx_lsp/transform/renaming.h"

namespace onnx_lsp {

/// Gives the shape in one of a value's declarations, to be edited.
onnx::TensorShapeProto& declared_shape(Draft& draft, const Value& value, size_t declaration = 0);
/// Brings the declared sizes of results up to date. `replaced` has what stands for each symbol that is gone.
/// With `has_freed`, a declared number may no longer hold.
void redeclare(Draft& draft, const std::map<std::string, Dim>& replaced, bool has_freed);
/// Declares other names for the sizes of results that share a name and may differ, if the draft has changed.
/// A pass may have let a runtime follow the inputs' names further than it could.
void tell_sizes_apart(Draft& draft);

}  // namespace onnx_lsp
