#pragma once

// Drives ONNX Runtime. Only the runner's process calls this, since a model may crash the runtime or never
// end.

#include "onnx_lsp/runtime/inputs.h"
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

/// Loads a model without running or optimising it, and gives the runtime's reason if it refuses. An
/// initializer without data is filled with zeros. With `off_the_cpu`, a node that only the CPU takes is
/// refused.
std::optional<std::string> refusal_to_load(const std::string& bytes, const RunRequest& request,
                                           bool off_the_cpu);

/// A function that each probe calls with the id of its value, and the tensor that passes.
using Watch = std::function<void(size_t id, const TensorView& tensor)>;

/// Whether the runtime's inference of shapes sees through the probes.
enum class ProbedShapes : std::uint8_t { Passed, Hidden };

/// Runs a model that has probes, once and without optimising it. Throws `RuntimeFailure`, or what `watch`
/// throws.
void run_with_probes(Runnable model, ProbedShapes shapes, const Feeds& feeds, const RunRequest& request,
                     const Watch& watch);
/// Runs a model that has no probes, once and without optimising it, and calls `watch` with the position of
/// each output that is a tensor. Throws `RuntimeFailure`, or what `watch` throws.
void run_for_outputs(Runnable model, const Feeds& feeds, const RunRequest& request, const Watch& watch);
/// Runs a model that has no probes a few times, and reads the runtime's profile of that, which it writes to
/// `folder`.
Profile run_for_profile(Runnable model, const Index& index, const Feeds& feeds, const RunRequest& request,
                        const fs::path& folder);

/// Reads the events that the runtime wrote of some runs. The first run only warms up, and does not count.
Profile read_profile(const fs::path& file, const Index& index);

}  // namespace onnx_lsp
