#pragma once

// Rewrites a model for the terminal and for an editor alike, with runners for all that must be run.

#include "onnx_lsp/rewrite/rewrite.h"

namespace onnx_lsp {

/// One rewrite of a document or a file.
struct RewriteJob {
  Model model;
  RewriteRequest request;
  /// The binary that will be written, which gets the fields that only a text's base holds. It is empty if the
  /// result is to be a text.
  std::filesystem::path binary;
  /// Whether any of the model's nodes may be run.
  bool is_trusted = true;
  Progress progress;
  /// Gives the snapshot of what the model was read from. It is called once, and only if the model has an
  /// error.
  std::function<const Snapshot&()> snapshot;
  /// The text that the result was made from, if the model's errors had to be fixed first. `run` sets it.
  std::unique_ptr<const Snapshot> fixed;

  /// Throws `Refusal`, `Error` or `Cancelled`.
  Rewritten run();
};

}  // namespace onnx_lsp
