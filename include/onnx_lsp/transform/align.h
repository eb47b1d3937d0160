#pragma once

#include "onnx_lsp/model/model.h"

namespace onnx_lsp {

/// Gives a model the inner names and the node order of `like`, so that the texts of the two differ only where
/// the models do. What is new stands beside what it replaces, even if that is before one of its inputs is
/// made.
Model aligned(Model model, const Model& like);

/// Drops the declarations of inner values, but for those that contradict what is inferred. Exporters differ
/// in which they write, and one real change alters all that follow it.
Model without_right_declarations(Model model);

}  // namespace onnx_lsp
