#include "onnx_lsp/operators/runtime_steps.h"

#include <algorithm>

#include "onnx_lsp/operators/registry.h"
#include "onnx_lsp/operators/steps.h"

namespace onnx_lsp {

void apply_standard_rule(NodeFacts& node, const std::string& name, NodeFacts::Inputs inputs) {
  const auto [schema, record] = Registry::built_in()->find("", name, INT_MAX);
  NodeFacts standard{node.node, *schema, node.evaluator, std::move(inputs), node.attributes, node.outputs};
  try {
    record->shape(standard);
  } catch (const Unknowable&) {  // NOLINT(bugprone-empty-catch): what the rule has set so far stands
  }
  node.outputs = std::move(standard.outputs);
}

void like_standard(NodeFacts& node) { apply_standard_rule(node, std::string(node.op()), node.inputs); }

Dims runtime_pool_shape(const NodeFacts& node, const Dims& x) {
  Dims shape = pool_shape(node, x);
  if (!node.text("auto_pad").starts_with("SAME")) return shape;
  // The runtime pads as if the window were not dilated, and so may find fewer places for it.
  for (size_t axis = 2; const std::int64_t dilation : node.integers("dilations")) {
    if (dilation > 1) shape[axis] = Dim();
    ++axis;
  }
  return shape;
}

Dims channels_first(Dims shape) {
  std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return shape;
}

Dims channels_last(Dims shape) {
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return shape;
}

}  // namespace onnx_lsp
