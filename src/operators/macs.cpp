#include "onnx_lsp/operators/macs.h"
#include "onnx_lsp/operators/steps.h"

namespace onnx_lsp {

Dim NodeShapes::integer(std::string_view name, Dim otherwise) const {
  const auto* attribute = find_attribute(node.proto->attribute(), name);
  return attribute == nullptr                 ? std::move(otherwise)
         : attribute->ref_attr_name().empty() ? attribute->i()
                                              : Dim();
}

std::optional<Dims> NodeShapes::shape_of(const Values& values, size_t position) const {
  return position < values.size() && values[position] != nullptr ? facts_[values[position]->row].shape
                                                                 : std::nullopt;
}

Dim elements(const std::optional<Dims>& shape, size_t first_axis) {
  return shape && first_axis <= shape->size() ? product(shape->begin() + first_axis, shape->end()) : Dim();
}

Dim size_on(const std::optional<Dims>& shape, int axis) {
  if (shape && axis < 0) axis += static_cast<int>(shape->size());
  return shape && axis >= 0 && std::cmp_less(axis, shape->size()) ? (*shape)[axis] : Dim();
}

Dim matmul_macs(const NodeShapes& shapes) {
  return shapes.integer("transBatchA", 0) == 0
             ? elements(shapes.output()) *
                   size_on(shapes.input(0), shapes.integer("transA", 0) == 0 ? -1 : -2)
             : Dim();
}

Dim conv_macs(const NodeShapes& shapes) { return elements(shapes.output()) * elements(shapes.input(1), 1); }

Dim quantized_conv_macs(const NodeShapes& shapes) {
  return elements(shapes.output()) * elements(shapes.input(quantized_inputs::Second), 1);
}

Dim uncounted_macs(const NodeShapes& /*shapes*/) { return {}; }

}  // namespace onnx_lsp
