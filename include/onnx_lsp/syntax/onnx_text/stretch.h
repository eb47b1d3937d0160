#pragma once

// Reads a stretch of ONNX text that lies between two nodes of a body, and nothing else of the text.

#include <optional>

#include "onnx_lsp/syntax/lower.h"

namespace onnx_lsp {

/// A stretch of a text, with what does not parse in it.
struct BrokenStretch {
  TextRange range;
  std::vector<Diagnostic> errors;
  absl::flat_hash_set<std::string> unparsed_words;

  void move_by(TextOffset shift);
};

/// The nodes that a stretch spells.
struct Stretch {
  /// The memory that holds the nodes.
  Model::Memory memory;
  std::vector<NodeProto*> nodes;
  /// The nodes' marks, at their places in the whole text.
  std::vector<Mark> marks;
  /// It has no errors if all of the stretch parses.
  BrokenStretch syntax;
};

/// Reads a range that starts where a node or a body's `{` ends, and ends where a node or its `}` starts.
/// Returns nothing if the range has a subgraph, or may change the meaning of the text around it.
std::optional<Stretch> read_stretch(const Text& text, TextRange range);

}  // namespace onnx_lsp
