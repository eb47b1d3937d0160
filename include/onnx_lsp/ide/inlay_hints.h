#pragma once

#include <string>
#include <vector>

#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// A label that an editor shows inside the text, though it is no part of it.
struct InlayHint {
  TextOffset place;
  std::string label;
  /// Whether the hint is a result's type or a tensor's numbers, and not the name of an operator's input.
  bool is_type;
  /// Plain text that defines the short names in the label, or empty.
  std::string tooltip;
};

/// Gives the hints in a range: the types of results, the numbers that narrow floats hold, and the names of
/// inputs.
std::vector<InlayHint> inlay_hints(const Snapshot& snapshot, TextRange range);

}  // namespace onnx_lsp
