#pragma once

// Rewrites the nodes that ONNX Runtime computes rightly, but infers or optimises wrongly once it knows their
// sizes and constants. A pass that makes more of those known must do this.

#include "onnx_lsp/editing/draft.h"

namespace onnx_lsp {

/// Records an edit, and returns true, if the node is one of those.
bool settle_misjudged(Draft& draft, const Node& node);
/// Does so for every node outside the functions, and commits that.
void settle_misjudged_nodes(Draft& draft);

}  // namespace onnx_lsp
