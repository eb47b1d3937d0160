#include "onnx_lsp/analysis/node_queries.h"

namespace onnx_lsp {

bool is_among(std::string_view name, std::string_view names) {
  for (size_t at = names.find(name); at != std::string_view::npos && !name.empty();
       at = names.find(name, at + 1)) {
    const size_t end = at + name.size();
    if ((at == 0 || names[at - 1] == ' ') && (end == names.size() || names[end] == ' ')) return true;
  }
  return false;
}

bool is_understood(const Node& node) {
  return node.schema != nullptr && (node.record == nullptr || !node.record->declared_at);
}

bool is_standard(const Node& node) { return is_understood(node) && node.schema->domain().empty(); }

bool is_op(const Node* node, std::string_view names) {
  return node != nullptr && is_standard(*node) && is_among(node->proto->op_type(), names);
}

bool has_common_dtype(const Facts& facts) {
  return facts.dtype <= TensorProto::UINT64 || facts.dtype == TensorProto::BFLOAT16;
}

std::optional<Integers> as_integers(const Dims& sizes) {
  Integers numbers;
  for (const Dim& each : sizes) {
    if (!each.integer()) return std::nullopt;
    numbers.push_back(*each.integer());
  }
  return numbers;
}

}  // namespace onnx_lsp
