#pragma once

// A browser's runner is a worker that has only onnxruntime-web. The rest of a run is done in the server's
// worker, whose files the two share. editors/shared/worker/runtime.ts describes the requests.

#include "runner/process.h"

namespace onnx_lsp {

/// The exception that ends a run early, and its runtime's worker with it.
struct RunInterrupted : std::runtime_error {
  explicit RunInterrupted(const std::string& cause, bool has_timed_out = false)
      : std::runtime_error(cause), has_timed_out(has_timed_out) {}
  bool has_timed_out;
};

/// Asks the runtime of the run that is going on, and waits for its answer. Throws `RunInterrupted` or
/// `Cancelled`, or `Error` if the runtime cannot be loaded.
Json ask_runtime(const Json& request);

}  // namespace onnx_lsp
