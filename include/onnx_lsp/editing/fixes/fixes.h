#pragma once

// Mends the faults that diagnostics report. A fix is a set of changes to the model, and knows nothing of
// text.

#include "onnx_lsp/editing/fixes/trials.h"

namespace onnx_lsp {

struct Fixing;

struct Fix {
  std::string title;
  ChangeSet changes;
};

/// Finds the fixes of some faults of one snapshot. One that mends the whole model is found only once.
class FixFinder {
 public:
  explicit FixFinder(const Snapshot& snapshot) : snapshot_(snapshot), trials_(snapshot) {}
  /// Gives each way to mend a fault, the likeliest first.
  std::vector<Fix> fixes_of(const Diagnostic& fault);

 private:
  const Snapshot& snapshot_;
  Trials trials_;
  absl::flat_hash_set<void (*)(Fixing&)> offered_;
};

/// A function that gives all the faults of a snapshot that count.
using FindFaults = std::function<std::vector<Diagnostic>(const Snapshot&)>;
/// A function that makes changes to a snapshot's model, and analyses the result. It gives null if it cannot.
using MakeChanges = std::unique_ptr<const Snapshot> (*)(const Snapshot&, ChangeSet);

/// Makes changes in a copy of a snapshot's model. Gives null if the copy is then as it was.
std::unique_ptr<const Snapshot> with_changed_model(const Snapshot& snapshot, ChangeSet changes);
/// Whether a fault is of a kind that `with_safe_fixes` may mend.
bool has_safe_fix(const Snapshot& snapshot, const Diagnostic& fault);
/// Makes the fixes that guess nothing and change nothing that the model computes, until none is left, and
/// adds their titles to `titles`. Gives null if there is no such fix.
std::unique_ptr<const Snapshot> with_safe_fixes(const Snapshot& snapshot, const FindFaults& find_faults,
                                                std::vector<std::string>& titles,
                                                MakeChanges make = with_changed_model);

}  // namespace onnx_lsp
