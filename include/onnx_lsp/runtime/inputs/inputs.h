#pragma once

// Finds the inputs of a run: those that the user gives, and made-up ones for the rest.

#include "onnx_lsp/runtime/inputs/arrays.h"
#include "onnx_lsp/runtime/run.h"
#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// The tensor of each input that is fed to a run, in the order of the graph's inputs.
using Feeds = std::vector<std::pair<const Value*, TensorProto>>;

/// Reads, checks and makes up the inputs of a model, and notes in `results` the sizes and each input's
/// source. Throws `Error`, saying what was expected, if a name, a dtype or a shape is wrong.
Feeds find_feeds(const Snapshot& snapshot, const RunRequest& request, RunResults& results);
/// Reads and checks the inputs as `find_feeds` does, but leaves those that are made up without elements.
Feeds outline_feeds(const Snapshot& snapshot, const RunRequest& request, RunResults& results);
/// Gives another model the same inputs, by name or else by position, in its own dtypes.
Feeds feeds_for(const Snapshot& other, const Feeds& feeds);
/// Lists the inputs that a run must be fed: those of the main graph that have no initializer.
std::vector<const Value*> required_inputs(const Index& index);

/// Fills a tensor that has its dtype and shape with elements that fit the input's use, and says what they
/// are.
std::string make_up(const Snapshot& snapshot, const Value& input, const Bindings& sizes,
                    const RunRequest& request, TensorProto& tensor);
/// Gives a size as a number, if all of its symbols have sizes.
std::optional<std::int64_t> size_at(const Dim& dim, const Bindings& sizes);

}  // namespace onnx_lsp
