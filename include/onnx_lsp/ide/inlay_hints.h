#pragma once

#include <string>
#include <vector>

#include "onnx_lsp/ide/snapshot.h"

namespace onnx_lsp {

struct InlayHint {
  TextOffset place;
  std::string label;
  /// A result's type, and not the name of an operator's input.
  bool is_type;
};

std::vector<InlayHint> inlay_hints(const Snapshot& snapshot, TextRange range);

}  // namespace onnx_lsp
