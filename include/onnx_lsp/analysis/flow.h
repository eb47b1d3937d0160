#pragma once

// Follows how data flows through a scope. A use inside a subgraph counts as a use by the node that holds the
// subgraph.

#include <optional>
#include <vector>

#include <absl/functional/function_ref.h>
#include "onnx_lsp/model/index.h"

namespace onnx_lsp {

/// Lists the outer values that a node's subgraphs use, each once.
std::vector<const Value*> captures(const Node& node);
/// Lists the values that a node reads: its inputs, and then the outer values that its subgraphs use.
std::vector<const Value*> reads(const Node& node);

/// Lists a node, and those in its subgraphs and in the functions that it calls, at any depth. It enters no
/// function that is in `entered`, and adds those that it enters.
std::vector<const Node*> nodes_run_by(const Node& start, absl::flat_hash_set<const Scope*>& entered);
/// Whether running the node, with its subgraphs and the functions that it calls, draws random numbers.
bool is_random(const Node& start);

/// When a value is made and used, as positions among the nodes of its scope.
struct Lifetime {
  /// The position of the value's producer, or -1 for an input or an initializer.
  int created = -1;
  std::optional<int> first_used;
  /// The position of the value's last use. For an output of the scope, it is the number of nodes.
  std::optional<int> last_used;
};
Lifetime lifetime(const Value& value);

/// Finds the shape values, which come from `Shape` or `Size`, or from such values and constants alone. The
/// result has a flag for each value id.
std::vector<bool> find_shape_values(const Index& index);
/// Finds the nodes that the data of an input flows through, and not only its shape. The result has a flag for
/// each node id.
std::vector<bool> find_data_nodes(const Index& index);
/// Walks from some values to all that they are computed from, into subgraphs too. `reach` is called each time
/// that the walk comes to a value, and returns whether to go on to what the value's producer needs. It must
/// return false for a value that it has seen.
void walk_upstream(std::vector<const Value*> pending, absl::FunctionRef<bool(const Value&)> reach);
/// Walks from a node to those that run it: the owner of its subgraph, the callers of its function, and so on.
/// `reach` returns whether to go on from a node, and must return false for one that it has seen.
void walk_outward(const Node* start, absl::FunctionRef<bool(const Node*)> reach);
/// Finds the nodes that an output of their scope depends on. The result has a flag for each node id.
std::vector<bool> find_live_nodes(const Index& index);

/// Numbers the vertices of a directed graph, so that two share a number exactly if they are on a cycle
/// together.
std::vector<int> strong_components(const std::vector<std::vector<int>>& edges);
/// Orders the vertices so that each comes after those that it has edges to. Otherwise they keep their order.
std::vector<int> topological_order(const std::vector<std::vector<int>>& edges);
/// Lists, for each node of a scope, the positions of the nodes whose results it reads.
std::vector<std::vector<int>> dependencies(const Scope& scope);

}  // namespace onnx_lsp
