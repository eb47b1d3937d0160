#include "onnx_lsp/analysis/flow.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <ranges>

#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/operators/operator.h"

namespace onnx_lsp {
namespace {

enum class MadeFrom : std::uint8_t { Constants, Shapes, Data };

MadeFrom made_from(const Node& node, const std::vector<MadeFrom>& sources) {
  const std::string& op = node.proto->op_type();
  if (node.schema == nullptr || op.starts_with("Random") || op == "Loop" || op == "Scan")
    return MadeFrom::Data;
  if (op == "Shape" || op == "Size") return MadeFrom::Shapes;
  MadeFrom source = MadeFrom::Constants;
  for (const Value* value : reads(node)) source = std::max(source, sources[value->id]);
  if (source != MadeFrom::Shapes) return source;
  // A weight that is cut or reshaped by a size is still a weight.
  const Value* first = node.inputs.empty() ? nullptr : node.inputs.front();
  const TensorProto* stored = first != nullptr ? stored_tensor(*first) : nullptr;
  const bool moves_weight = stored != nullptr && stored->dims_size() > 1;
  return has_trait(&node, Trait::Generating) || moves_weight ? MadeFrom::Data : source;
}

/// Appends the vertices that `start` reaches and that are not yet seen, each after all that it reaches.
void walk(const std::vector<std::vector<int>>& edges, int start, std::vector<bool>& seen,
          std::vector<int>& order) {
  if (seen[start]) return;
  seen[start] = true;
  for (std::vector<std::pair<int, size_t>> path{{start, 0}}; !path.empty();) {
    auto& [vertex, next] = path.back();
    if (next == edges[vertex].size()) {
      order.push_back(vertex);
      path.pop_back();
    } else if (const int target = edges[vertex][next++]; !seen[target]) {
      seen[target] = true;
      path.emplace_back(target, 0);
    }
  }
}

}  // namespace

std::vector<const Value*> captures(const Node& node) {
  std::vector<const Value*> found;
  absl::flat_hash_set<const Value*> seen;
  for (const Scope* body : node.bodies) {
    const auto add = [&](const Value* value) {
      if (value != nullptr && value->scope != body && seen.insert(value).second) found.push_back(value);
    };
    for (const Node* inner : body->nodes) std::ranges::for_each(reads(*inner), add);
    std::ranges::for_each(body->outputs, add);
  }
  return found;
}

std::vector<const Value*> reads(const Node& node) {
  std::vector<const Value*> found = captures(node);
  found.insert(found.begin(), node.inputs.begin(), node.inputs.end());
  std::erase(found, nullptr);
  return found;
}

std::vector<const Node*> nodes_run_by(const Node& start, absl::flat_hash_set<const Scope*>& entered) {
  std::vector<const Node*> nodes{&start};
  for (size_t at = 0; at < nodes.size(); ++at) {
    std::vector<const Scope*> scopes = nodes[at]->bodies;
    if (nodes[at]->callee != nullptr && entered.insert(nodes[at]->callee).second)
      scopes.push_back(nodes[at]->callee);
    for (const Scope* scope : scopes) std::ranges::copy(scope->nodes, std::back_inserter(nodes));
  }
  return nodes;
}

bool is_random(const Node& start) {
  absl::flat_hash_set<const Scope*> entered;
  return std::ranges::any_of(nodes_run_by(start, entered),
                             [](const Node* each) { return has_trait(each, Trait::Random); });
}

Lifetime lifetime(const Value& value) {
  Lifetime life{.created = value.producer != nullptr ? value.producer->position : -1};
  const auto use = [&](const Node* user) {
    const Node* node = ancestor_in(*value.scope, user);
    if (node == nullptr) return;
    life.first_used = std::min(life.first_used.value_or(INT_MAX), node->position);
    life.last_used = std::max(life.last_used.value_or(0), node->position);
  };
  for (const Use& each : value.uses) use(each.node);
  for (const auto& [scope, position] : value.returns) use(scope->owner);
  if (value.is_output) life.last_used = std::ssize(value.scope->nodes);
  return life;
}

std::vector<bool> find_shape_values(const Index& index) {
  std::vector<MadeFrom> sources(index.values().size(), MadeFrom::Data);
  for (const Value& value : index.values()) {
    if (value.initializer != nullptr) sources[value.id] = MadeFrom::Constants;
  }
  // A scope's nodes come before those of its subgraphs.
  for (const Node& node : index.nodes()) {
    const MadeFrom source = made_from(node, sources);
    for (const Value* output : node.outputs) {
      if (output != nullptr) sources[output->id] = source;
    }
  }
  std::vector<bool> is_shape;
  is_shape.reserve(sources.size());
  for (const MadeFrom source : sources) is_shape.push_back(source == MadeFrom::Shapes);
  return is_shape;
}

std::vector<bool> find_data_nodes(const Index& index) {
  std::vector<bool> is_data(index.nodes().size());
  const auto has_data = [&](const Value* value) {
    if (value == nullptr) return false;
    return value->producer != nullptr ? static_cast<bool>(is_data[value->producer->id])
                                      : value->origin != Origin::Initializer && value->initializer == nullptr;
  };
  for (const Node& node : index.nodes()) {
    const std::string& op = node.proto->op_type();
    is_data[node.id] =
        !node.bodies.empty() || (op != "Shape" && op != "Size" && std::ranges::any_of(node.inputs, has_data));
  }
  return is_data;
}

void walk_outward(const Node* start, absl::FunctionRef<bool(const Node*)> reach) {
  for (std::vector pending{start}; !pending.empty();) {
    const Node* next = pending.back();
    pending.pop_back();
    if (next == nullptr || !reach(next)) continue;
    pending.push_back(next->scope->owner);
    std::ranges::copy(next->scope->callers, std::back_inserter(pending));
  }
}

void walk_upstream(std::vector<const Value*> pending, absl::FunctionRef<bool(const Value&)> reach) {
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || !reach(*value) || value->producer == nullptr) continue;
    std::ranges::copy(value->producer->inputs, std::back_inserter(pending));
    for (const Scope* body : value->producer->bodies)
      std::ranges::copy(body->outputs, std::back_inserter(pending));
  }
}

