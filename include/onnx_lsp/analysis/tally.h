#pragma once

#include <absl/container/btree_map.h>

#include "onnx_lsp/operators/formulas/polynomial.h"

namespace onnx_lsp {

/// A sum of amounts over many nodes. Unlike a `Dim`, it may have any number of terms, and an unknown amount
/// does not spoil it: the tally keeps the known part, and counts the amounts that it lacks.
class Tally {
 public:
  /// Adds an amount `times` times, which may be negative. An unknown amount is counted as lacking.
  void add(const Dim& amount, int times = 1);
  void add(const Tally& other);

  [[nodiscard]] bool is_known() const { return lacking_ == 0; }
  [[nodiscard]] size_t term_count() const { return terms_.size(); }
  /// Gives the known part of the sum as a `Dim`, which is unknown if the formula is too long for one.
  [[nodiscard]] Dim dim() const;
  /// Spells the known part of the sum, however long it is.
  [[nodiscard]] std::string text() const;
  /// Gives the tally with each symbol replaced by what `replace` gives for it.
  [[nodiscard]] Tally substitute(const std::function<Dim(const Dim& symbol)>& replace) const;
  /// Evaluates the known part of the sum with every symbol set to `size`.
  [[nodiscard]] double estimate(std::int64_t size) const;
  /// Whether the known part can be shown never to exceed that of `other`: no coefficient is larger, and a
  /// term whose coefficient is smaller is never negative.
  [[nodiscard]] bool is_within(const Tally& other) const;

 private:
  struct Order {
    bool operator()(const Dim& a, const Dim& b) const {
      return a.hash() != b.hash() ? a.hash() < b.hash() : compare(a, b) < 0;
    }
  };

  void add_term(const Dim& monomial, std::int64_t coefficient);

  /// The coefficient of each monomial.
  absl::btree_map<Dim, std::int64_t, Order> terms_;
  std::int64_t constant_ = 0;
  std::int64_t lacking_ = 0;
};

}  // namespace onnx_lsp
