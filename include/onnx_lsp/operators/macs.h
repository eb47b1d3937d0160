#pragma once

// Counts multiply-accumulates (MACs). docs/features.md says which work is counted.

#include <span>

#include "onnx_lsp/model/index.h"
#include "onnx_lsp/operators/facts.h"

namespace onnx_lsp {

/// The inferred shapes of one node's inputs and outputs, from which its cost is counted.
class NodeShapes {
 public:
  /// `facts` has the facts of every value, by the value's row.
  NodeShapes(const Node& node, std::span<const Facts> facts) : node(node), facts_(facts) {}

  /// Gives the shape of an input. Returns nothing if the input is omitted, or its rank is unknown.
  [[nodiscard]] std::optional<Dims> input(size_t position) const { return shape_of(node.inputs, position); }
  /// Gives the shape of an output. Returns nothing if the output is omitted, or its rank is unknown.
  [[nodiscard]] std::optional<Dims> output(size_t position = 0) const {
    return shape_of(node.outputs, position);
  }
  /// Gives the value of an integer attribute. It is unknown if a call of the node's function gives it.
  [[nodiscard]] Dim integer(std::string_view name, Dim otherwise = {}) const;

  const Node& node;

 private:
  [[nodiscard]] std::optional<Dims> shape_of(const Values& values, size_t position) const;

  std::span<const Facts> facts_;
};

/// Multiplies the sizes of a shape's axes from `first_axis` on.
Dim elements(const std::optional<Dims>& shape, size_t first_axis = 0);
/// Gives the size of an axis, which may count from the end. It is unknown if the shape has no such axis.
Dim size_on(const std::optional<Dims>& shape, int axis);

/// Counts the MACs of a matrix product whose first operand is input 0.
Dim matmul_macs(const NodeShapes& shapes);
/// Counts the MACs of a convolution whose weight is input 1.
Dim conv_macs(const NodeShapes& shapes);
/// Counts the MACs of a QLinearConv, whose weight follows the scale and the zero point of its first input.
Dim quantized_conv_macs(const NodeShapes& shapes);
/// Gives an unknown count, for an operator that multiplies matrices in a way that nothing here counts.
Dim uncounted_macs(const NodeShapes& shapes);

}  // namespace onnx_lsp
