#pragma once

// Words what the integers of a quantised value stand for.

#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// Spells the scales of a quantised value as lines, after its histogram if it is a weight. There are none for
/// a value that has no stored scales. Throws `Error` if the data cannot be read.
std::vector<std::string> scaled_lines(const Snapshot& snapshot, const Value& value);

}  // namespace onnx_lsp
