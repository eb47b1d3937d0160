#pragma once

// Evens out the channels of a layer's input, which all share one scale, at the cost of its weight. Each
// channel is divided by a number, and the weights that read it are multiplied by the same.

#include "onnx_lsp/rewrite/quantize/calibration.h"

namespace onnx_lsp {

/// Some layers that read one value by the same channels.
using Readers = std::vector<const WeightedLayer*>;

/// Chooses the divisors with which rounding the input and the weights is expected to add the least noise.
/// Gives none unless that is `least_gain` times less than without them.
std::vector<float> equalizing_divisors(const Model& model, const Readers& readers,
                                       const ValueStatistics& input, double least_gain);

/// Whether a product's input is worth dividing by the peak of each of its rows, which are a transformer's
/// tokens. `input` is null if there are no samples.
bool gains_from_row_scales(const WeightedLayer& layer, const ValueStatistics* input);

/// Records the edits that equalise a value for free, where the convolution that makes it can do the dividing.
/// Only the weights of `layers` change. Returns whether there are any edits.
bool equalize_across_layers(Draft& draft, const Readers& layers, const Calibration& calibration);

/// Groups layers by the value that they read, for those of whose inputs something is known.
std::map<WatchedValue, Readers> readers_by_input(const Readers& layers, const Calibration& calibration);

}  // namespace onnx_lsp
