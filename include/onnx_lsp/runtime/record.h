#pragma once

// Ties the results of a run to a later version of its model.

#include <atomic>

#include "onnx_lsp/runtime/run.h"
#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// The results of a run, with the version of the model that was run.
struct RunRecord {
  std::shared_ptr<const Snapshot> snapshot;
  RunRequest request;
  RunResults results;
  /// The files that the run read beside the model itself: external data, inputs, and what it was compared
  /// with.
  FileStamps files;
  /// This is set once one of `files` is found to have changed.
  mutable std::atomic<bool> has_changed_files = false;
};

/// Calls `run`, and keeps its results with all that they depend on.
std::shared_ptr<const RunRecord> record_run(std::shared_ptr<const Snapshot> snapshot,
                                            const RunRequest& request,
                                            const std::function<RunResults()>& run);

/// A run as one version of its model sees it. Values and nodes of the two versions are matched by name.
class LastRun {
 public:
  LastRun(const RunRecord& record, const Snapshot& now);

  /// Whether the model, or a file that the run read, has changed since.
  [[nodiscard]] bool is_stale() const { return is_edited_ || has_changed_files_; }
  /// Says what has changed since a stale run, as in `the model has changed since`.
  [[nodiscard]] std::string_view staleness() const;
  [[nodiscard]] const RunRecord& record() const { return record_; }
  [[nodiscard]] const RunResults& results() const { return record_.results; }
  /// Gives what was seen of a value of the present version, or null if nothing was.
  [[nodiscard]] const Observed* observed(const Value& value) const;
  /// Gives the gap of a value of the present version, or null if it was not compared.
  [[nodiscard]] const Gap* gap(const Value& value) const;
  /// Gives the id that a node of the present version had in the run, if it was there.
  [[nodiscard]] std::optional<size_t> id_in_run(const Node& node) const;
  /// Gives the node of the present version that has an id in the run, or null.
  [[nodiscard]] const Node* node_now(int id) const;

 private:
  [[nodiscard]] const Value* counterpart(const Value& value, const Snapshot& in) const;
  [[nodiscard]] const Node* counterpart(const Node& node, const Snapshot& in) const;

  const RunRecord& record_;
  const Snapshot& now_;
  const bool is_edited_;
  const bool has_changed_files_;
};

}  // namespace onnx_lsp
