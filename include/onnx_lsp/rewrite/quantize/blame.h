#pragma once

// Finds which nodes of a quantised model it would gain most to restore to float.

#include "onnx_lsp/runtime/plain_run.h"

namespace onnx_lsp {

/// Measures the error that each quantised node brings when it alone is put into the float original, for about
/// as long as the request's limit on time. It adds that to the `results` of their comparison, if only the
/// first model is quantised.
void find_blame(const Snapshot& quantized, const Snapshot& original, const RunRequest& request,
                const RunPlain& run_plain, const ShouldStop& should_stop, RunResults& results);

}  // namespace onnx_lsp
