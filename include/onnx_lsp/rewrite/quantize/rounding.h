#pragma once

// Rounds a layer's weight to 8 or 4 bits.

#include "onnx_lsp/rewrite/quantize/calibration.h"

namespace onnx_lsp {

/// A weight in int8, with one scale for each channel of the result, and no zero point.
struct ByteWeight {
  /// A product's has the channels of its input first, whichever way it was stored.
  TensorProto integers;
  std::vector<float> scales;
  /// What rounding has added to each channel of the result, on average over the samples, if there are any.
  std::vector<float> drift;
};

struct ByteRounding {
  /// What is known of the layer's input, or null.
  const ValueStatistics* input = nullptr;
  /// What each channel of the input will be divided by, or empty.
  std::span<const float> divisors;
  /// Whether an integer kernel will multiply by the weight, so that its sums must not saturate.
  bool is_for_kernel = false;
  /// The least that each scale may be, or empty.
  std::vector<float> least_scales;
};

/// Gives nothing if the weight has an element that is not finite.
std::optional<ByteWeight> round_to_bytes(const Model& model, const WeightedLayer& layer,
                                         const ByteRounding& how);

/// This many elements along the axis that a product sums over share a scale, as do those in an embedding's
/// row.
constexpr std::int64_t block_size = 32;

/// A weight in 4 bits, with a scale and a zero point for each block. A product's is a matrix of UINT4 with
/// the channels of its input first. Gather takes no UINT4, so an embedding has each row as bytes, with the
/// row's first half in their low bits and its second half in their high bits, and its zero points are bytes.
struct NibbleWeight {
  TensorProto integers;
  TensorProto scales;
  TensorProto zero_points;
};

/// Reads the weight a few rows at a time. With `input`, an element counts for as much as the channel that it
/// multiplies. Gives nothing if the weight has an element that is not finite.
std::optional<NibbleWeight> round_to_nibbles(const Model& model, const WeightedLayer& layer,
                                             const ValueStatistics* input, const ShouldStop& should_stop);

/// Rounds a number of under 2^22 to the nearest integer, in a way that compilers can vectorise.
inline float nearest_integer(float number) {
  constexpr float without_fractions = 0x1.8p23F;
  return (number + without_fractions) - without_fractions;
}

}  // namespace onnx_lsp
