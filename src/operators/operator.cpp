#include <algorithm>
#include <array>

#include "onnx_lsp/operators/operator.h"

namespace onnx_lsp {

bool is_dtype_attribute(const onnx::OpSchema& schema, std::string_view attribute) {
  constexpr auto names = std::to_array<std::string_view>(
      {"to", "dtype", "output_dtype", "output_datatype", "stash_type", "softmax_precision", "precision"});
  const auto declared = schema.attributes().find(std::string(attribute));
  return declared != schema.attributes().end() && declared->second.type == AttributeProto::INT &&
         std::ranges::find(names, attribute) != names.end();
}

std::string holdings_of(const Node& node) {
  return node.record != nullptr && node.record->holdings != nullptr ? node.record->holdings(*node.proto) : "";
}

bool is_at_default(const Node& node, const AttributeProto& attribute) {
  if (node.schema == nullptr || !attribute.ref_attr_name().empty()) return false;
  const std::string& name = attribute.name();
  const auto declared = node.schema->attributes().find(name);
  if (declared == node.schema->attributes().end() || attribute.type() != declared->second.type) return false;
  // The schemas give the defaults of a window only in prose.
  const auto are_all = [&](std::int64_t size) {
    return std::ranges::count(attribute.ints(), size) == attribute.ints_size();
  };
  if (name == "pads" || name == "output_padding") return are_all(0);
  if (name == "strides" || name == "dilations") return are_all(1);
  if (name == "kernel_shape") return !declared->second.required;
  const AttributeProto& usual = declared->second.default_value;
  return usual.has_name() && !usual.has_t() && usual.i() == attribute.i() && usual.f() == attribute.f() &&
         usual.s() == attribute.s() && std::ranges::equal(usual.ints(), attribute.ints()) &&
         std::ranges::equal(usual.floats(), attribute.floats()) &&
         std::ranges::equal(usual.strings(), attribute.strings());
}

}  // namespace onnx_lsp
