#pragma once

#include "onnx_lsp/model/index.h"

namespace onnx_lsp {

/// Pairs the scopes, nodes and values of one model with the same ones in another, whatever their names and
/// order.
class Matching {
 public:
  /// Matches two models. With `trusts_names`, one model is an edit of the other, so a name that both have
  /// means one thing. Without it, names may have been renumbered, and only settle what the structure leaves
  /// open.
  Matching(const Index& first, const Index& second, bool trusts_names);

  /// Gives the partner in the other model of a scope, a node or a value, or null if it has none.
  [[nodiscard]] const Scope* of(const Scope& scope) const { return find<Scope>(&scope); }
  [[nodiscard]] const Node* of(const Node& node) const { return find<Node>(&node); }
  [[nodiscard]] const Value* of(const Value& value) const { return find<Value>(&value); }

 private:
  class Search;

  template <class Item>
  const Item* find(const void* item) const {
    const auto found = partners_.find(item);
    return found == partners_.end() ? nullptr : static_cast<const Item*>(found->second);
  }

  absl::flat_hash_map<const void*, const void*> partners_;
};

/// Whether a node would do the same without the attribute. Some tools write every default, and others none.
bool is_redundant(const Node& node, const AttributeProto& attribute);

}  // namespace onnx_lsp
