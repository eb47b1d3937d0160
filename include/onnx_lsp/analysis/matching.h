#pragma once

#include "onnx_lsp/model/index.h"

namespace onnx_lsp {

/// Which scopes, nodes and values of two models are the same ones, whatever their names and order.
class Matching {
 public:
  /// With `trusts_names`, one model is an edit of the other, so a name that both have means one thing.
  /// Without, names may have been renumbered, and only settle what the structure leaves open.
  Matching(const Index& first, const Index& second, bool trusts_names);

  /// Its partner in the other model, or null.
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

}  // namespace onnx_lsp
