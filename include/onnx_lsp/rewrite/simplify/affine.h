#pragma once

// Folds the steps that multiply by a constant or add one into the weights of the layer beside them.

#include "onnx_lsp/editing/nodes.h"

namespace onnx_lsp {

/// The function `x * scale + shift`. Each list has one number, or one for each entry of an axis.
struct Affine {
  std::vector<double> scale{1};
  std::vector<double> shift{0};
  /// The axis that the lists run along, counted from the end. It is 0 if they have one number each.
  std::int64_t axis = 0;

  [[nodiscard]] double scale_at(std::int64_t entry) const { return scale[entry % std::ssize(scale)]; }
  [[nodiscard]] double shift_at(std::int64_t entry) const { return shift[entry % std::ssize(shift)]; }
  [[nodiscard]] bool scales() const { return std::ranges::count(scale, 1.0) != std::ssize(scale); }
  [[nodiscard]] bool shifts() const { return std::ranges::count(shift, 0.0) != std::ssize(shift); }
};

/// A Conv, a ConvTranspose, a Gemm or a MatMul whose weight and bias are constants.
class LinearLayer {
 public:
  /// Gives nothing for any other node. Nor does it for a large weight that other nodes use too, unless the
  /// caller `may_copy` that. No weight is read yet.
  static std::optional<LinearLayer> of(const Draft& draft, const Node* node, bool may_copy = false);

  /// Whether a function of the layer's input, or of its result, runs along its channels.
  [[nodiscard]] bool fits(const Affine& step, bool is_before) const;
  /// Whether the layer has a bias to take a shift of its input. It cannot where it pads that with zeros.
  [[nodiscard]] bool takes_shift_before() const;
  [[nodiscard]] bool has_room_for_bias() const { return !is_op(node_, "MatMul"); }

  /// Gives the layer's node with new weights, so that it does `before` to its input and `after` to its
  /// result. A MatMul has no bias, and leaves in `after` what must still be added. Gives nothing if a weight
  /// would overflow, or the bias would be huge.
  std::optional<NodeProto> folded(Draft& draft, const Affine& before, Affine& after) const;

 private:
  /// The channels of the input and of the result that an element of the weight joins.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> channels_at(std::int64_t element) const;

  const Node* node_ = nullptr;
  Integers sizes_;
  std::int64_t groups_ = 1;
  /// How many elements of the weight, one after another, join the same two channels.
  std::int64_t window_ = 1;
  /// Whether the weight's first axis is that of the input's channels.
  bool is_by_input_ = false;
  std::int64_t inputs_ = 0;
  std::int64_t outputs_ = 0;
};

/// Makes a tensor of floats, which has `more_axes` axes of size 1 after its list. One number is a scalar if
/// `more_axes` is negative.
TensorProto tensor_of_list(std::span<const double> list, int dtype, std::int64_t more_axes = 0);

/// Records the edits that merge chains of such steps, and fold them into layers.
void fold_affine_steps(Draft& draft);

}  // namespace onnx_lsp
