#pragma once

// Runs tree-sitter's parser once, in time that is linear in the text whatever its errors.

#include <tree_sitter/api.h>

#include <memory>

#include "onnx_lsp/support/error.h"
#include "onnx_lsp/syntax/format.h"
#include "onnx_lsp/syntax/text.h"

namespace onnx_lsp {

struct ParserTask {
  std::string_view text;
  Format dialect = Format::Text;
  ShouldStop should_stop;
  /// A tree of the text's last version, or null.
  const TSTree* old_tree = nullptr;
  /// Whether the tree will be edited, or be an `old_tree`. If not, it is made and freed faster.
  bool is_for_reuse = false;
};

struct Parsed {
  std::shared_ptr<TSTree> tree;
  /// The stretches that were read as blank, because the parser was lost in them after a syntax error.
  std::vector<TextRange> passed_over;
};

/// Parses a text. Throws `Cancelled` if it is asked to stop.
Parsed run_parser(const ParserTask& task);

}  // namespace onnx_lsp
