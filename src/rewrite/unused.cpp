// Drops what no output of a model needs.

#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/model/repeated.h"
#include "onnx_lsp/rewrite/draft.h"

namespace onnx_lsp {
namespace {

using NameSet = absl::flat_hash_set<std::string>;

class Sweep {
 public:
  Sweep(onnx::ModelProto& model, NameSet kept) : model_(model), kept_(std::move(kept)) {}

  int run() {
    NameSet needed;
    // A training step reads the main graph's values by name, and an annotation names the scales of others.
    if (!model_.training_info().empty())
      throw Refusal("the model has a training step, which a rewrite would not follow");
    for (const auto& annotation : model_.graph().quantization_annotation()) {
      for (const auto& entry : annotation.quant_parameter_tensor_names()) needed.insert(entry.value());
    }
    sweep(*model_.mutable_graph(), needed);
    drop_functions();
    return dropped_;
  }

 private:
  /// Leaves in `needed` the names that the graph takes from the scopes around it.
  void sweep(onnx::GraphProto& graph, NameSet& needed) {
    for (const auto& output : graph.output()) needed.insert(output.name());
    const auto is_needed = [&](const std::string& name) {
      return !name.empty() && (needed.contains(name) || kept_.contains(name));
    };
    absl::flat_hash_set<const onnx::NodeProto*> dead;
    absl::flat_hash_set<std::string_view> defined;
    for (onnx::NodeProto& node : *graph.mutable_node() | std::views::reverse) {
      if (std::ranges::none_of(node.output(), is_needed)) {
        dead.insert(&node);
        dropped_ += node.op_type() != "Constant" ? 1 : 0;
        continue;
      }
      defined.insert(node.output().begin(), node.output().end());
      needed.insert(node.input().begin(), node.input().end());
      if (!model_.functions().empty()) called_.insert(operator_name(node));
      for_each_graph(node, [&](onnx::GraphProto& body) {
        NameSet inner;
        sweep(body, inner);
        needed.merge(inner);
      });
    }
    drop_if(*graph.mutable_node(), [&](const onnx::NodeProto& each) { return dead.contains(&each); });
    NameSet gone;
    // An input of a subgraph is known by its position, so one that has a default stays.
    if (&graph != &model_.graph() && !lists_weights_as_inputs(model_)) {
      for (const auto& each : graph.input()) needed.insert(each.name());
    }
    drop_if(*graph.mutable_initializer(),
            [&](const auto& each) { return !is_needed(each.name()) && gone.insert(each.name()).second; });
    drop_if(*graph.mutable_sparse_initializer(),
            [&](const auto& each) { return !is_needed(each.values().name()); });
    // Before IR version 4, each initializer is listed among the inputs.
    drop_if(*graph.mutable_input(), [&](const auto& each) { return gone.contains(each.name()); });
    for (const auto& each : graph.input()) defined.insert(each.name());
    for (const auto& each : graph.initializer()) defined.insert(each.name());
    // A sealed subgraph must declare the values that it reads from around it.
    drop_if(*graph.mutable_value_info(), [&](const auto& each) {
      return !defined.contains(each.name()) && !needed.contains(each.name());
    });
    drop_if(*graph.mutable_quantization_annotation(),
            [&](const auto& each) { return !defined.contains(each.tensor_name()); });
    if (&graph == &model_.graph()) return;
    for (const std::string_view name : defined) needed.erase(name);
  }

  void add_calls(const Repeated<onnx::NodeProto>& nodes) {
    for (const onnx::NodeProto& node : nodes) {
      called_.insert(operator_name(node));
      for_each_body(node, [&](const onnx::GraphProto& body, const auto&) { add_calls(body.node()); });
    }
  }

  void drop_functions() {
    const auto is_called = [&](const onnx::FunctionProto& each) {
      return called_.contains(operator_name(each.domain(), each.name(), each.overload()));
    };
    absl::flat_hash_set<const onnx::FunctionProto*> followed;
    for (size_t before = SIZE_MAX; before != followed.size();) {
      before = followed.size();
      for (const auto& each : model_.functions() | std::views::reverse) {
        if (is_called(each) && followed.insert(&each).second) add_calls(each.node());
      }
    }
    drop_if(*model_.mutable_functions(), std::not_fn(is_called));
  }

  onnx::ModelProto& model_;
  const NameSet kept_;
  NameSet called_;
  int dropped_ = 0;
};

}  // namespace

int drop_unused(onnx::ModelProto& model, NameSet kept) { return Sweep(model, std::move(kept)).run(); }

}  // namespace onnx_lsp
