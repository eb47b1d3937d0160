#pragma once

// Runs tree-sitter's parser once, in time that is linear in the text whatever its errors.

#include <tree_sitter/api.h>

#include <memory>

#include "onnx_lsp/support/error.h"
#include "onnx_lsp/syntax/entries.h"
#include "onnx_lsp/syntax/text.h"

namespace onnx_lsp {

struct Parsed {
  std::shared_ptr<TSTree> tree;
  /// The stretches that were read as blank, because the parser was lost in them after a syntax error.
  std::vector<TextRange> passed_over;
};

/// Parses a text. Throws `Cancelled` if it is asked to stop.
Parsed run_parser(std::string_view text, const Vocabulary& grammar, const ShouldStop& should_stop = {});

}  // namespace onnx_lsp
