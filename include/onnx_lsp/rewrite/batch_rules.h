#pragma once

// Says for each operator where a batch goes, and what the node has baked in of its size.

#include "onnx_lsp/rewrite/batch.h"

namespace onnx_lsp {

/// Applies the rule of one node's operator. A rule throws `RowsMix` where it cannot go on.
class BatchRules {
 public:
  explicit BatchRules(BatchStep& step)
      : step_(step), draft_(step.draft), node_(step.node), op_(node_.proto->op_type()) {}

  void run();

 private:
  // The steps that the rules share, in batch_steps.cpp.

  template <class Known>
  static Known need(std::optional<Known> known) {
    if (!known) throw RowsMix{nullptr, "too little is known of its shapes and constants to follow the batch"};
    return std::move(*known);
  }
  [[noreturn]] static void unknown();
  [[noreturn]] void mixes(size_t input) const;
  [[noreturn]] static void is_baked();
  [[nodiscard]] std::optional<BatchPlace> place(size_t input) const;
  [[nodiscard]] BatchPlace first() const;
  [[nodiscard]] Dims shape(size_t input) const;
  [[nodiscard]] std::int64_t rank(size_t input) const;
  [[nodiscard]] Dims result() const;
  [[nodiscard]] std::int64_t axis(std::int64_t otherwise) const;
  void give(const BatchPlace& to) const;
  void only_first(size_t count = 1) const;
  void mend_input(int input, Integers numbers) const;
  /// Has one entry of a list of sizes, which is as it was traced, grow with the number of rows.
  void scale_input(int input, std::int64_t axis) const;
  /// Has an input that is the same for all rows repeated for each, along an axis where they lie as `to` says.
  /// With `broadcasts`, one row of it is enough.
  void spread(int input, const BatchPlace& to, const Dim& axis_size, bool broadcasts) const;
  /// Writes a list of integers, with the size of the batch in the place of one.
  static std::string with_rows(Draft& draft, const Node& node, const Integers& list, std::int64_t axis,
                               const std::string& rows);
  [[nodiscard]] bool has_equal_rows(int input, std::int64_t axis) const;
  /// Gives the place in the result of broadcasting the first `count` inputs.
  [[nodiscard]] BatchPlace broadcast_place(size_t count) const;
  void broadcast_beside(int input, const BatchPlace& in_result, const Dims& to) const;

  // The rules of the operators that compute, in batch_layers.cpp.

  void broadcast(size_t count) const;
  void apart_from_last(const BatchPlace& at, std::int64_t count) const;
  void per_sample() const;
  void matmul() const;
  void gemm() const;
  void recurrent() const;
  void reduce() const;
  /// These operators keep the rank, and are safe if they work along other axes than that of the rows.
  void along_other_axes() const;

  // The rules of the operators that move elements or measure a tensor, in batch_moves.cpp.

  /// Concat and GatherElements need each input to have the rows, on an axis other than their own.
  void joining() const;
  void gather() const;
  /// Lists the places of the result that have as many elements before the rows as the input has, the
  /// likeliest first.
  [[nodiscard]] std::vector<BatchPlace> reshaped_places(const Dims& from, const Dims& to) const;
  /// Whether the node as it is puts the rows of any batch on this axis.
  [[nodiscard]] bool already_gives(std::int64_t to) const;
  /// Mends only the rows' entry of a Reshape's target, where no constant can say the other sizes too.
  void scale_target(std::int64_t axis) const;
  void reshape() const;
  /// Every node is mended as though the sizes that it is given were those that were traced, so they must stay
  /// so.
  void measure() const;
  void transpose() const;
  void expand() const;
  void slice() const;
  void resize() const;

  BatchStep& step_;
  const Draft& draft_;
  const Node& node_;
  const std::string& op_;
};

}  // namespace onnx_lsp
