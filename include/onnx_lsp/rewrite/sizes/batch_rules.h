#pragma once

// Has a rule for each kind of operator, which finds the batch in the results, and replaces any constant that
// holds the batch size of the export.

#include "onnx_lsp/rewrite/sizes/batch.h"

namespace onnx_lsp {

/// Applies the rule of one node's operator. A rule throws `RowsMix` where it cannot go on.
class BatchRules {
 public:
  explicit BatchRules(BatchStep& step)
      : step_(step), draft_(step.draft), node_(step.node), op_(node_.proto->op_type()) {}

  void run();

 private:
  // The steps that the rules share, in batch_steps.cpp.

  /// Gives a fact, or throws `RowsMix` if it is not known.
  template <class Known>
  static Known need(std::optional<Known> known) {
    if (!known) throw RowsMix{nullptr, "too little is known of its shapes and constants to follow the batch"};
    return std::move(*known);
  }
  /// These throw `RowsMix`: the operator has no rule, it mixes the rows of an input, or it has the batch size
  /// in a constant that cannot be replaced.
  [[noreturn]] static void unknown();
  [[noreturn]] void mixes(size_t input) const;
  [[noreturn]] static void is_baked();
  /// Gives where the batch is in an input, if it has the batch. `first` is the place in input 0.
  [[nodiscard]] std::optional<BatchPlace> place(size_t input) const;
  [[nodiscard]] BatchPlace first() const;
  [[nodiscard]] Dims shape(size_t input) const;
  [[nodiscard]] std::int64_t rank(size_t input) const;
  /// Gives the shape of the node's first result.
  [[nodiscard]] Dims result() const;
  /// Gives the node's `axis` attribute, counted from the start.
  [[nodiscard]] std::int64_t axis(std::int64_t otherwise) const;
  /// Sets the place of the batch in all results.
  void give(const BatchPlace& to) const;
  /// Throws `RowsMix` if any input but the first `count` has the batch.
  void only_first(size_t count = 1) const;
  /// Replaces an input with a constant.
  void mend_input(int input, Integers numbers) const;
  /// Multiplies one entry of an input that is a shape, so that it grows with the batch size.
  void scale_input(int input, std::int64_t axis) const;
  /// Repeats an input that does not depend on the batch, such as an initial state, once for each row along
  /// `to.axis`, whose exported size is `axis_size`. If the operator `broadcasts`, the input is cut to one row
  /// instead.
  void spread(int input, const BatchPlace& to, const Dim& axis_size, bool broadcasts) const;
  /// Adds nodes that give `list` with its entry at `axis` replaced by the batch size, and names their result.
  static std::string with_rows(Draft& draft, const Node& node, const Integers& list, std::int64_t axis,
                               const std::string& rows);
  /// Whether an input is known to repeat the same elements all along an axis.
  [[nodiscard]] bool has_equal_rows(int input, std::int64_t axis) const;
  /// Gives where the batch is in the result of broadcasting the first `count` inputs.
  [[nodiscard]] BatchPlace broadcast_place(size_t count) const;
  /// Repeats an input that lacks the batch, unless it broadcasts along the batch's axis of the result `to`.
  void broadcast_beside(int input, const BatchPlace& in_result, const Dims& to) const;

  // The rules of the operators that compute, in batch_layers.cpp.

  void broadcast(size_t count) const;
  /// For a node that mixes elements along its last `count` axes, which must not hold the batch.
  void apart_from_last(const BatchPlace& at, std::int64_t count) const;
  void per_sample() const;
  void matmul() const;
  void gemm() const;
  void recurrent() const;
  void reduce() const;
  /// For operators such as Softmax and Pad, which keep the rank and must not work along the batch's axis.
  void along_other_axes() const;

  // The rules of the operators that move elements or measure a tensor, in batch_moves.cpp.

  /// For Concat and GatherElements, whose inputs must all have the batch, and not on the node's `axis`.
  void joining() const;
  void gather() const;
  /// Lists where the batch may be after a reshape between two shapes, the likeliest first.
  [[nodiscard]] std::vector<BatchPlace> reshaped_places(const Dims& from, const Dims& to) const;
  /// Whether a Flatten, a Squeeze or an Unsqueeze puts a batch of any size on this axis, with no edit.
  [[nodiscard]] bool already_gives(std::int64_t to) const;
  /// Makes the batch's entry of a Reshape's target dynamic, where 0 and -1 cannot express the whole target.
  void scale_target(std::int64_t axis) const;
  void reshape() const;
  /// Has a Shape go on giving the batch size of the export. The nodes that use its result are edited as if
  /// that were a constant.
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
