#pragma once

// What comes of changing a model: a list of the changes, or a refusal.

#include "onnx_lsp/model/index.h"
#include "onnx_lsp/support/error.h"

namespace onnx_lsp {

/// The exception for a rewrite that might change what the model computes, or that no model can express.
struct Refusal : Error {
  explicit Refusal(const std::string& reason) : Error("{}", reason) {}
  /// Makes a refusal whose message starts with the node.
  Refusal(const Node& at, std::string_view reason);

  /// The node's name and operator, and the name of its first result. All are empty if no node is the cause.
  std::string name;
  std::string op;
  std::string result;
};

/// How often each kind of change was made, in the order in which each first was.
using Changes = std::vector<std::pair<std::string, int>>;
void count_change(Changes& changes, std::string_view change, int times = 1);

}  // namespace onnx_lsp
