#pragma once

// Puts the bodies of functions in the place of their calls.

#include <absl/container/flat_hash_map.h>
#include "onnx_lsp/model/model.h"

namespace onnx_lsp {

/// Hands out names that no value and no node of a model has yet.
class FreshNames {
 public:
  explicit FreshNames(const onnx::ModelProto& model);
  /// Gives `stem` if it is free, and otherwise `stem` with a number.
  std::string take(const std::string& stem);

 private:
  void add(const Repeated<NodeProto>& nodes);
  void add(const GraphProto& graph);

  /// Each name that is taken, with the last number that was tried after it.
  absl::flat_hash_map<std::string, int> taken_;
};

/// Calls `visit` on each graph in a node's attributes, which it may change.
template <class Visit>
void for_each_graph(NodeProto& node, const Visit& visit) {
  for (auto& attribute : *node.mutable_attribute()) {
    if (attribute.has_g()) visit(*attribute.mutable_g());
    for (auto& graph : *attribute.mutable_graphs()) visit(graph);
  }
}

/// Whether a node's subgraphs are sealed, as those of BeamSearch are: a runtime may find their inputs and
/// outputs by name, and may not show them the values around them. Only the standard's are known not to be.
inline bool has_sealed_graphs(const NodeProto& node) {
  return !node.domain().empty() && node.domain() != "ai.onnx";
}

/// Gives a function's nodes as they are for one call: with its values and attributes, and fresh names for the
/// rest.
Repeated<NodeProto> expand_call(const NodeProto& call, const FunctionProto& function, FreshNames& names);

/// Inlines each call that the main graph leads to, drops the functions that are then unused, and counts the
/// calls. A function stays if one of its operators means something else at the model's opset. Throws `Error`
/// if calls nest too deeply, or would make too many nodes.
int inline_functions(onnx::ModelProto& model);

}  // namespace onnx_lsp
