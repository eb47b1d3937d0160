#pragma once

// Finds out whether the runtime's own optimiser breaks a model, and which of its passes does.

#include "onnx_lsp/runtime/plain_run.h"

namespace onnx_lsp {

/// Loads a model in a default session, which folds constants only to confirm a refusal, and gives the
/// runtime's reason if only the optimiser makes it refuse. Most of a large model's weights are not read, and
/// a very large graph is not tried.
std::optional<std::string> optimizer_refusal(const Snapshot& snapshot, const RunPlain& run_plain,
                                             const ShouldStop& should_stop);

/// Runs a model without the optimiser and at the request's level, and compares the outputs. Only with
/// `finds_passes` is a fault traced to its passes, which takes many more runs.
OptimizedRun compare_optimized(const Snapshot& snapshot, const RunRequest& request, const RunPlain& run_plain,
                               const ShouldStop& should_stop, bool finds_passes = true);

}  // namespace onnx_lsp
