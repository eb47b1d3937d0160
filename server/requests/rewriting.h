#pragma once

// Rewrites a model for the terminal and for an editor alike, with one runner for all that must be run.

#include "onnx_lsp/rewrite/rewrite.h"

namespace onnx_lsp {

/// `binary` is the file that will be written, which gets the fields that only a text's base holds. It is
/// empty if the result is to be a text. Unless `is_trusted`, no node is run. Throws `Refusal`, `Error` or
/// `Cancelled`.
Rewritten rewrite_with_runner(const Model& model, const RewriteRequest& request, const fs::path& binary,
                              bool is_trusted, const Progress& progress);

}  // namespace onnx_lsp
