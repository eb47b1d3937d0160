#pragma once

// Records changes to a model without making them. A pass commits them to its draft, `check --fix` applies
// them to a binary, and an editor spells them as edits of a text.

#include <map>

#include "onnx_lsp/model/index.h"

namespace onnx_lsp {

/// Changes to one indexed model. Each function that gives a message gives it as it will be, to be edited.
class ChangeSet {
 public:
  struct NodeChanges {
    const Node* node = nullptr;
    std::vector<onnx::NodeProto> before;
    std::optional<onnx::NodeProto> changed;
    std::vector<onnx::NodeProto> after;
    bool is_removed = false;
    /// The turn in which the node was first changed.
    int turn = 0;
  };
  struct Import {
    const Scope* scope;
    std::string domain;
    std::int64_t version;
  };
  /// A value's id, and a position among its declarations.
  using DeclarationKey = std::pair<size_t, size_t>;

  /// The changes inside a node's subgraphs are recorded apart from those of the node.
  onnx::NodeProto& change(const Node& node);
  onnx::NodeProto& prepend(const Node& node, onnx::NodeProto added);
  void append(const Node& node, onnx::NodeProto added);
  /// Puts some nodes in the place of one.
  void replace(const Node& node, Repeated<onnx::NodeProto> nodes);
  /// Gives the type in one of a value's declarations. A value that has none gets one.
  onnx::TypeProto& retype(const Value& value, size_t declaration = 0);
  /// Gives the tensor that is stored for a value, in an initializer or in a Constant node.
  onnx::TensorProto& change_weight(const Value& value);
  /// Has a scope return the value of another name.
  void set_output(const Scope& scope, int position, std::string name) {
    outputs_[{scope.id, position}] = std::move(name);
  }
  /// Has the model, or the function that the scope is in, import this version of a domain.
  void import_opset(const Scope& scope, std::string domain, std::int64_t version) {
    imports_.push_back({&scope.root(), std::move(domain), version});
  }
  /// Puts the nodes of a scope in another order, which lists their positions.
  void reorder(const Scope& scope, std::vector<int> order) { orders_[scope.id] = std::move(order); }

  [[nodiscard]] bool is_empty() const;
  [[nodiscard]] bool is_edited(const Node& node) const { return nodes_.contains(node.id); }
  /// Adds the changes of another set, and returns true, unless both change or move one node.
  bool merge(ChangeSet other);
  /// Makes the changes in a model, which may be a copy of the one that they were recorded for. `index` is
  /// that of `model`, and is of no use afterwards.
  void apply(Model& model, const Index& index) &&;

  // The changes, by the ids of their nodes, values and scopes.
  [[nodiscard]] const auto& nodes() const { return nodes_; }
  [[nodiscard]] const auto& types() const { return types_; }
  [[nodiscard]] const auto& outputs() const { return outputs_; }
  [[nodiscard]] const auto& imports() const { return imports_; }
  [[nodiscard]] const auto& orders() const { return orders_; }

 protected:
  /// The exception for a change, in some turn, to a node that an earlier turn has changed.
  struct Stale {};

  NodeChanges& changes_of(const Node& node);

  std::map<size_t, NodeChanges> nodes_;
  /// The number of the rule's call that is recording, or 0 outside any.
  int turn_ = 0;

 private:
  void rebuild(const Scope& scope);

  std::map<DeclarationKey, onnx::TypeProto> types_;
  std::map<size_t, onnx::TensorProto> weights_;
  std::map<std::pair<size_t, int>, std::string> outputs_;
  std::vector<Import> imports_;
  std::map<size_t, std::vector<int>> orders_;
};

}  // namespace onnx_lsp
