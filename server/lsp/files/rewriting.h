#pragma once

#include "lsp/protocol/protocol.h"
#include "onnx_lsp/storage/save.h"

namespace onnx_lsp {

struct RewriteAnswer {
  Json result;
  /// Writes the rewritten model, and gives the notes of that. It is empty if no file is to be written.
  std::function<Notes(const Progress&)> write;
};

/// Does the long part of `onnx/rewrite`, whose parameters are `request.params`. `output` is the file to
/// write, or empty.
RewriteAnswer on_rewrite(const Request& request, const fs::path& output, const Progress& progress);

/// Answers `onnx/rewriteChoices`: the inputs, weights and opsets that a user can choose among.
Json on_rewrite_choices(const Request& request);
/// Answers `onnx/checkRewrite`: why the arguments of a rewrite cannot be used, or null if they can.
Json on_check_rewrite(const Request& request);

}  // namespace onnx_lsp
