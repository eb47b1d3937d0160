// Reads the table of ONNX Runtime's schemas, and gives each record its signature from there.

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <algorithm>
#include <stdexcept>

#include "onnx_lsp/operators/catalog.h"
#include "onnx_lsp/operators/runtime_schemas.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// Splits a text at the first `separator`. The second part is empty if there is none.
std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
  const size_t at = std::min(text.find(separator), text.size());
  return {text.substr(0, at), text.substr(std::min(at + 1, text.size()))};
}

template <class Item>
std::vector<Item> read_list(std::string_view text, char separator, Item (*read)(std::string_view)) {
  std::vector<Item> items;
  items.reserve(std::ranges::count(text, separator) + 1);
  for (const std::string_view word : absl::StrSplit(text, separator, absl::SkipEmpty()))
    items.push_back(read(word));
  return items;
}

OperatorSignature::Parameter read_parameter(std::string_view word) {
  const auto count = absl::ConsumeSuffix(&word, "?")   ? signatures::Optional
                     : absl::ConsumeSuffix(&word, "*") ? signatures::Variadic
                                                       : signatures::Single;
  const auto [name, type] = cut(word, ':');
  return {name, type, count};
}

AttributeProto read_default(std::string_view name, AttributeProto::AttributeType type,
                            std::string_view text) {
  AttributeProto value;
  value.set_name(std::string(name));
  value.set_type(type);
  std::int64_t integer = 0;
  float real = 0;
  if (type == AttributeProto::INT && absl::SimpleAtoi(text, &integer)) value.set_i(integer);
  if (type == AttributeProto::FLOAT && parse_float(text, real)) value.set_f(real);
  if (type == AttributeProto::STRING) value.set_s(std::string(text));
  return value;
}

OperatorSignature::Attribute read_attribute(std::string_view word) {
  const auto presence = absl::ConsumeSuffix(&word, "!") ? signatures::Required : signatures::NotRequired;
  const auto [declaration, default_text] = cut(word, '=');
  const auto [name, type_name] = cut(declaration, ':');
  OperatorSignature::Attribute attribute{name, AttributeProto::UNDEFINED, presence};
  std::ignore = AttributeProto::AttributeType_Parse(std::string(type_name), &attribute.type);
  if (!default_text.empty()) attribute.default_value = read_default(name, attribute.type, default_text);
  return attribute;
}

OperatorSignature::TypeVariable read_type_variable(std::string_view word) {
  const auto [name, dtypes] = cut(word, ':');
  return {name, dtypes};
}

const RuntimeSchema& row_of(std::string_view domain, std::string_view name) {
  const auto rows = runtime_schemas();
  const auto key = [](const RuntimeSchema& row) { return std::pair(row.domain, row.name); };
  const auto found = std::ranges::lower_bound(rows, std::pair(domain, name), {}, key);
  if (found == rows.end() || key(*found) != std::pair(domain, name))
    throw std::logic_error(fmt::format("ONNX Runtime has no schema for {} in '{}'", name, domain));
  return *found;
}

void complete_signature(OperatorSignature& signature, const RuntimeSchema& row) {
  signature.inputs = read_list(row.inputs, ' ', read_parameter);
  signature.outputs = read_list(row.outputs, ' ', read_parameter);
  signature.attributes = read_list(row.attributes, ' ', read_attribute);
  signature.types = read_list(row.types, ';', read_type_variable);
  signature.takes_other_attributes |= row.takes_other_attributes;
}

}  // namespace

OperatorSignature from_runtime(std::string_view summary) { return {.summary = summary}; }

Operators with_runtime_signatures(Operators records) {
  Operators completed;
  completed.reserve(records.size() + runtime_schemas().size());
  for (Operator& record : records) {
    // Every operator has an output, so only `from_runtime` makes a signature that has none.
    if (!record.signature || !record.signature->outputs.empty()) {
      completed.push_back(std::move(record));
      continue;
    }
    for (const std::string_view name : absl::StrSplit(record.names, ' ')) {
      Operator& own = completed.emplace_back(record);
      own.names = name;
      complete_signature(*own.signature, row_of(own.domain, name));
    }
  }
  return completed;
}

}  // namespace onnx_lsp
