// Finds the parts of a model that no output depends on.

#include <algorithm>
#include <map>

#include "onnx_lsp/analysis/checks/checks.h"
#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

template <class Item>
std::vector<const Item*> in_order(const absl::flat_hash_set<const Item*>& set) {
  std::vector<const Item*> items(set.begin(), set.end());
  std::ranges::sort(items, {}, &Item::id);
  return items;
}

}  // namespace

void Unused::note(const Splice& splice) {
  touched_nodes_.insert(splice.new_nodes.begin(), splice.new_nodes.end());
  touched_values_.insert(splice.used_values.begin(), splice.used_values.end());
  for (const Value* value : splice.removed_values) touched_values_.erase(value);
  for (const Node* node : splice.removed_nodes) {
    touched_nodes_.erase(node);
    nodes_.erase(node);
  }
}

bool Unused::is_needed(const Value* value) const {
  return value != nullptr &&
         (std::ranges::any_of(value->returns,
                              [&](const auto& each) { return !nodes_.contains(each.first->owner); }) ||
          std::ranges::any_of(value->uses, [&](const Use& use) { return !nodes_.contains(use.node); }));
}

void Unused::judge(const Value& given) {
  if (given.returns.empty() && !is_needed(&given)) {
    givens_.insert(&given);
  } else {
    givens_.erase(&given);
  }
}

void Unused::find_all() {
  nodes_.clear();
  const std::vector<bool> is_live = find_live_nodes(index_);
  for (size_t id = 0; id < is_live.size(); ++id) {
    if (!is_live[id]) nodes_.insert(&index_.nodes()[id]);
  }
  for (const Scope& scope : index_.scopes()) {
    for (const Value* value : scope.values) {
      if (value->origin == Origin::Result) break;
      judge(*value);
    }
  }
}

void Unused::follow_changes() {
  // A node is judged after its users, which come later in a scope.
  std::map<size_t, const Node*, std::greater<>> pending;
  absl::flat_hash_set<const Value*> givens;
  const auto touch = [&](const Value* value) {
    if (value != nullptr && value->producer != nullptr) pending[value->producer->id] = value->producer;
    if (value != nullptr && value->producer == nullptr) givens.insert(value);
  };
  for (const Node* node : touched_nodes_) pending[node->id] = node;
  std::ranges::for_each(touched_values_, touch);
  while (!pending.empty()) {
    const Node& node = *pending.extract(pending.begin()).mapped();
    const bool is_used =
        std::ranges::any_of(node.outputs, [&](const Value* each) { return is_needed(each); });
    if (is_used ? nodes_.erase(&node) == 0 : !nodes_.insert(&node).second) continue;
    std::ranges::for_each(node.inputs, touch);
    for (const Scope* body : node.bodies) std::ranges::for_each(body->outputs, touch);
  }
  for (const Value* given : givens) judge(*given);
}

void Unused::report(bool is_ordered, Diagnostics& found) {
  // The nodes of a cycle would keep one another in use.
  std::exchange(is_known_, true) && is_ordered ? follow_changes() : find_all();
  touched_nodes_.clear();
  touched_values_.clear();
  // What is inside an unused node fades with it.
  const auto is_shown = [&](const Scope& scope) { return !nodes_.contains(scope.owner); };
  for (const Node* node : in_order(nodes_)) {
    if (is_shown(*node->scope))
      found.push_back({codes::unused_node, "no output depends on this node", {node->proto}});
  }
  for (const Value* value : in_order(givens_)) {
    if (!is_shown(*value->scope)) continue;
    if (value->origin == Origin::Initializer) {
      found.push_back({codes::unused_initializer,
                       fmt::format("no output depends on the initializer {}", quote(value->name)),
                       value->definition()});
    } else if (value->scope->owner == nullptr) {
      // A subgraph's inputs are its operator's to choose.
      found.push_back({codes::unused_input,
                       fmt::format("no output depends on the input {}", quote(value->name)),
                       value->definition()});
    }
  }
  for (const Scope& scope : index_.scopes()) {
    if (scope.function == nullptr || !scope.callers.empty() || index_.model().is_fragment) continue;
    found.push_back({codes::unused_function,
                     fmt::format("nothing calls {}", quote(scope.path())),
                     {scope.function, Role::Name}});
  }
}

}  // namespace onnx_lsp
