#pragma once

// Checks what a user has typed for a rewrite, quickly enough to do so at each key. No node is run.

#include "onnx_lsp/editing/draft.h"
#include "onnx_lsp/rewrite/rewrite.h"

namespace onnx_lsp {

/// Throws `Error` if these sizes cannot be read, or do not fit the inputs.
void check_sizes(Draft& draft, const Bindings& dims, const std::vector<NewShape>& shapes);
/// Throws `Error` if a value that is given for an input or a weight cannot be read, or does not fit it.
void check_values(const Index& index, const RewriteRequest& request);

}  // namespace onnx_lsp
