#pragma once

#include <absl/container/flat_hash_map.h>
#include <deque>
#include "onnx_lsp/shapes/facts.h"

namespace onnx_lsp {

/// Facts of which all is known have a number that those equal to them share. 0 is for any other.
using FactsClass = std::uint32_t;

/// What nodes gave, by their operators, attributes and inputs, so that a network's repeated layers are
/// inferred once.
class Memo {
 public:
  using Results = absl::InlinedVector<FactsClass, 2>;

  FactsClass classify(const Facts& facts);
  [[nodiscard]] const Facts& facts(FactsClass number) const { return facts_[number - 1]; }

  /// All that a node's results depend on, given each value's class by its id. Empty if that cannot be said.
  /// Valid until the next call.
  std::string_view key_of(const Node& node, const std::vector<FactsClass>& classes, bool is_certain);
  [[nodiscard]] const Results* find(std::string_view key) const;
  void remember(std::string_view key, const std::vector<Facts>& outputs);

 private:
  std::deque<Facts> facts_;
  absl::flat_hash_map<size_t, FactsClass> by_hash_;
  absl::flat_hash_map<std::string, Results> results_;
  std::string key_;
};

}  // namespace onnx_lsp
