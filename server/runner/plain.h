#pragma once

// Makes plain runs in a runner: those of a model's file as its users load it, without probes.

#include "json.h"
#include "onnx_lsp/runtime/plain_run.h"
#include "runner/process.h"

namespace onnx_lsp {

/// Makes each session in `runner`, which must outlive the function, with the library, the providers and the
/// limit on time that `settings` has. The function throws `Cancelled` when `should_stop` says to.
RunPlain plain_runner(RunnerProcess& runner, RunRequest settings, ShouldStop should_stop);

/// Runs a model with probes. If the request names samples, they are all run first, and the probes see the
/// worst. A quantised model that differs from its original is searched for the cause. If the request names a
/// level of the optimiser, that is tried too.
RunResults run_as_asked(const Snapshot& snapshot, RunRequest request, const Progress& progress);

/// Does the runner's part of one session, and sends a message after the loading and after each run.
void serve_plain_run(const Json& message, const std::function<void(const Json&)>& send);

}  // namespace onnx_lsp
