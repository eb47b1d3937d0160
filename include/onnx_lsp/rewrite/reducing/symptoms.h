#pragma once

// Finds the faults that a run shows.

#include "onnx_lsp/rewrite/reducing/reduce.h"

namespace onnx_lsp {

/// Finds a failure, or a node that makes a NaN or an infinity.
std::optional<Symptom> symptom_of_run(const Snapshot& model, const RunRequest& request,
                                      const RewriteHost& host);
/// Finds that the runtime's optimiser makes the model fail, or changes its outputs.
std::optional<Symptom> symptom_of_optimizer(const Snapshot& model, RunRequest request,
                                            const RewriteHost& host);

}  // namespace onnx_lsp
