// Puts together the runs that one request of a user's takes.

#include "onnx_lsp/rewrite/precision/rounding.h"
#include "onnx_lsp/rewrite/quantize/blame.h"
#include "onnx_lsp/runtime/optimizer.h"
#include "onnx_lsp/runtime/race.h"
#include "onnx_lsp/runtime/sampled_runs.h"
#include "onnx_lsp/support/spelling.h"
#include "runner/plain.h"
#include "runner/runner.h"

namespace onnx_lsp {
namespace {

/// Gives the model that a request compares with, or null if it names none.
std::unique_ptr<const Snapshot> other_model(const RunRequest& request) {
  if (request.against.empty()) return nullptr;
  try {
    if (holds_arrays(request.against)) {
      if (!request.samples_path.empty())
        throw Error("samples are compared with a model, and not with expected values");
      return nullptr;
    }
    Source source = read_source(request.against);
    require_syntax(source);
    return std::make_unique<const Snapshot>(std::move(source));
  } catch (const Error& error) {
    throw Error("cannot compare with {}: {}", quote(request.against), error.what());
  }
}

/// Stages a model so that it rounds float16 as a run with probes does.
std::unique_ptr<StagedModel> staged_rounding(const Snapshot& model, const ShouldStop& should_stop) {
  const auto rounding = with_forced_rounding(model, nullptr);
  return std::make_unique<StagedModel>(rounding ? *rounding : model.model(), Placing::AsTheyAre, should_stop);
}

SampledRuns run_all_samples(const Snapshot& snapshot, const Snapshot* other, const RunRequest& request,
                            const RunPlain& run_plain, const Progress& progress) {
  const auto own_file = staged_rounding(snapshot, progress.should_stop);
  if (other == nullptr) return run_samples({snapshot, *own_file}, nullptr, request, run_plain, progress);
  const auto other_file = staged_rounding(*other, progress.should_stop);
  const SampledModel theirs{*other, *other_file};
  return run_samples({snapshot, *own_file}, &theirs, request, run_plain, progress);
}

}  // namespace

RunResults run_as_asked(const Snapshot& snapshot, RunRequest request, const Progress& progress) {
  require_syntax(snapshot.source());
  RunnerProcess runner;
  const RunPlain run_plain = plain_runner(runner, request, progress.should_stop);
  const auto other = other_model(request);
  SampledRuns samples;
  if (!request.samples_path.empty())
    samples = run_all_samples(snapshot, other.get(), request, run_plain, progress);
  request.sample = samples.shown;
  RunResults results =
      run_model(runner, snapshot, request, samples.count > 0 ? Progress{progress.should_stop} : progress,
                other ? &other->model() : nullptr);
  results.outputs_differ |= samples.differing > 0;
  results.samples = std::move(samples);
  if (other && results.outputs_differ && !results.failure)
    find_blame(snapshot, *other, request, run_plain, progress.should_stop, results);
  if (other && request.profiles && !results.failure)
    results.race = race(snapshot, *other, request, run_plain, progress.should_stop);
  if (request.optimization != Optimization::None)
    results.optimized = compare_optimized(snapshot, request, run_plain, progress.should_stop);
  return results;
}

}  // namespace onnx_lsp
