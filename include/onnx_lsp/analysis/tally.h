#pragma once

#include "onnx_lsp/shapes/polynomial.h"

namespace onnx_lsp {

/// A sum over many nodes. Unlike a `Dim`, it may have any number of terms, and counts what it lacks.
class Tally {
 public:
  /// `times` may be negative. An unknown amount is counted as lacking.
  void add(const Dim& amount, int times = 1);
  void add(const Tally& other);

  [[nodiscard]] bool is_known() const { return lacking_ == 0; }
  [[nodiscard]] bool is_zero() const { return is_known() && constant_ == 0 && terms_.empty(); }
  // Each of these is of the part that is known.
  /// Unknown if it is too long for a `Dim`.
  [[nodiscard]] Dim dim() const;
  [[nodiscard]] std::string text() const;
  /// With each symbol at `size`.
  [[nodiscard]] double estimate(std::int64_t size) const;
  /// Whether each coefficient is at most the other's, of terms that are never negative.
  [[nodiscard]] bool is_within(const Tally& other) const;

 private:
  struct Entry {
    Dim monomial;
    std::int64_t coefficient;
  };

  void add_term(const Dim& monomial, std::int64_t coefficient);

  /// Sorted by the monomial's hash.
  std::vector<Entry> terms_;
  std::int64_t constant_ = 0;
  std::int64_t lacking_ = 0;
};

}  // namespace onnx_lsp
