#pragma once

// Describes the replacement of some nodes of a scope by others, which `Index::splice` makes in place.

#include <span>
#include <vector>

#include "onnx_lsp/model/index.h"

namespace onnx_lsp {

/// Nodes that follow one another in a scope, and the messages to put in their place. None has a subgraph.
struct NodeChange {
  const Scope* scope = nullptr;
  int first = 0;
  int count = 0;
  std::vector<NodeProto*> protos;

  [[nodiscard]] std::span<const Node* const> old_nodes() const {
    return std::span(scope->nodes).subspan(first, count);
  }
};

/// What a change has done to an index, for those who keep results about it. A node or a value that is in none
/// of the lists is as it was, but for its id and its position. Any list may have repeats.
struct Splice {
  const Scope* scope = nullptr;
  std::vector<const NodeProto*> old_protos;
  /// The nodes of the new messages. One that has taken the place of an old node is the same object.
  std::vector<const Node*> new_nodes;
  /// The new nodes, and all that use the results of the old nodes or of the new.
  std::vector<const Node*> changed_nodes;
  std::vector<const Node*> removed_nodes;
  std::vector<const Value*> removed_values;
  /// Whether any of the old nodes or the new is a call of a function.
  bool has_calls = false;
};

}  // namespace onnx_lsp
