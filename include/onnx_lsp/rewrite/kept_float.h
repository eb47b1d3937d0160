#pragma once

// Finds the nodes that a user wants to keep in float32, and describes those that stay so.

#include "onnx_lsp/model/index.h"
#include "onnx_lsp/rewrite/trade_off.h"

namespace onnx_lsp {

class Pins {
 public:
  /// A name pins a node if it is the node's own, that of a result of it, its operator in any letter case, or
  /// a module that it is in. Both arguments must outlive this object. Throws `Error` if a name pins no node.
  Pins(const Index& original, std::span<const std::string> names);

  /// Gives a flag for each node id of a model that passes have made of the original. A node that a pinned one
  /// was folded or fused into is pinned too.
  [[nodiscard]] std::vector<bool> in(const Index& later) const;

 private:
  const Index& original_;
  const std::span<const std::string> names_;
};

constexpr std::string_view reason_of_a_pin = "you keep it in float";
/// Gives the reason for a node that brings this error when it alone is converted.
std::string reason_of_error(double error);
FloatNode float_node(const Node& node, std::string_view reason);

}  // namespace onnx_lsp
