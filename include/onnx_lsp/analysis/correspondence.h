#pragma once

// Lines two versions of a model up for a person who compares them.

#include <absl/container/flat_hash_set.h>

#include "onnx_lsp/analysis/matching.h"

namespace onnx_lsp {

/// Adds to the matching of two models what a comparison needs: the value that is used in the place of one
/// whose producer was replaced, and a place for each new node and weight beside those that it replaces.
class Correspondence {
 public:
  Correspondence(const Index& before, const Index& after);

  /// Gives the partner in the other model of a scope or a node, or null if it has none.
  [[nodiscard]] const Scope* of(const Scope& scope) const { return matching_.of(scope); }
  [[nodiscard]] const Node* of(const Node& node) const { return matching_.of(node); }
  /// Gives the value that the other model uses in the place of this one, or null if there is none.
  [[nodiscard]] const Value* of(const Value& value) const;
  /// Whether the value has a partner that is made in another way, such as by a fused node.
  [[nodiscard]] bool is_replaced(const Value& value) const {
    return of(value) != nullptr && of(value) != matching_.of(value);
  }

  /// Gives the position among the old scope's nodes at which a node of either model belongs.
  [[nodiscard]] size_t place_of(const Node& node) const;
  /// Gives the id of the old value beside which a weight of either model belongs.
  [[nodiscard]] size_t place_of(const Value& weight) const;

 private:
  void follow_uses(const Scope& old, const Scope& scope, bool needs_same_name);
  void consider(const Value* old, const Value* value, bool needs_same_name);
  [[nodiscard]] bool takes_all_uses(const Value& old, const Value& value) const;
  void part_quantized_weights(const Scope& old);
  void place_nodes(const Scope& old, const Scope& scope);
  void place_weights(const Scope& old, const Scope& scope);

  const Matching matching_;
  /// The values whose partner is not the matching's. It is null for one that has lost its partner.
  absl::flat_hash_map<const Value*, const Value*> partners_;
  /// The old values for which a namesake has been tried, so that their uses are gone through only once.
  absl::flat_hash_set<const Value*> tried_;
  /// The places of the new model's nodes and weights.
  absl::flat_hash_map<const void*, size_t> places_;
};

}  // namespace onnx_lsp
