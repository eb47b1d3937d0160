#pragma once

// Writes nodes in the place of one, in the form that an opset has for them.

#include "onnx_lsp/editing/nodes.h"

namespace onnx_lsp {

using Attributes = std::vector<AttributeProto>;

/// Adds standard nodes before one node. Each function gives the name of what it has added.
class NodeWriter {
 public:
  NodeWriter(Draft& draft, const Node& node, std::int64_t opset)
      : draft_(draft), node_(node), opset_(opset) {}
  NodeWriter(Draft& draft, const Node& node) : NodeWriter(draft, node, draft.opset()) {}

  std::string operator()(const std::string& op, const Names& inputs, const Attributes& attributes = {}) {
    return draft_.insert(node_, op, inputs, attributes);
  }
  std::string integers(const Integers& numbers) { return draft_.add_integers(numbers); }
  std::string integer(std::int64_t number) { return draft_.add_integers({number}, true); }
  std::string number(double number, int dtype) { return draft_.add_number(number, dtype); }
  /// Adds a list of numbers, which is followed by `more_axes` axes of size 1.
  std::string numbers(const std::vector<double>& list, int dtype, int more_axes = 0);

  std::string cast(const std::string& x, int dtype);
  std::string concat(const Names& parts, std::int64_t axis = 0);
  std::string gather(const std::string& x, const std::string& indices, std::int64_t axis = 0);
  std::string transpose(const std::string& x, const Integers& order);
  std::string unsqueeze(const std::string& x, const Integers& axes);
  /// Reduces some axes to size 1.
  std::string reduce(const std::string& op, const std::string& x, const Integers& axes);
  std::string slice(const std::string& x, const Integers& starts, const Integers& ends, const Integers& axes);
  /// Gives the size of an axis as a scalar, which is a constant if `size` is a number.
  std::string size_of(const std::string& x, std::int64_t axis, const Dim& size);
  /// Reshapes as `allowzero` does, at opset 8 or later. `rank` is the length of the target, if it is known.
  std::string reshape_exactly(const std::string& x, const std::string& target, std::optional<size_t> rank);

  /// Drops the node, and has these values take the names of its results. Returns true.
  bool finish(const Names& results) {
    draft_.replace_results(node_, results);
    return true;
  }

 private:
  Draft& draft_;
  const Node& node_;
  std::int64_t opset_;
};

}  // namespace onnx_lsp
