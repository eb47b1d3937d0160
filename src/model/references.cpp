#include <absl/strings/numbers.h>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/references.h"

namespace onnx_lsp {
namespace {

using Visit = std::function<void(const TensorProto&, const std::string&)>;

constexpr std::string_view whole_fields = "fields";

/// Returns false if the entry's value makes no sense.
bool read_entry(Reference& reference, const std::string& key, const std::string& value) {
  if (key == "offset") return absl::SimpleAtoi(value, &reference.offset);
  if (key == "length") return absl::SimpleAtoi(value, &reference.length.emplace());
  if (key == "location") reference.location = value;
  if (key == checksum_key) reference.checksum = value;
  if (key == omitted_key) reference.storage = Storage::Omitted;
  if (key != embedded_key) return true;
  reference.storage = Storage::Embedded;
  const auto* field = TensorProto::descriptor()->FindFieldByName(value);
  reference.field = field != nullptr ? field->number() : 0;
  return value == whole_fields || is_data_field(reference.field);
}

void visit_graph(const GraphProto& graph, const Visit& visit);

void visit_sparse(const onnx::SparseTensorProto& sparse, const std::string& name, const Visit& visit) {
  if (sparse.has_values()) visit(sparse.values(), name);
  if (sparse.has_indices()) visit(sparse.indices(), name);
}

void visit_attribute(const AttributeProto& attribute, const std::string& name, const Visit& visit) {
  if (attribute.has_t()) visit(attribute.t(), name);
  for (const auto& tensor : attribute.tensors()) visit(tensor, name);
  if (attribute.has_sparse_tensor()) visit_sparse(attribute.sparse_tensor(), name, visit);
  for (const auto& sparse : attribute.sparse_tensors()) visit_sparse(sparse, name, visit);
  if (attribute.has_g()) visit_graph(attribute.g(), visit);
  for (const auto& graph : attribute.graphs()) visit_graph(graph, visit);
}

void visit_graph(const GraphProto& graph, const Visit& visit) {
  for (const auto& tensor : graph.initializer()) visit(tensor, tensor.name());
  for (const auto& sparse : graph.sparse_initializer()) visit_sparse(sparse, sparse.values().name(), visit);
  for (const auto& node : graph.node()) for_each_tensor(node, visit);
}

}  // namespace

bool is_data_field(int number) {
  switch (number) {
    case TensorProto::kRawDataFieldNumber:
    case TensorProto::kFloatDataFieldNumber:
    case TensorProto::kDoubleDataFieldNumber:
    case TensorProto::kInt32DataFieldNumber:
    case TensorProto::kInt64DataFieldNumber:
    case TensorProto::kUint64DataFieldNumber:
    case TensorProto::kStringDataFieldNumber: return true;
    default: return false;
  }
}

std::optional<Reference> find_reference(const TensorProto& tensor) {
  const bool is_external = tensor.data_location() == TensorProto::EXTERNAL;
  if (!is_external && tensor.external_data().empty()) return std::nullopt;
  Reference reference;
  for (const auto& entry : tensor.external_data()) {
    if (!read_entry(reference, entry.key(), entry.value())) reference.malformed = entry.key();
  }
  // Loaders leave the entries on a tensor whose data they have read in.
  if (reference.storage == Storage::External && !is_external) return std::nullopt;
  // Brief text has only a weight's checksum.
  if (reference.storage == Storage::External && reference.location.empty() && !reference.checksum.empty())
    reference.storage = Storage::Omitted;
  reference.has_zero_length =
      reference.storage == Storage::External && reference.length == 0 && byte_size(tensor) > 0;
  if (reference.has_zero_length) reference.length.reset();
  if (reference.storage == Storage::Embedded && !reference.length) reference.malformed = "length";
  if (reference.storage != Storage::Omitted && reference.location.empty()) reference.malformed = "location";
  return reference;
}

void refer_to_embedded(TensorProto& tensor, const std::string& location, std::uint64_t offset,
                       std::uint64_t length, int field) {
  set_entry(tensor, "location", location);
  set_entry(tensor, "offset", std::to_string(offset));
  set_entry(tensor, "length", std::to_string(length));
  set_entry(tensor, embedded_key,
            field == 0 ? whole_fields : TensorProto::descriptor()->FindFieldByNumber(field)->name());
}

void omit_data(TensorProto& tensor) { set_entry(tensor, omitted_key, "data"); }

void for_each_tensor(const NodeProto& node, const Visit& visit) {
  for (const auto& attribute : node.attribute())
    visit_attribute(attribute, node.output().empty() ? attribute.name() : node.output(0), visit);
}

void for_each_tensor(const Model& model, const Visit& visit) {
  visit_graph(model.proto().graph(), visit);
  for (const auto& function : model.proto().functions()) {
    for (const auto& attribute : function.attribute_proto())
      visit_attribute(attribute, attribute.name(), visit);
    for (const auto& node : function.node()) for_each_tensor(node, visit);
  }
  for (const auto& training : model.proto().training_info()) {
    visit_graph(training.initialization(), visit);
    visit_graph(training.algorithm(), visit);
  }
}

void change_tensors(Model& model, const std::function<void(TensorProto&, const std::string&)>& change) {
  for_each_tensor(model, [&](const TensorProto& tensor, const std::string& name) {
    change(const_cast<TensorProto&>(tensor), name);
  });
}

void set_entry(TensorProto& tensor, std::string_view key, std::string_view value) {
  auto& entries = *tensor.mutable_external_data();
  const auto found = std::ranges::find(entries, key, &onnx::StringStringEntryProto::key);
  auto& entry = found != entries.end() ? *found : *entries.Add();
  entry.set_key(std::string(key));
  entry.set_value(std::string(value));
}

void for_each_reference(const Model& model, Storage storage,
                        const std::function<void(const TensorProto&, const Reference&)>& visit) {
  for_each_tensor(model, [&](const TensorProto& tensor, const std::string&) {
    if (const auto found = find_reference(tensor); found && found->storage == storage) visit(tensor, *found);
  });
}

void change_tensors(Model& model, Storage storage,
                    const std::function<void(TensorProto&, const Reference&)>& change) {
  change_tensors(model, [&](TensorProto& tensor, const std::string&) {
    if (const auto found = find_reference(tensor); found && found->storage == storage) change(tensor, *found);
  });
}

}  // namespace onnx_lsp
