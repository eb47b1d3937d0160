#pragma once

// Prints the compact view, which shows a model as its author thinks of it. It is for reading, and is never
// parsed.

#include "onnx_lsp/analysis/modules.h"
#include "onnx_lsp/print/display.h"

namespace onnx_lsp {

/// Where a compact view is shown.
struct CompactStyle {
  /// Whether the view is for an editor, which gets its marks and folds a repeated layer itself. In a
  /// terminal, a run of repeated layers is one line, and so is a series of inputs or outputs.
  bool is_for_editor = false;
  /// Nodes that would take the text past this many bytes are left out, and a line says so.
  size_t longest = SIZE_MAX;
};

/// Prints the compact view of a model. A node that has no line is marked at the first literal or weight that
/// it leads to. Each heading's lines are marked with their module, as a `Body` or as a `Repeat`. A series of
/// inputs or outputs is marked as a list.
View print_compact(const Index& index, const Inference& inference, const Modules& modules,
                   std::span<const Diagnostic> diagnostics, const CompactStyle& style);

}  // namespace onnx_lsp
