#pragma once

// Runs some models one after another, as the standard for a result that has another interface than they do.

#include "onnx_lsp/rewrite/rewrite.h"

namespace onnx_lsp {

/// One of the models. Tensors pass between them under the names that the result has for those values.
struct Turn {
  struct Feed {
    std::string input;
    std::string source;
    /// The dtype that the tensor is converted to, if any, and the order that its axes are put in, if any.
    int dtype = 0;
    Integers permutation;
  };

  Model model;
  std::vector<Feed> feeds;
  /// The name under which each of the model's outputs is passed on.
  std::map<std::string, std::string> results;
};

/// Makes a function that takes the result's inputs and gives these of its outputs, as a run of the result
/// would. `host` must outlive it.
RunPlain in_turn(std::vector<Turn> turns, std::vector<std::string> outputs, const RewriteHost& host);

}  // namespace onnx_lsp
