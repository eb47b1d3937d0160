#include "onnx_lsp/model/long_lists.h"

#include <cmath>

#include "onnx_lsp/model/references.h"
#include "onnx_lsp/support/file.h"

namespace onnx_lsp {
namespace {

template <class Numbers>
std::string number_statistics(const Numbers& all) {
  auto numbers = all | std::views::filter([](auto each) { return !std::isnan(static_cast<double>(each)); });
  double sum = 0;
  int count = 0;
  for (const auto each : numbers) {
    sum += static_cast<double>(each);
    ++count;
  }
  if (count == 0) return fmt::format("nans={}", all.size());
  const auto [least, greatest] = std::ranges::minmax(numbers);
  return fmt::format("min={}, max={}, mean={:.6g}{}", least, greatest, sum / count,
                     count < all.size() ? fmt::format(", nans={}", all.size() - count) : "");
}

void replace_list(AttributeProto& attribute) {
  AttributeProto brief;
  brief.set_name(attribute.name());
  brief.set_type(AttributeProto::TENSOR);
  *brief.mutable_t() = omitted_list(attribute);
  attribute = std::move(brief);
}

void replace_in(Repeated<NodeProto>& nodes) {
  for (auto& node : nodes) {
    for (auto& attribute : *node.mutable_attribute()) {
      if (is_long_list(attribute)) replace_list(attribute);
      if (attribute.has_g()) replace_in(*attribute.mutable_g()->mutable_node());
      for (auto& graph : *attribute.mutable_graphs()) replace_in(*graph.mutable_node());
    }
  }
}

}  // namespace

int list_length(const AttributeProto& attribute) {
  switch (attribute.type()) {
    case AttributeProto::INTS: return attribute.ints_size();
    case AttributeProto::FLOATS: return attribute.floats_size();
    case AttributeProto::STRINGS: return attribute.strings_size();
    default: return 0;
  }
}

int list_dtype(const AttributeProto& attribute) {
  return attribute.type() == AttributeProto::INTS     ? TensorProto::INT64
         : attribute.type() == AttributeProto::FLOATS ? TensorProto::FLOAT
                                                      : TensorProto::STRING;
}

std::int64_t list_bytes(const AttributeProto& attribute) {
  size_t bytes = (attribute.ints_size() * sizeof(std::int64_t)) + (attribute.floats_size() * sizeof(float));
  for (const std::string& each : attribute.strings()) bytes += each.size();
  return static_cast<std::int64_t>(bytes);
}

std::string list_statistics(const AttributeProto& attribute) {
  if (attribute.type() == AttributeProto::INTS) return number_statistics(attribute.ints());
  if (attribute.type() == AttributeProto::FLOATS) return number_statistics(attribute.floats());
  const absl::flat_hash_set<std::string_view> distinct(attribute.strings().begin(),
                                                       attribute.strings().end());
  return fmt::format("distinct={}", distinct.size());
}

TensorProto omitted_list(const AttributeProto& attribute) {
  TensorProto tensor;
  tensor.set_data_type(list_dtype(attribute));
  tensor.add_dims(list_length(attribute));
  tensor.set_data_location(TensorProto::EXTERNAL);
  set_entry(tensor, checksum_key, Checksum::of(attribute.SerializeAsString()));
  return tensor;
}

void replace_long_lists(onnx::ModelProto& model) {
  if (model.has_graph()) replace_in(*model.mutable_graph()->mutable_node());
  for (auto& function : *model.mutable_functions()) {
    replace_in(*function.mutable_node());
    for (auto& attribute : *function.mutable_attribute_proto()) {
      if (is_long_list(attribute)) replace_list(attribute);
    }
  }
}

}  // namespace onnx_lsp
