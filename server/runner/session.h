#pragma once

// Drives ONNX Runtime, which each host does in its own way. The runtime is never in the server's process,
// since a model may crash it or never end.

#include "onnx_lsp/runtime/inputs/inputs.h"
#include "onnx_lsp/runtime/probes.h"

namespace onnx_lsp {

/// The exception for a model that the runtime refuses, or fails in. Its message is the runtime's own.
struct RuntimeFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The failure of a model that the runtime does not even load.
struct RuntimeRefusal : RuntimeFailure {
  using RuntimeFailure::RuntimeFailure;
};

/// Loads the library that a request names, once, and gives its version. Throws `Error` if it cannot, or if
/// the library lacks one of the request's providers.
std::string load_runtime(const RunRequest& request);

/// A function that each probe calls with the id of its value, and the tensor that passes.
using Watch = std::function<void(size_t id, const TensorView& tensor)>;

/// Whether the runtime's inference of shapes sees through the probes.
enum class ProbedShapes : std::uint8_t { Passed, Hidden };

/// Whether a run can show the values in subgraphs and functions.
bool probes_see_inside();

/// One model to run.
struct RunJob {
  const Snapshot& snapshot;
  const Feeds& feeds;
  const RunRequest& request;
  /// The sizes that the inputs give to the model's symbols.
  const Bindings& sizes;
  /// A scratch folder.
  const fs::path& folder;
};

/// Runs a model once and without optimising it, and shows its values to `watch`. Throws `RuntimeFailure`, or
/// what `watch` throws.
void run_with_probes(const RunJob& job, ProbedShapes shapes, const Watch& watch);
/// Runs a model as it is, once and without optimising it, and calls `watch` with the position of each output
/// that is a tensor. Throws `RuntimeFailure`, or what `watch` throws.
void run_for_outputs(const RunJob& job, const Watch& watch);
/// Runs a model as it is a few times, and reads the runtime's profile of that.
Profile run_for_profile(const RunJob& job);

}  // namespace onnx_lsp
