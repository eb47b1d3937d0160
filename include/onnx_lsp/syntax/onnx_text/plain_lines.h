#pragma once

// Reads the lines that make up most of a long ONNX text, many times faster than tree-sitter does.

#include "onnx_lsp/syntax/entries.h"

namespace onnx_lsp {

/// Adds a cutout for each long run of plain lines in a range. A line is plain if it is a node without a
/// subgraph, or a tensor's declaration with a comma after it, in the forms that printers write. Its entries
/// are those that the grammar gives, provided that the run is in a body or a list of values.
void cut_plain_lines(std::string_view text, TextRange range, std::vector<Cutout>& cutouts);

}  // namespace onnx_lsp
