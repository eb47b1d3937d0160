#pragma once

// Interns the facts of values: equal facts get one number, their class, which the memo compares and hashes in
// their place.

#include <absl/container/flat_hash_map.h>
#include <deque>
#include <span>
#include "onnx_lsp/operators/facts.h"
#include "onnx_lsp/operators/formulas/polynomial.h"

namespace onnx_lsp {

/// The number that tensors share if their inferred dtype, shape and contents are equal. Which node left a
/// part unknown does not count. Facts that are not interned have the number 0.
using FactsClass = std::uint32_t;

/// The table of classes, which lasts from one run of inference to the next. Each run makes its own object for
/// a symbol, and raises that symbol's lower bound as it learns. So a class from an earlier run must be
/// restated with this run's symbols before it is used.
class FactsClasses {
 public:
  struct Entry {
    /// The facts of the class. They may point to nodes of an earlier version of the model, which are gone.
    Facts facts;
    /// The symbols that the facts name, each once.
    absl::InlinedVector<AtomPtr, 2> symbols;
    /// Whether the dtype, the shape and any contents are all known.
    bool is_whole = false;
    /// The last run that used the class.
    std::uint64_t last_run = 0;
  };

  /// Begins a run, in which there may be at most `capacity` classes.
  void start_run(size_t capacity);
  /// Gives the class of some facts, and adds it if it is new. Returns 0 if they cannot be interned, or the
  /// table is full.
  FactsClass classify(const Facts& facts);
  /// Gives the entry of a class that `classify` or `restate` has dealt with in this run.
  [[nodiscard]] const Entry& operator[](FactsClass number) const { return entries_[number - 1]; }
  /// Gives the entry of a number from any run, with its facts restated in this run's symbols. `symbols` must
  /// include those that the facts name.
  const Entry& restate(FactsClass number, std::span<const AtomPtr> symbols);
  [[nodiscard]] size_t size() const { return by_hash_.size(); }
  /// Drops the classes that this run has not used, so that their numbers can be given again.
  void forget_unused();

 private:
  void adopt(Entry& entry, Facts facts) const;

  std::deque<Entry> entries_;
  std::vector<FactsClass> free_;
  absl::flat_hash_map<size_t, FactsClass> by_hash_;
  size_t capacity_ = 0;
  std::uint64_t run_ = 0;
};

/// Calls `visit` on each dimension of a tensor, then on each element of its contents.
template <class Visit>
void for_each_dim(const Facts& facts, const Visit& visit) {
  if (facts.shape) std::ranges::for_each(*facts.shape, visit);
  if (facts.contents) std::ranges::for_each(*facts.contents, visit);
}

/// Replaces the dimensions and elements that `is_chosen` picks, in the order that `for_each_dim` visits them.
template <class Choose, class Replace>
void replace_dims(Facts& facts, const Choose& is_chosen, const Replace& replace) {
  const auto change = [&](Dims& dims) {
    for (Dim& dim : dims) {
      if (is_chosen(dim)) dim = replace(dim);
    }
  };
  if (facts.shape) change(*facts.shape);
  if (!facts.contents || std::ranges::none_of(*facts.contents, is_chosen)) return;
  auto contents = std::make_shared<Dims>(*facts.contents);
  change(*contents);
  facts.contents = std::move(contents);
}

}  // namespace onnx_lsp
