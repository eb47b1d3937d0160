#pragma once

// Chooses the sets of inputs on which a rewrite is verified, and keeps them in files.

#include "onnx_lsp/rewrite/passes.h"

namespace onnx_lsp {

/// One set of inputs.
struct Trial {
  /// The request that makes these inputs again.
  RunRequest request;
  /// The file of their tensors.
  std::string file;
  /// The name of the user's sample that this is, or empty.
  std::string name;
  /// Whether the set only judges a result, and neither calibration nor a search may see it.
  bool is_held_out = false;
  /// The size of each symbol, as in `batch=1, seq=32`. It is empty for a model of fixed sizes.
  std::string sizes;
  /// Whether the user gave any of the inputs, and whether any was made up.
  bool has_given = false;
  bool has_made_up = false;
  /// Whether a size that was freed is not what it was, so that the original does not take these inputs.
  bool has_new_size = false;

  /// Names the inputs for a message, as in `on made-up inputs that are large, at batch=1`.
  [[nodiscard]] std::string text() const;
};
using TrialList = std::vector<Trial>;

enum class HeldOut : std::uint8_t { Included, Skipped };

/// Makes sets of inputs for a model, each in a file of a folder. A method throws `Error` if it cannot.
class TrialMaker {
 public:
  /// `freed` has the size that each symbol had in the original, if it was a number there.
  TrialMaker(const Snapshot& model, RunRequest settings, Bindings freed, fs::path folder);

  /// Gives the user's samples, or their inputs as one set, or nothing if there are none.
  TrialList given();
  /// Gives up to `most` of the user's samples, from all over their list, and fewer if they are large. Every
  /// fourth is held out.
  TrialList samples(size_t most, HeldOut held_out);
  /// Makes up sets of a usual spread alone, on which errors can be averaged. Every fourth is held out.
  TrialList usual();
  /// Makes up sets of several spreads and sizes, all of which the original takes. With `large_scales`, there
  /// is a large set for each of those, whose floats have that deviation and no outlier.
  TrialList made_up(std::span<const double> large_scales);
  /// Makes one set whose elements are some numbers in turn. Two inputs are equal in every other element.
  TrialList filled_with(std::span<const double> numbers);
  /// Makes up sets at which the freed sizes are not what they were.
  TrialList at_new_sizes();
  /// Copies a set, with tame elements in each input that does not hold floats.
  Trial with_tame_integers(const Trial& trial);
  /// Copies a set, with each float moved up or down by this share of itself.
  Trial nudged(const Trial& trial, double share);

 private:
  Tensors tensors_of(Trial& trial) const;
  [[nodiscard]] std::uint64_t bytes_of_run(const RunRequest& request) const;
  Trial stored(Trial trial, const Tensors& tensors);
  [[nodiscard]] Trial blank(Spread spread, Bindings sizes) const;

  const Snapshot& model_;
  const RunRequest settings_;
  const Bindings freed_;
  const fs::path folder_;
  int files_ = 0;
};

}  // namespace onnx_lsp
