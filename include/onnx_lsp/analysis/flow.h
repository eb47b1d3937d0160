#pragma once

// How data flows through a scope. A use inside a subgraph counts as a use by the node that holds it.

#include <optional>
#include <vector>

#include "onnx_lsp/model/index.h"

namespace onnx_lsp {

/// The outer values that a node's subgraphs use, each once.
std::vector<const Value*> captures(const Node& node);
/// Its inputs and its captures.
std::vector<const Value*> reads(const Node& node);

/// In positions among the nodes of the value's scope.
struct Lifetime {
  /// -1 for an input or an initializer.
  int created = -1;
  std::optional<int> first_used;
  /// The number of nodes, for an output.
  std::optional<int> last_used;
};
Lifetime lifetime(const Value& value);

/// By value id: whether it comes from `Shape` or `Size`, or from such values and constants alone.
std::vector<bool> find_shape_values(const Index& index);
/// By node id: whether an output of its scope depends on it.
std::vector<bool> find_live_nodes(const Index& index);

/// For each vertex of a directed graph, a number shared by exactly those that it is on a cycle with.
std::vector<int> strong_components(const std::vector<std::vector<int>>& edges);
/// The vertices, each after those that it has edges to, and otherwise in their own order.
std::vector<int> topological_order(const std::vector<std::vector<int>>& edges);
/// For each node of a scope, the positions of those that it needs.
std::vector<std::vector<int>> dependencies(const Scope& scope);

}  // namespace onnx_lsp
