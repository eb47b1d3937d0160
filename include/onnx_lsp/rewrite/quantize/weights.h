#pragma once

// Keeps the rounded weights of a model, so that a search rounds each only once.

#include "onnx_lsp/rewrite/quantize/equalizing.h"
#include "onnx_lsp/rewrite/quantize/rounding.h"

namespace onnx_lsp {

/// How a layer is written.
enum class LayerForm : std::uint8_t {
  /// It is left as it is.
  Float,
  /// Its weight is stored as int8, and it computes in float.
  Stored,
  /// It multiplies integers, and its input is rounded to a range that was calibrated.
  Static,
  /// It multiplies integers, and its input is rounded to the range that it has in each run.
  Dynamic,
  /// Its weight is stored in blocks of 4 bits.
  Packed,
};

class RoundedWeights {
 public:
  /// The large weights go to the scratch file of `model`, which is the one that `layers` were found in, or a
  /// copy. The inputs of the `integer` layers are equalised where that is worth a Mul.
  RoundedWeights(Model& model, const Readers& integer, const Calibration& calibration,
                 ShouldStop should_stop);

  /// Gives what each channel of a layer's input is best divided by, or nothing if that is not worth a Mul.
  [[nodiscard]] std::span<const float> divisors(const WeightedLayer& layer) const;

  // These give null for a weight that is not finite. Layers that share a weight get one object, if it is
  // rounded alike for them.
  const ByteWeight* bytes(const WeightedLayer& layer, LayerForm form, bool is_equalized);
  const NibbleWeight* nibbles(const WeightedLayer& layer);

 private:
  /// A weight, how it is laid out, whether it is for an integer kernel, and the node that it is fitted to.
  using Key = std::tuple<const Value*, LayerKind, bool, bool, bool, const Node*>;

  [[nodiscard]] std::vector<float> least_scales(const WeightedLayer& layer,
                                                std::span<const float> divisors) const;

  Model& model_;
  const Calibration& calibration_;
  const ShouldStop should_stop_;
  absl::flat_hash_map<const WeightedLayer*, std::vector<float>> divisors_;
  std::map<Key, std::optional<ByteWeight>> bytes_;
  std::map<Key, std::optional<NibbleWeight>> nibbles_;
};

/// Reads the bias of a Conv or a Gemm, with an element for each channel, which is 0 if it has none. Gives
/// nothing if it is no such constant.
std::optional<std::vector<float>> bias_of(const Model& model, const WeightedLayer& layer);

}  // namespace onnx_lsp
