#pragma once

// Learns the range of some values, channel by channel, by running a model on samples.

#include "onnx_lsp/rewrite/quantize/layers.h"
#include "onnx_lsp/rewrite/rewrite.h"

namespace onnx_lsp {

/// An interval that holds 0.
struct Interval {
  float low = 0;
  float high = 0;
};

/// What the samples have shown of one value. Each list but the last two has an entry for each channel.
struct ValueStatistics {
  std::vector<float> least;
  std::vector<float> greatest;
  std::vector<float> mean;
  std::vector<float> mean_square;
  /// The largest magnitudes that any channel has reached in any sample, above 0 and below it.
  std::vector<float> highest;
  std::vector<float> lowest;
  /// Where the channels are the last axis, these are the mean squares of the largest magnitude in a row of
  /// them, and of that in a whole sample.
  double row_peak_square = 0;
  double peak_square = 0;
  /// The number of elements in all the samples together.
  double elements = 0;
  int samples = 0;

  /// Gives the interval of all elements, after each channel is divided by its entry of `divisors`, if any.
  [[nodiscard]] Interval whole(std::span<const float> divisors = {}) const;
  /// Gives the interval for which rounding to 8 bits and clipping the rest lose least together.
  [[nodiscard]] Interval clipped() const;
};

/// A value of the main graph, by its name, and whether its channels are its last axis and not its second.
using WatchedValue = std::pair<std::string, bool>;
inline WatchedValue input_watched(const WeightedLayer& layer) {
  return {std::string(layer.data().name), layer.kind == LayerKind::Product};
}

/// The statistics of the values that were finite on all samples.
class Calibration {
 public:
  Calibration() = default;
  /// Runs a draft's model on some files of inputs. The runtime reduces each value as it goes, so that only a
  /// few numbers for each channel leave it. Throws `Error` if a run fails, with the sample's name.
  Calibration(const Draft& draft, const std::set<WatchedValue>& values,
              std::span<const std::pair<std::string, std::string>> names_and_files, const RewriteHost& host);

  /// These give null for a value of which nothing is known.
  [[nodiscard]] const ValueStatistics* of_image(const Value& value) const;
  [[nodiscard]] const ValueStatistics* of_input(const WeightedLayer& layer) const;

 private:
  [[nodiscard]] const ValueStatistics* find(const Value& value, const WatchedValue& key) const;

  std::map<WatchedValue, ValueStatistics> statistics_;
};

}  // namespace onnx_lsp
