#pragma once

// Runs a model in a process of its own, so that a crash, an endless Loop or a lack of memory harms nothing
// else.

#include <atomic>

#include "json.h"
#include "onnx_lsp/runtime/run.h"
#include "onnx_lsp/snapshot/snapshot.h"
#include "onnx_lsp/storage/save.h"
#include "runner/process.h"

namespace onnx_lsp {

/// Runs a model with probes. A runner that crashes or passes the limit on time is a failure in the results.
/// Throws `Error` if the run cannot start, and `Cancelled` when `progress` says to stop. `other` is a model
/// to compare with. Without one, a file that the request names has the expected values.
RunResults run_model(RunnerProcess& runner, const Snapshot& snapshot, const RunRequest& request,
                     const Progress& progress = {}, const Model* other = nullptr);

/// Does the runner's work: serves the requests on standard input, and ends the process when that closes.
int serve_runs();

/// How far a run with probes has come. Another thread may read it.
struct RunPlace {
  std::atomic<double> share = 0;
  /// The last node that has given its results.
  std::atomic<int> last_node = no_id;
};

/// Does the runner's part of a run with probes, and sends the results.
void serve_probed_run(Json message, const RunnerProcess::Take& send, RunPlace& place);

Json agreement_json(const std::vector<OutputAgreement>& outputs);
/// Spells results as `run --json` and the command `onnx.run` give them.
Json run_json(const Snapshot& snapshot, const RunRequest& request, const RunResults& results);

}  // namespace onnx_lsp
