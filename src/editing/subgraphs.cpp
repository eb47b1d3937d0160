#include "onnx_lsp/editing/subgraphs.h"

#include <absl/container/flat_hash_set.h>

#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/model/repeated.h"
#include "onnx_lsp/operators/facts.h"

namespace onnx_lsp {
namespace {

void for_all_graphs(GraphProto& graph, const std::function<void(GraphProto&)>& visit) {
  visit(graph);
  for (NodeProto& node : *graph.mutable_node())
    for_each_graph(node, [&](GraphProto& body) { for_all_graphs(body, visit); });
}

void list_as_input(GraphProto& graph, const TensorProto& tensor) {
  onnx::ValueInfoProto& input = *graph.add_input();
  input.set_name(tensor.name());
  write_type(facts_of(tensor), *input.mutable_type());
}

class InitializerPlacer {
 public:
  InitializerPlacer(const std::vector<TensorProto>& tensors, FreshNames& names) : names_(names) {
    for (const TensorProto& each : tensors) tensors_[each.name()] = &each;
  }

  /// `home` is the innermost sealed subgraph that `graph` is or is in, or null.
  void copy_into_sealed(GraphProto& graph, GraphProto* home) {
    for (NodeProto& node : *graph.mutable_node()) {
      for_each_graph(
          node, [&](GraphProto& body) { copy_into_sealed(body, has_sealed_graphs(node) ? &body : home); });
      if (home == nullptr) continue;
      for (std::string& name : *node.mutable_input()) {
        const auto tensor = tensors_.find(name);
        if (tensor == tensors_.end()) continue;
        std::string& copy = copies_[{home, tensor->second}];
        if (copy.empty()) (*home->add_initializer() = *tensor->second).set_name(copy = names_.take(name));
        name = copy;
      }
    }
  }

 private:
  FreshNames& names_;
  absl::flat_hash_map<std::string, const TensorProto*> tensors_;
  absl::flat_hash_map<std::pair<const GraphProto*, const TensorProto*>, std::string> copies_;
};

}  // namespace

bool is_in_sealed_graph(const Scope& scope) {
  return scope.owner != nullptr &&
         (has_sealed_graphs(*scope.owner->proto) || is_in_sealed_graph(*scope.parent()));
}

bool is_read_in_sealed_graph(const Value& value) {
  return std::ranges::any_of(value.uses, [&](const Use& use) {
    const Scope* scope = use.node->scope;
    while (scope != value.scope && !has_sealed_graphs(*scope->owner->proto)) scope = scope->parent();
    return scope != value.scope;
  });
}

bool unshadow(const Index& index, FreshNames& names) {
  std::vector<std::pair<const Value*, std::string>> renamed;
  for (const Value& value : index.values()) {
    if (value.producer == nullptr && value.scope->owner != nullptr &&
        value.scope->parent()->find(value.name) != nullptr &&
        (value.origin != Origin::Input || !has_sealed_graphs(*value.scope->owner->proto)))
      renamed.emplace_back(&value, names.take(std::string(value.name)));
  }
  for (const auto& [value, name] : renamed) {
    for (const Use& use : value->uses) const_cast<NodeProto*>(use.node->proto)->set_input(use.input, name);
    for (const auto& [scope, position] : value->returns)
      const_cast<GraphProto*>(scope->graph)->mutable_output(position)->set_name(name);
    for (const auto* each : value->declarations) const_cast<onnx::ValueInfoProto*>(each)->set_name(name);
    const TensorProto* stored =
        value->sparse_initializer != nullptr ? &value->sparse_initializer->values() : value->initializer;
    if (stored != nullptr) const_cast<TensorProto*>(stored)->set_name(name);
  }
  return !renamed.empty();
}

void add_initializers(onnx::ModelProto& model, std::vector<TensorProto> tensors, FreshNames& names) {
  InitializerPlacer(tensors, names).copy_into_sealed(*model.mutable_graph(), nullptr);
  for (TensorProto& each : tensors) *model.mutable_graph()->add_initializer() = std::move(each);
  list_initializers(model);
}

int list_initializers(onnx::ModelProto& model) {
  if (!lists_weights_as_inputs(model)) return 0;
  int missing = 0;
  for_all_graphs(*model.mutable_graph(), [&](GraphProto& graph) {
    absl::flat_hash_set<std::string> listed;
    for (const auto& each : graph.input()) listed.insert(each.name());
    for (const TensorProto& each : graph.initializer()) {
      if (!listed.insert(each.name()).second) continue;
      list_as_input(graph, each);
      ++missing;
    }
  });
  return missing;
}

void set_ir_version(onnx::ModelProto& model, std::int64_t version) {
  const bool listed_weights = lists_weights_as_inputs(model);
  model.set_ir_version(version);
  if (!listed_weights || lists_weights_as_inputs(model)) return;
  for_all_graphs(*model.mutable_graph(), [](GraphProto& graph) {
    absl::flat_hash_set<std::string_view> stored;
    for (const auto& each : graph.initializer()) stored.insert(each.name());
    drop_if(*graph.mutable_input(), [&](const auto& each) { return stored.contains(each.name()); });
  });
}

}  // namespace onnx_lsp
