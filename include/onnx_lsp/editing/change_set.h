#pragma once

// Records changes to a model without making them. A pass commits them to its draft, `check --fix` applies
// them to a binary, and an editor spells them as edits of a text.

#include <map>
#include <set>

#include "onnx_lsp/model/index.h"

namespace onnx_lsp {

/// Changes to one indexed model. Each function that gives a message gives it as it will be, to be edited.
class ChangeSet {
 public:
  struct NodeChanges {
    const Node* node = nullptr;
    std::vector<NodeProto> before;
    std::optional<NodeProto> changed;
    std::vector<NodeProto> after;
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
  NodeProto& change(const Node& node);
  NodeProto& prepend(const Node& node, NodeProto added);
  void append(const Node& node, NodeProto added);
  /// Puts some nodes in the place of one.
  void replace(const Node& node, Repeated<NodeProto> nodes);
  /// Removes a node, and what declares its results.
  void remove(const Node& node);
  /// Has a use read the value of another name. Unlike `change`, it leaves the node free for other changes.
  void set_input(const Use& use, std::string name) { inputs_[{use.node->id, use.input}] = std::move(name); }
  /// Removes a value's initializer, and its entries among the inputs and `value_info`.
  void undeclare(const Value& value) { undeclared_.insert(value.id); }
  void remove_function(const Scope& function) { removed_functions_.insert(function.id); }
  /// Gives the type in one of a value's declarations. A value that has none gets one.
  onnx::TypeProto& retype(const Value& value, size_t declaration = 0);
  /// Gives the tensor that is stored for a value, in an initializer or in a Constant node.
  TensorProto& change_weight(const Value& value);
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
  [[nodiscard]] const auto& inputs() const { return inputs_; }
  [[nodiscard]] const auto& undeclared() const { return undeclared_; }
  [[nodiscard]] const auto& removed_functions() const { return removed_functions_; }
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
  void remove_declared(Model& model, const Index& index) const;

  std::map<std::pair<size_t, int>, std::string> inputs_;
  std::set<size_t> undeclared_;
  std::set<size_t> removed_functions_;
  std::map<DeclarationKey, onnx::TypeProto> types_;
  std::map<size_t, TensorProto> weights_;
  std::map<std::pair<size_t, int>, std::string> outputs_;
  std::vector<Import> imports_;
  std::map<size_t, std::vector<int>> orders_;
};

}  // namespace onnx_lsp
