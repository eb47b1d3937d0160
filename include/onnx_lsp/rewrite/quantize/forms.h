#pragma once

// Writes the layers of a model in their quantised forms, with standard operators alone.

#include "onnx_lsp/rewrite/quantize/weights.h"

namespace onnx_lsp {

/// The layers of a model, and what is known of them.
struct QuantizedLayers {
  std::span<const WeightedLayer> layers;
  const Calibration& calibration;
  RoundedWeights& weights;
  /// A flag for each node id, which is set for the nodes that the user keeps in float.
  const std::vector<bool>& is_pinned;
};

/// Gives each layer its entry of `forms`, and commits that. The draft is of a copy of the layers' model.
void write_forms(Draft& draft, const QuantizedLayers& known, std::span<const LayerForm> forms);

}  // namespace onnx_lsp
