#include "onnx_lsp/editing/change_set.h"

#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/model/repeated.h"

namespace onnx_lsp {
namespace {

/// An index shows its model as constant, and `apply` has been given that model to change.
template <class Message>
Message& writable(const Message& message) {
  return const_cast<Message&>(message);
}

/// Calls `change` on the graph or the function of a scope. A list must be had from its `mutable_` accessor,
/// or protobuf goes on taking it for an empty one.
template <class Change>
auto* with_owner(const Scope& scope, const Change& change) {
  return scope.graph != nullptr ? change(writable(*scope.graph)) : change(writable(*scope.function));
}

void import_into(Opsets& opsets, const ChangeSet::Import& wanted) {
  if (!imported_version(opsets, wanted.domain)) {
    auto& added = *opsets.Add();
    if (!wanted.domain.empty()) added.set_domain(wanted.domain);
  }
  for (auto& each : opsets) {
    if (canonical_domain(each.domain()) == canonical_domain(wanted.domain)) each.set_version(wanted.version);
  }
}

/// Replaces a node, but keeps the subgraphs that it still has, which may have changes of their own.
void overwrite(NodeProto& node, NodeProto changed) {
  for (auto& attribute : *changed.mutable_attribute()) {
    const auto* own = find_attribute(node.attribute(), attribute.name());
    if (own != nullptr && (own->has_g() || !own->graphs().empty())) attribute = *own;
  }
  node = std::move(changed);
}

}  // namespace

ChangeSet::NodeChanges& ChangeSet::changes_of(const Node& node) {
  NodeChanges& own = nodes_.try_emplace(node.id, NodeChanges{.node = &node, .turn = turn_}).first->second;
  if (turn_ != 0 && own.turn != turn_) throw Stale();
  return own;
}

NodeProto& ChangeSet::change(const Node& node) {
  std::optional<NodeProto>& changed = changes_of(node).changed;
  return changed ? *changed : changed.emplace(*node.proto);
}

NodeProto& ChangeSet::prepend(const Node& node, NodeProto added) {
  return changes_of(node).before.emplace_back(std::move(added));
}

void ChangeSet::append(const Node& node, NodeProto added) {
  changes_of(node).after.push_back(std::move(added));
}

void ChangeSet::replace(const Node& node, Repeated<NodeProto> nodes) {
  NodeChanges& own = changes_of(node);
  own.is_removed = true;
  std::ranges::move(nodes, std::back_inserter(own.before));
}

void ChangeSet::remove(const Node& node) {
  replace(node, {});
  for (const Value* result : node.outputs) {
    if (result != nullptr) undeclare(*result);
  }
}

onnx::TypeProto& ChangeSet::retype(const Value& value, size_t declaration) {
  const auto& type = value.declarations.empty() ? onnx::TypeProto::default_instance()
                                                : value.declarations[declaration]->type();
  return types_.try_emplace({value.id, declaration}, type).first->second;
}

TensorProto& ChangeSet::change_weight(const Value& value) {
  return weights_.try_emplace(value.id, *stored_tensor(value)).first->second;
}

bool ChangeSet::is_empty() const {
  return nodes_.empty() && types_.empty() && weights_.empty() && outputs_.empty() && imports_.empty() &&
         orders_.empty() && inputs_.empty() && undeclared_.empty() && removed_functions_.empty();
}

bool ChangeSet::merge(ChangeSet other) {
  const bool moves_nodes = !orders_.empty() || !other.orders_.empty();
  if ((moves_nodes && !is_empty()) ||
      std::ranges::any_of(other.nodes_, [&](const auto& each) { return nodes_.contains(each.first); }))
    return false;
  nodes_.merge(other.nodes_);
  inputs_.merge(other.inputs_);
  undeclared_.merge(other.undeclared_);
  removed_functions_.merge(other.removed_functions_);
  types_.merge(other.types_);
  weights_.merge(other.weights_);
  outputs_.merge(other.outputs_);
  orders_.merge(other.orders_);
  std::ranges::move(other.imports_, std::back_inserter(imports_));
  return true;
}

void ChangeSet::rebuild(const Scope& scope) {
  Repeated<NodeProto>& list = *with_owner(scope, [](auto& owner) { return owner.mutable_node(); });
  std::vector<NodeProto*> order;
  std::vector<NodeProto*> removed;
  const auto add = [&](std::vector<NodeProto>& nodes) {
    for (NodeProto& each : nodes) order.push_back(&(*list.Add() = std::move(each)));
  };
  const auto reordered = orders_.find(scope.id);
  for (int place = 0; place < std::ssize(scope.nodes); ++place) {
    const Node& node = *scope.nodes[reordered != orders_.end() ? reordered->second[place] : place];
    NodeProto& own = list[node.position];
    const auto found = nodes_.find(node.id);
    if (found == nodes_.end()) {
      order.push_back(&own);
      continue;
    }
    NodeChanges& changes = found->second;
    add(changes.before);
    (changes.is_removed ? removed : order).push_back(&own);
    add(changes.after);
    if (changes.changed) overwrite(own, std::move(*changes.changed));
  }
  std::ranges::copy(removed, std::ranges::copy(order, list.pointer_begin()).out);
  list.DeleteSubrange(static_cast<int>(order.size()), static_cast<int>(removed.size()));
}

void ChangeSet::remove_declared(Model& model, const Index& index) const {
  absl::flat_hash_set<const void*> removed;
  for (const size_t id : removed_functions_) removed.insert(index.scopes()[id].function);
  const auto values = index.values();
  for (const size_t id : undeclared_) {
    const Value& value = values[id];
    removed.insert(value.declarations.begin(), value.declarations.end());
    removed.insert({value.initializer, value.sparse_initializer});
  }
  if (removed.empty()) return;
  const auto sweep = [&](auto*... lists) {
    (drop_if(*lists, [&](const auto& each) { return removed.contains(&each); }), ...);
  };
  for (const Scope& scope : index.scopes()) {
    sweep(with_owner(scope, [](auto& owner) { return owner.mutable_value_info(); }));
    if (scope.graph == nullptr) continue;
    GraphProto& graph = writable(*scope.graph);
    sweep(graph.mutable_input(), graph.mutable_initializer(), graph.mutable_sparse_initializer());
  }
  sweep(model.proto().mutable_functions());
}

void ChangeSet::apply(Model& model, const Index& index) && {
  const auto values = index.values();
  for (const auto& [use, name] : inputs_)
    writable(*index.nodes()[use.first].proto).set_input(use.second, name);
  for (auto& [key, type] : types_) {
    const Value& value = values[key.first];
    auto& declaration = value.declarations.empty()
                            ? *with_owner(*value.scope, [](auto& owner) { return owner.add_value_info(); })
                            : writable(*value.declarations[key.second]);
    if (value.declarations.empty()) declaration.set_name(std::string(value.name));
    *declaration.mutable_type() = std::move(type);
  }
  for (auto& [id, tensor] : weights_) writable(*stored_tensor(values[id])) = std::move(tensor);
  for (const auto& [place, name] : outputs_) {
    const Scope& scope = index.scopes()[place.first];
    scope.graph != nullptr ? writable(scope.graph->output(place.second)).set_name(name)
                           : writable(*scope.function).set_output(place.second, name);
  }
  for (const Import& each : imports_) {
    const auto* function = index.scopes()[each.scope->id].function;
    import_into(function != nullptr ? *writable(*function).mutable_opset_import()
                                    : *model.proto().mutable_opset_import(),
                each);
  }
  // What is removed stays in the model's arena, so the index can still be read.
  remove_declared(model, index);
  // A subgraph comes after the scope around it, and is rebuilt before its node may be replaced.
  for (const Scope& scope : index.scopes() | std::views::reverse) rebuild(scope);
}

}  // namespace onnx_lsp
