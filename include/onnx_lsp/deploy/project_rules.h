#pragma once

// Reports the nodes that match a project's own rules.

#include "onnx_lsp/rules/rule.h"
#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// Gives a diagnostic for each match. A rule with a replacement is reported only where that could be made.
Diagnostics check_rules(const Snapshot& snapshot, const RuleList& rules, const ShouldStop& should_stop = {});

}  // namespace onnx_lsp
