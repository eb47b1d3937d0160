#pragma once

// Declares what the quick fixes share, and the fixes that have a file of their own.

#include "onnx_lsp/editing/fixes/fixes.h"

namespace onnx_lsp {

/// The state of fixing one fault. A fix records `changes` and offers them, once for each way that it has of
/// mending the fault.
struct Fixing {
  const Snapshot& snapshot;
  const Diagnostic& fault;
  Trials& trials;
  /// Where several fixes go into one model, the names that all of them have made. Otherwise null.
  absl::flat_hash_set<std::string>* new_names = nullptr;
  ChangeSet changes;
  std::vector<Fix> offered;

  /// Gives the node that the fault is at. Only a fix for a fault of a node may call this.
  [[nodiscard]] const Node& node() const { return *snapshot.index().node_at(fault.part); }
  /// Makes a name from `stem` that no value of the model has.
  [[nodiscard]] std::string fresh_name(const std::string& stem) const;
  /// Finds out what the changes so far would do. Returns nothing once the limit on work is reached.
  std::optional<Aftermath> try_changes() { return trials.run(fault, changes); }
  /// Offers the changes so far, and starts again with none.
  void offer(std::string title) {
    if (!changes.is_empty()) offered.push_back({std::move(title), std::exchange(changes, {})});
  }
};

/// Adds a required attribute, with a value that fits the node's inputs and what uses its results.
void add_attribute(Fixing& fix);
/// Turns an attribute that has become an input into a Constant of the type that the input has.
void pass_as_input(Fixing& fix);
/// Casts inputs to one type that the operator takes. The cast that loses least comes first.
void insert_casts(Fixing& fix);
/// Casts a node's inputs to a dtype that the target has a kernel for, and its results back.
void cast_around(Fixing& fix);
/// Whether the dtype that `cast_around` would compute in holds every number of the node's own.
bool is_lossless(const Workaround& workaround);

}  // namespace onnx_lsp
