#pragma once

// What a `Verifier` gathers from the runs of a result, which its sources share.

#include <set>

#include "onnx_lsp/rewrite/verify.h"
#include "onnx_lsp/runtime/agreement.h"
#include "onnx_lsp/runtime/probes.h"

namespace onnx_lsp {

/// How the outputs that were compared agree over some sets of inputs.
struct Verifier::Pooled {
  std::vector<OutputAgreement> all;
  std::vector<OutputAgreement> held_out;
  double largest_difference = 0;
  size_t worst_trial = 0;

  [[nodiscard]] double error() const { return std::max(worst_error(all), worst_error(held_out)); }
};

/// What the check of one result has found so far.
struct Verifier::Tally {
  const Snapshot& result;
  /// The relative error that floats may have, and the share of integers that may differ.
  double allowed_error = 0;
  double allowed_share = 0;
  Check check;
  std::string obstacle;
  std::set<Mode> modes;
  /// What the rounded run does, and an operator of the result that the runtime has no bfloat16 kernel for.
  std::string_view rounding;
  std::string missing_kernel;
  std::set<std::string> compared;
  std::set<size_t> compared_trials;
  /// The outputs that were not compared on some inputs, since rounding alone moves the original's too far.
  std::set<std::string> unsteady;
  /// The sizes at which the result ran, and which the original does not take.
  std::string new_sizes;
  bool has_optimizer_fault = false;
  double unequal_share = 0;
  /// The largest error on the sets that were held out, if errors are pooled.
  double held_out_error = 0;

  [[nodiscard]] bool allows(const OutputGap& gap) const {
    return gap.mismatch.empty() && gap.relative_error <= allowed_error && gap.unequal_share <= allowed_share;
  }

  void refuse(Mode mode, const std::string& what, const std::string& failure = "") {
    const std::string reason =
        fmt::format("{}, {}{}{}",
                    mode == Mode::Default   ? "in a default session"
                    : mode == Mode::Rounded ? rounding
                                            : "with the optimiser off",
                    what, failure.empty() ? "" : ": ", reworded(result.index(), failure));
    const Node* node = node_blamed_by(result.index(), failure);
    check.fault = node != nullptr ? Refusal(*node, reason) : Refusal(reason);
  }
};

}  // namespace onnx_lsp
