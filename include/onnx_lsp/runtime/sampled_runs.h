#pragma once

// Runs a model on each of the user's samples, perhaps beside another, without looking inside either.

#include "onnx_lsp/runtime/output_gaps.h"

namespace onnx_lsp {

/// A model, and the file that is run for it.
struct SampledModel {
  const Snapshot& snapshot;
  const StagedModel& staged;
};

/// Stops at the first sample that makes a model fail. `other` may be null. Throws `Error` for a sample that
/// cannot be read.
SampledRuns run_samples(const SampledModel& own, const SampledModel* other, const RunRequest& request,
                        const RunPlain& run_plain, const Progress& progress);

}  // namespace onnx_lsp
