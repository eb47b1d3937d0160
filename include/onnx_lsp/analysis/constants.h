#pragma once

// Reads what a value always is, from the model's weights and from what is inferred.

#include "onnx_lsp/shapes/inference.h"

namespace onnx_lsp {

/// The facts and the constants of a model. A value may be null, and then nothing is known of it. A method
/// that reads a weight throws `Error` if it cannot.
class Constants {
 public:
  /// A weight is read to see whether its elements are all alike only if it has no more bytes than this.
  static constexpr std::uint64_t largest_compared = UINT64_C(64) << 10;

  Constants(const Index& index, const Inference& inference) : index_(index), inference_(inference) {}

  [[nodiscard]] const Index& index() const { return index_; }
  [[nodiscard]] const Facts& facts(const Value* value) const;
  /// Gives the tensor that is stored for a value, or null if there is none or a caller may give another.
  [[nodiscard]] const TensorProto* stored(const Value* value) const;
  /// Reads the tensor of numbers that a value always is, if it has no more than `most_bytes`.
  [[nodiscard]] std::optional<TensorProto> read(const Value* value, std::uint64_t most_bytes) const;
  /// Gives the number that each element of a value is, if there is one.
  [[nodiscard]] std::optional<double> uniform(const Value* value) const;
  /// Whether the facts in a scope are true of each call of its function, if it is in one. They are those of
  /// one call, so that is so if all calls have the same types, shapes and contents, and no attributes.
  [[nodiscard]] bool holds_at_each_call(const Scope& scope) const;
  /// Whether the second half of a value's last axis is known to repeat the first.
  [[nodiscard]] bool has_equal_halves(const Value& value) const;

 private:
  const Index& index_;
  const Inference& inference_;
};

/// Whether a value is an input whose initializer is only its default, so that a caller may give another.
bool is_overridable(const Model& model, const Value& value);

}  // namespace onnx_lsp
