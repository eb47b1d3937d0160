#include "onnx_lsp/analysis/stored.h"

#include <algorithm>

#include "onnx_lsp/model/elements.h"

namespace onnx_lsp {
namespace {

/// The attribute that holds a Constant's data. Null for any other value, and where a call gives the data.
const AttributeProto* constant_data(const Value& value) {
  const Node* node = value.producer;
  if (node == nullptr || node->schema == nullptr || node->proto->op_type() != "Constant" ||
      node->proto->attribute_size() != 1 || !node->proto->attribute(0).ref_attr_name().empty())
    return nullptr;
  return &node->proto->attribute(0);
}

}  // namespace

const TensorProto* stored_tensor(const Value& value) {
  const auto* data = constant_data(value);
  return data != nullptr && data->has_t() ? &data->t() : value.initializer;
}

const onnx::SparseTensorProto* stored_sparse_tensor(const Value& value) {
  const auto* data = constant_data(value);
  return data != nullptr && data->has_sparse_tensor() ? &data->sparse_tensor() : value.sparse_initializer;
}

bool is_weight_in_node(const Value& value) {
  // The pads of a tensor of rank 4 are the longest list of sizes that is common.
  constexpr std::int64_t most_sizes = 8;
  const auto* data = constant_data(value);
  if (data == nullptr || is_resizing(value)) return false;
  if (!data->has_t())
    return data->has_sparse_tensor() || !data->floats().empty() || data->ints_size() > most_sizes;
  return is_float(data->t().data_type()) ? data->t().dims_size() > 0 : element_count(data->t()) > most_sizes;
}

bool is_resizing(const Value& value) {
  return std::ranges::any_of(value.uses, [](const Use& use) {
    return use.input > 0 &&
           (use.node->proto->op_type() == "Resize" || use.node->proto->op_type() == "Upsample");
  });
}

const Node* first_user(const Value& weight) {
  const auto use = std::ranges::find_if(
      weight.uses, [](const Use& each) { return each.node->proto->op_type() != "Identity"; });
  return use != weight.uses.end() ? use->node : weight.uses.empty() ? nullptr : weight.uses.front().node;
}

}  // namespace onnx_lsp
