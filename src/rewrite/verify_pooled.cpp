// Judges a result by its errors over all sets of inputs together.

#include <numeric>

#include "onnx_lsp/rewrite/verify_tally.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {

/// `found` has an outcome for each of `trials`, and `expected` a file for each trial that there is.
Verifier::Pooled Verifier::pooled(std::span<const size_t> trials, std::span<const PlainOutcome> found,
                                  std::span<const std::string> expected) const {
  Pooled pool;
  Agreement all(interface_);
  Agreement held_out;
  double worst = 0;
  for (size_t at = 0; at < trials.size(); ++at) {
    const Trial& trial = trials_[trials[at]];
    if (!found[at].failure.empty() || expected[trials[at]].empty()) continue;
    std::vector<OutputGap> gaps = compare_outputs(found[at].outputs, expected[trials[at]], request_.run);
    for (OutputGap& gap : gaps) {
      gap.is_compared = gap.is_compared && !random_outputs_.contains(gap.name);
      if (!gap.is_compared) continue;
      pool.largest_difference = std::max(pool.largest_difference, gap.largest);
      if (gap_error(gap) > worst) pool.worst_trial = trials[at];
      worst = std::max(worst, gap_error(gap));
    }
    all.add(trial.name.empty() ? fmt::format("set {}", trials[at] + 1) : trial.name, gaps);
    if (trial.is_held_out) held_out.add(trial.name, gaps);
  }
  pool.all = all.outputs();
  pool.held_out = held_out.outputs();
  std::erase_if(pool.all, [](const OutputAgreement& each) { return each.samples == 0; });
  return pool;
}

/// Records how the outputs agree over all sets of inputs, and judges that if errors are pooled.
void Verifier::check_pooled(Mode mode, const PlainResults& results, Tally& tally) {
  std::vector<size_t> trials(trials_.size());
  std::iota(trials.begin(), trials.end(), 0);
  Pooled pool = pooled(trials, results.outcomes, expected_);
  if (pools() && mode == Mode::Default && pool.error() > tally.allowed_error) {
    // The optimiser may move the original's outputs as it moves those of the result.
    std::vector<std::string> optimized(trials.size());
    for (size_t at = 0; const PlainOutcome& each : optimized_original().outcomes)
      optimized[at++] = each.outputs;
    const Pooled own = pooled(trials, results.outcomes, optimized);
    if (own.error() <= std::min(tally.allowed_error, pool.error() / 2))
      return void(tally.has_optimizer_fault = true);
  }
  Verification& verdict = tally.check.verdict;
  if (worst_error(pool.all) >= worst_error(verdict.outputs)) verdict.outputs = pool.all;
  if (!pools() || pool.all.empty()) return;
  if (pool.error() > tally.allowed_error) {
    const Trial& worst = trials_[pool.worst_trial];
    tally.check.inputs = worst.request;
    tally.check.error = pool.error();
    const bool is_on_all = worst_error(pool.all) > tally.allowed_error;
    const OutputAgreement output = std::ranges::max(is_on_all ? pool.all : pool.held_out, {}, error_of);
    return tally.refuse(
        mode, output.mismatches > 0
                  ? fmt::format("the output {} {} {}", quote(output.name), output.worst_text, worst.text())
                  : fmt::format("the output {} has a relative error of {:.2g} over {}", quote(output.name),
                                error_of(output),
                                count_of(output.samples, worst.name.empty() ? "run"
                                                         : is_on_all        ? "sample"
                                                                            : "held-out sample")));
  }
  for (const OutputAgreement& each : pool.all) {
    tally.compared.insert(each.name);
    tally.unequal_share = std::max(tally.unequal_share, each.unequal_share.value_or(0));
    verdict.relative_error = std::max(verdict.relative_error.value_or(0), each.relative_error);
  }
  tally.compared_trials.insert(trials.begin(), trials.end());
  tally.held_out_error = std::max(tally.held_out_error, worst_error(pool.held_out));
  verdict.largest_difference = std::max(verdict.largest_difference.value_or(0), pool.largest_difference);
}

}  // namespace onnx_lsp
