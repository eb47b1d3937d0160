#pragma once

// A pass over a large graph spends most of its time waiting for memory, one pointer after another. These
// hints have the processor fetch the nodes that come next meanwhile. They change no result.

#include "onnx_lsp/model/index.h"

namespace onnx_lsp {

/// Fetches the messages of the nodes that follow a position in a scope, and those nodes if it has them yet.
void prefetch_after(const Scope& scope, int position);
inline void prefetch_after(const Node& node) { prefetch_after(*node.scope, node.position); }
/// Fetches the characters of the names in those messages. It is of use only beside `prefetch_after`.
void prefetch_names_after(const Scope& scope, int position);

}  // namespace onnx_lsp
