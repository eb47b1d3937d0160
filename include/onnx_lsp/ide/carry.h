#pragma once

#include "onnx_lsp/model/save.h"

namespace onnx_lsp {

/// A copy of a text's model, with all that the syntax cannot say carried over from its base, if it has one.
/// Throws `Error` if the base has changed.
Model with_unsaid(const Model& model, Notes& notes);

}  // namespace onnx_lsp
