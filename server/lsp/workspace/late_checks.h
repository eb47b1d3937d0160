#pragma once

#include "lsp/protocol/protocol.h"
#include "lsp/workspace/documents.h"
#include "onnx_lsp/deploy/target.h"

namespace onnx_lsp {

/// Checks snapshots against the target and the project's rules, and reads the weights of binaries, after
/// their other diagnostics are out. It works on one at a time, beside the edits and the requests. Any thread
/// may use it.
class LateChecks {
 public:
  using Found = std::shared_ptr<const Diagnostics>;

  explicit LateChecks(Workers& workers) : workers_(workers), strand_(workers.make_strand()) {}

  /// Gives what was found in a snapshot, or null if that is not known.
  Found find(const Snapshot& snapshot);
  /// Starts the checks that a snapshot's project and the client ask for. `when_found` is called if they find
  /// a fault.
  void start(const Analysed& analysed, std::shared_ptr<const Client> client,
             std::function<void()> when_found);
  /// Forgets all that was found, when the settings have changed.
  void forget();

 private:
  struct Entry {
    const Snapshot* address;
    std::weak_ptr<const Snapshot> snapshot;
    Found found;
  };

  Diagnostics check_targets(const Analysed& analysed, const Client& client);

  Workers& workers_;
  const Workers::Strand strand_;
  std::mutex mutex_;
  std::vector<Entry> entries_;
  /// The target, and the settings that it was made with. Only the strand uses them.
  std::unique_ptr<Target> target_;
  RunRequest settings_;
};

}  // namespace onnx_lsp
