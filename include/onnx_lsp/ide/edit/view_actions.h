#pragma once

// A view cannot be edited, so its quick fixes and refactorings are those of its model's ONNX text.

#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// An action that the text of a view's model offers.
struct TextAction {
  std::string title;
  bool is_fix = false;
  /// Where in that text it is offered.
  Position place;
};

/// Gives the actions of the text for what a range of the view shows. `others` are the faults that the
/// snapshot does not hold.
std::vector<TextAction> actions_in_text(const Snapshot& view, TextRange range,
                                        std::span<const Diagnostic> others, const ShouldStop& should_stop);

}  // namespace onnx_lsp
