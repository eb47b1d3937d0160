#pragma once

// Prepares a model for a run. A probe is a node that passes a value through, and lets the runner look at it.

#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

constexpr const char* probe_domain = "onnx-lsp";
constexpr const char* probe_operator = "Probe";
/// This attribute of a probe holds the id of its value.
constexpr const char* probe_attribute = "value";
/// A probe has this attribute if its value is known to be a scalar.
constexpr const char* scalar_attribute = "scalar";
/// A probe has this attribute if it need not pass on a shape in which a size has neither a number nor a name.
constexpr const char* whole_shapes_attribute = "whole_shapes";

/// A model as the runtime is given it.
struct Runnable {
  /// The binary, with the weights that were inside the model. It is empty if `file` holds it.
  std::string bytes;
  /// The folder of the model's external data. It is empty if there is none.
  fs::path data_folder;
  fs::path file;
  /// The number of nodes in the main graph.
  int node_count = 0;
};

/// Makes the binary to run, in which each node is named after its id. A binary that has large weights and no
/// external data is written into the folder `scratch`, if that is given, so that only the runtime holds the
/// weights in memory. Throws `Error` if a weight cannot be read.
Runnable make_runnable(const Snapshot& snapshot, bool with_probes, const fs::path& scratch = {});

/// Lists the results of the main graph's first nodes that would get a probe, in the order of those nodes.
std::vector<const Value*> watchable_results(const Snapshot& snapshot, int node_count);
/// Makes the binary for a runtime that takes no custom operator. It has only the main graph's first nodes,
/// and `values` for its outputs. Otherwise it is as that of `make_runnable`.
Runnable make_exposing(const Snapshot& snapshot, int node_count, std::span<const Value* const> values,
                       const fs::path& scratch);

/// Gives the name that a node has in a run.
std::string name_in_run(const Node& node);
/// Finds the last node that a message or a name of the runtime's mentions, or null if it mentions none.
const Node* node_named_in(const Index& index, std::string_view text);
/// Rewords a message of the runtime's in the model's own names, without the places in the runtime's source.
std::string reworded(const Index& index, std::string_view message);

}  // namespace onnx_lsp
