#pragma once

// Spells the types, literals and attributes of the compact view.

#include "onnx_lsp/compact/plan.h"

namespace onnx_lsp {

/// Spells the pieces of one view. A long formula or symbol gets a short name, which must be defined before
/// its first use.
class CompactWords {
 public:
  /// `names` are those of the view's values, which no size may share.
  CompactWords(const Inference& inference, const std::vector<std::string>& names)
      : inference_(inference), value_names_(names) {}

  /// Spells a value's type, as in `f32[batch, 4]`.
  std::string type(const Value& value);
  std::string shape(const Dims& dims);
  /// Spells the contents of a small tensor, as in `[batch, -1]`.
  std::string literal(const Facts& facts);
  /// Spells the value of any attribute but a graph. A long list is given by its type and statistics.
  static std::string attribute(const Node* node, const AttributeProto& attribute);
  /// Takes the definitions of the names that are new since the last call, as in `height_1 = (height + 31) //
  /// 32`.
  std::vector<std::string> take_definitions() { return std::exchange(definitions_, {}); }

 private:
  std::string type(const Facts& facts);
  std::string size(const Dim& dim);
  Dim short_symbol(const Dim& symbol);
  std::string define(const std::string& stem, const std::string& meaning);

  const Inference& inference_;
  const std::vector<std::string>& value_names_;
  absl::flat_hash_map<FactsClass, std::string> types_;
  absl::flat_hash_map<Dim, std::string> sizes_;
  absl::flat_hash_map<Dim, Dim> symbols_;
  /// The last number that was given after each stem.
  absl::flat_hash_map<std::string, int> numbers_;
  /// The names of values and symbols. It is filled when the first size is named.
  absl::flat_hash_set<std::string> taken_;
  std::vector<std::string> definitions_;
};

}  // namespace onnx_lsp
