// Drops what no output of a model needs.

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/editing/draft.h"
#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/model/repeated.h"

namespace onnx_lsp {
namespace {

class Sweep {
 public:
  explicit Sweep(Model& model)
      : model_(model.proto()),
        index_(model),
        is_needed_(index_.values().size()),
        is_live_(index_.nodes().size()) {}

  int run(const absl::flat_hash_set<std::string>& kept) {
    // A training step reads the main graph's values by name.
    if (!model_.training_info().empty())
      throw Refusal("the model has a training step, which a rewrite would not follow");
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows
    for (size_t at = 0; at < scopes_.size(); ++at) mark(*scopes_[at], kept);
    for (const Scope* scope : scopes_ | std::views::reverse) sweep(*scope);
    drop_if(*model_.mutable_functions(),
            [&](const auto& each) { return !called_.contains(index_.scope_of(&each)); });
    return dropped_;
  }

 private:
  void mark(const Scope& scope, const absl::flat_hash_set<std::string>& kept) {
    std::vector<const Value*> roots(scope.outputs.begin(), scope.outputs.end());
    std::ranges::copy_if(scope.values, std::back_inserter(roots),
                         [&](const Value* each) { return kept.contains(each->name); });
    // An annotation names the scale and the zero point of a tensor.
    for (const auto& annotation : scope.graph->quantization_annotation()) {
      for (const auto& entry : annotation.quant_parameter_tensor_names())
        roots.push_back(scope.find(entry.value()));
    }
    walk_upstream(std::move(roots), [&](const Value& value) {
      is_needed_[value.id] = true;
      if (value.producer == nullptr || is_live_[value.producer->id]) return false;
      is_live_[value.producer->id] = true;
      std::ranges::copy(value.producer->bodies, std::back_inserter(scopes_));
      // A function keeps all of its nodes.
      if (value.producer->callee != nullptr) nodes_run_by(*value.producer, called_);
      return true;
    });
  }

  [[nodiscard]] bool stays(const Value& value) const {
    if (value.producer != nullptr) return is_live_[value.producer->id];
    // An input of a subgraph is known by its position. Before IR version 4, each initializer is an input too.
    return is_needed_[value.id] || (value.origin == Origin::Input &&
                                    (value.initializer == nullptr ||
                                     (value.scope->owner != nullptr && !lists_weights_as_inputs(model_))));
  }

  void sweep(const Scope& scope) {
    // A sealed subgraph must declare the values that it reads from around it.
    const auto is_read_here = [&](const Use& use) {
      return is_live_[use.node->id] && ancestor_in(scope, use.node) != nullptr;
    };
    const auto is_gone = [&](const std::string& name) {
      const Value* value = scope.find(name);
      return value == nullptr ||
             (value->scope == &scope ? !stays(*value) : std::ranges::none_of(value->uses, is_read_here));
    };
    auto& graph = const_cast<GraphProto&>(*scope.graph);
    drop_if(*graph.mutable_quantization_annotation(),
            [&](const auto& each) { return is_gone(each.tensor_name()); });
    // The index points to the names in these messages, and they stay in the model's arena.
    drop_if(*graph.mutable_value_info(), [&](const auto& each) { return is_gone(each.name()); });
    drop_if(*graph.mutable_input(),
            [&](const auto& each) { return !each.name().empty() && is_gone(each.name()); });
    drop_if(*graph.mutable_initializer(), [&](const auto& each) { return is_gone(each.name()); });
    drop_if(*graph.mutable_sparse_initializer(),
            [&](const auto& each) { return is_gone(each.values().name()); });
    drop_if(*graph.mutable_node(), [&, next = scope.nodes.begin()](const NodeProto& each) mutable {
      const bool is_dead = !is_live_[(*next++)->id];
      if (is_dead && each.op_type() != "Constant") ++dropped_;
      return is_dead;
    });
  }

  onnx::ModelProto& model_;
  const Index index_;
  std::vector<bool> is_needed_;
  std::vector<bool> is_live_;
  /// The main graph, and the subgraphs of the live nodes.
  std::vector<const Scope*> scopes_{&index_.main()};
  absl::flat_hash_set<const Scope*> called_;
  int dropped_ = 0;
};

}  // namespace

int drop_unused(Model& model, const absl::flat_hash_set<std::string>& kept) { return Sweep(model).run(kept); }

}  // namespace onnx_lsp
