#pragma once

// Makes all the safe fixes that a model needs, for `check --fix` and before a rewrite.

#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// A function that gives all the faults of a snapshot that count.
using FindFaults = std::function<std::vector<Diagnostic>(const Snapshot&)>;

/// Whether a model is a text or a binary, and has a fault that a safe fix may mend.
bool has_safe_fixes(const Snapshot& snapshot, const FindFaults& find_faults);
/// Makes safe fixes until none is left, and adds their titles to `titles`. The result is a text, which for a
/// binary refers to its weights.
std::unique_ptr<const Snapshot> with_safe_fixes(const Snapshot& snapshot, const FindFaults& find_faults,
                                                std::vector<std::string>& titles, Notes& notes);

}  // namespace onnx_lsp
