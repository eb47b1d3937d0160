#include "onnx_lsp/shapes/endless_shapes.h"

#include "onnx_lsp/operators/limits.h"

namespace onnx_lsp {

bool is_endless_shape(const Node& node, size_t position, const Facts& facts) {
  if (facts.kind != Kind::Tensor || facts.dtype != TensorProto::INT64 || !facts.shape ||
      facts.shape->size() != 1 || facts.shape->front().integer().value_or(0) <= most_contents)
    return false;
  const std::string& op = node.proto->op_type();
  return op == "ConstantOfShape" || (position > 0 && (op == "AffineGrid" || op == "Col2Im" ||
                                                      op == "Expand" || op == "Reshape" || op == "Resize"));
}

const Node* find_endless_shape(const Index& index, const Inference& inference) {
  for (const Value& value : index.values()) {
    for (const Use& use : value.uses) {
      if (is_endless_shape(*use.node, use.input, inference.of(value))) return use.node;
    }
  }
  return nullptr;
}

}  // namespace onnx_lsp