std::vector<bool> find_live_nodes(const Index& index) {
  std::vector<bool> is_live(index.nodes().size());
  for (const Scope& scope : index.scopes()) {
    if (scope.owner != nullptr) continue;
    walk_upstream({scope.outputs.begin(), scope.outputs.end()}, [&](const Value& value) {
      if (value.producer == nullptr || is_live[value.producer->id]) return false;
      is_live[value.producer->id] = true;
      return true;
    });
  }
  return is_live;
}

std::vector<int> topological_order(const std::vector<std::vector<int>>& edges) {
  std::vector<bool> seen(edges.size());
  std::vector<int> order;
  for (int vertex = 0; std::cmp_less(vertex, edges.size()); ++vertex) walk(edges, vertex, seen, order);
  return order;
}

std::vector<int> strong_components(const std::vector<std::vector<int>>& edges) {
  const int count = static_cast<int>(edges.size());
  std::vector<std::vector<int>> reversed(count);
  std::vector<bool> seen(count);
  const std::vector<int> order = topological_order(edges);
  for (int vertex = 0; vertex < count; ++vertex) {
    for (const int target : edges[vertex]) reversed[target].push_back(vertex);
  }
  std::vector<int> component(count);

  for (const int root : order | std::views::reverse) {
    std::vector<int> members;
    walk(reversed, root, seen, members);
    for (const int member : members) component[member] = root;
  }
  return component;
}

std::vector<std::vector<int>> dependencies(const Scope& scope) {
  std::vector<std::vector<int>> edges(scope.nodes.size());
  for (const Node* node : scope.nodes) {
    for (const Value* value : reads(*node)) {
      if (value->scope == &scope && value->producer != nullptr)
        edges[node->position].push_back(value->producer->position);
    }
  }
  return edges;
}

}  // namespace onnx_lsp
