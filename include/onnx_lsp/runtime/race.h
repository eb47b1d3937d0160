#pragma once

// Times two models in turns, as they would be deployed.

#include "onnx_lsp/runtime/plain_run.h"

namespace onnx_lsp {

/// Loads each model in a default session, several times over, so that a busy moment slows both alike. The
/// result is empty if either does not run so, or the host does not time its runs.
Race race(const Snapshot& own, const Snapshot& other, const RunRequest& request, const RunPlain& run_plain,
          const ShouldStop& should_stop);

}  // namespace onnx_lsp
