#include <absl/strings/str_split.h>
#include <algorithm>
#include <ranges>

#include "onnx_lsp/operators/catalog.h"
#include "onnx_lsp/operators/registry.h"

namespace onnx_lsp {

namespace {

bool fits_schema(const NodeProto& node, const onnx::OpSchema& schema) {
  const auto is_known = [&](const auto& attribute) { return schema.attributes().contains(attribute.name()); };
  const auto is_given = [&](const auto& entry) {
    return !entry.second.required || find_attribute(node.attribute(), entry.first);
  };
  return !schema.Deprecated() && node.input_size() >= schema.min_input() &&
         node.input_size() <= schema.max_input() && node.output_size() <= schema.max_output() &&
         std::ranges::all_of(node.attribute(), is_known) &&
         std::ranges::all_of(schema.attributes(), is_given);
}

}  // namespace

Registry::Registry(Operators records) : records_(std::move(records)) {
  for (const Operator& record : records_) {
    for (const std::string_view name : absl::StrSplit(record.names, ' '))
      entries_[{record.domain, name}] = {&record};
  }
}

const std::shared_ptr<const Registry>& Registry::built_in() {
  static const auto registry = [] {
    Operators all;
    for (const auto records_of_file : {algebra_operators,
                                       classical_operators,
                                       containers_operators,
                                       control_operators,
                                       elementwise_operators,
                                       generators_operators,
                                       indexing_operators,
                                       layers_operators,
                                       movement_operators,
                                       reductions_operators,
                                       reshaping_operators,
                                       runtime_attention_operators,
                                       runtime_generation_operators,
                                       runtime_layers_operators,
                                       runtime_layouts_operators,
                                       runtime_legacy_operators,
                                       runtime_packed_operators,
                                       runtime_products_operators,
                                       runtime_quantized_operators,
                                       runtime_tensors_operators,
                                       runtime_windows_operators,
                                       windows_operators}) {
      Operators records = records_of_file();
      std::ranges::move(records, std::back_inserter(all));
    }
    return std::make_shared<const Registry>(with_runtime_signatures(std::move(all)));
  }();
  return registry;
}

std::shared_ptr<const Registry> Registry::with(const Operators& more) const {
  Operators all = records_;
  all.insert(all.end(), more.begin(), more.end());
  return std::make_shared<const Registry>(std::move(all));
}

void Registry::load_standard_schemas() { onnx::OpSchemaRegistry::Schema("Add"); }

const Registry::Entry* Registry::entry(std::string_view domain, std::string_view name) const {
  const auto found = entries_.find({canonical_domain(domain), name});
  return found != entries_.end() ? &found->second : nullptr;
}

const onnx::OpSchema* Registry::own_schema(const Entry& entry, std::string_view name) const {
  const Operator& record = *entry.record;
  if (!record.signature) return nullptr;
  const std::scoped_lock lock(schemas_mutex_);
  if (!entry.own_schema)
    entry.own_schema = std::make_unique<onnx::OpSchema>(make_schema(record.domain, name, *record.signature));
  return entry.own_schema.get();
}

OperatorVersion Registry::find(std::string_view domain, const std::string& name, std::int64_t opset) const {
  const auto version = static_cast<int>(std::clamp<std::int64_t>(opset, 0, INT_MAX));
  const Entry* own = entry(domain, name);
  const auto* schema = onnx::OpSchemaRegistry::Schema(name, version, std::string(canonical_domain(domain)));
  if (schema == nullptr && own != nullptr && version >= 1) schema = own_schema(*own, name);
  return {schema, schema != nullptr && own != nullptr ? own->record : nullptr};
}

OperatorVersion Registry::guess(const NodeProto& node) const {
  const auto versions = history(node.domain(), node.op_type());
  for (const auto* schema : versions | std::views::reverse) {
    if (fits_schema(node, *schema) && !is_runtime_schema(*schema))
      return find(node.domain(), node.op_type(), schema->SinceVersion());
  }
  return find(node.domain(), node.op_type(), INT_MAX);
}

std::vector<const onnx::OpSchema*> Registry::history(std::string_view domain, const std::string& name) const {
  std::vector<const onnx::OpSchema*> versions;
  for (const auto* schema = find(domain, name, INT_MAX).schema; schema != nullptr;
       schema = find(domain, name, schema->SinceVersion() - 1).schema) {
    versions.insert(versions.begin(), schema);
  }
  return versions;
}

std::vector<std::string> Registry::names(std::string_view domain) const {
  std::vector<std::string> found;
  for (const auto& [key, each] : entries_) {
    if (key.first != canonical_domain(domain)) continue;
    std::string name(key.second);
    if (!key.first.empty() || !each.record->signature || !is_runtime_schema(*find("", name, INT_MAX).schema))
      found.push_back(std::move(name));
  }
  std::ranges::sort(found);
  return found;
}

std::vector<std::string_view> Registry::allowed_values(const onnx::OpSchema& schema,
                                                       std::string_view attribute) const {
  if (attribute == "auto_pad") return {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"};
  std::vector<std::string_view> values;
  const Entry* own = entry(schema.domain(), schema.Name());
  if (own == nullptr) return values;
  for (const Choices& each : own->record->choices) {
    if (each.attribute != attribute || each.first_version > schema.SinceVersion()) continue;
    for (const std::string_view word : absl::StrSplit(each.words, ' ')) values.push_back(word);
  }
  return values;
}

}  // namespace onnx_lsp
