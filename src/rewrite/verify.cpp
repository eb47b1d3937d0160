// Runs a rewritten model beside its original.

#include "onnx_lsp/rewrite/verify.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/runtime/observing.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// An output that is outside the tolerance of a comparison still passes, if its relative error is below this.
constexpr double float_error = 1e-4;
constexpr double half_error = 2e-2;
/// The second run has this batch, and other sizes near this one, so that no two sizes are likely to be equal.
constexpr std::int64_t other_batch = 3;
constexpr std::int64_t other_size = 17;

void require_run(const Snapshot& result, const RunResults& results) {
  if (!results.failure) return;
  const std::string reason = "the rewrite could not be verified: " + results.failure.message;
  throw results.failure.node != no_id ? Refusal(result.index().nodes()[results.failure.node], reason)
                                      : Refusal(reason);
}

double largest_difference(const Snapshot& result, const RunResults& results, double allowed) {
  require_run(result, results);
  double largest = 0;
  for (const Value* output : result.index().main().outputs) {
    const Gap& gap = results.gaps[output->id];
    const bool is_half = bit_width(results.values[output->id].dtype) < bit_width(onnx::TensorProto::FLOAT) &&
                         is_float(results.values[output->id].dtype);
    largest = std::max(largest, gap.largest);
    if (!gap.differs || gap.relative_error() <= (is_half ? half_error : allowed)) continue;
    const std::string reason =
        fmt::format("the output {} would differ, {}", quote(output->name),
                    gap.mismatch.empty() ? "with a relative error of " + brief_number(gap.relative_error())
                                         : "since " + gap.mismatch);
    const Finding& first = results.first_non_finite && std::isinf(gap.largest) ? results.first_non_finite
                                                                               : results.first_difference;
    throw first.node != no_id ? Refusal(result.index().nodes()[first.node], reason + "; " + first.message)
                              : Refusal(reason);
  }
  return largest;
}

}  // namespace

double verify(const Snapshot& result, const Model& original, const RewriteRequest& request,
              const Resizing& resizing, const RunModel& run, Notes& notes) {
  const bool has_samples = !request.run.inputs.empty() || !request.run.inputs_path.empty();
  std::vector<RunRequest> trials(1, request.run);
  if (!has_samples && !result.inference().symbols.empty())
    trials.emplace_back(request.run).dims = result.valid_sizes().choose(other_batch, other_size);
  if (!has_samples && !resizing.freed.empty()) require_run(result, run(result, trials.back(), nullptr));
  double largest = 0;
  for (RunRequest& trial : trials) {
    for (const auto& [symbol, size] : resizing.freed) trial.dims[symbol] = size;
    const RunResults results = run(result, trial, &original);
    largest =
        std::max(largest, largest_difference(result, results, request.to_float16 ? half_error : float_error));
    if (&trial == trials.data()) notes.insert(notes.end(), results.notes.begin(), results.notes.end());
  }
  return largest;
}

}  // namespace onnx_lsp
