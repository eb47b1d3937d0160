#include "onnx_lsp/syntax/onnx_text/text_literals.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <absl/strings/escaping.h>
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/model/narrow_floats.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

template <class TensorType>
void lower_tensor_type(const Syntax& syntax, TensorType& type, Lowered& lowered) {
  const auto parts = syntax.items();
  if (syntax.kind() != "tensor_type" || parts.empty())
    return lowered.fail(syntax, "expected a tensor type, as `float[n, 3]`");
  type.set_elem_type(parse_dtype(parts[0].text()).value_or(0));
  if (parts.size() == 1) type.mutable_shape();
  if (parts.size() == 1 || syntax.has_error()) return;
  for (const Syntax& dim : parts[1].children()) {
    if (dim.kind() == "?") type.mutable_shape()->add_dim();
    if (dim.kind() == "symbol") type.mutable_shape()->add_dim()->set_dim_param(unquote(dim));
    if (dim.kind() == "number")
      type.mutable_shape()->add_dim()->set_dim_value(lower_integer(dim, dim.text(), lowered));
  }
}

/// Each element goes to the field that its dtype uses. A narrow float is written as the integer of its bits.
bool add_element(TensorProto& tensor, std::string_view number) {
  switch (tensor.data_type()) {
    case TensorProto::FLOAT:
    case TensorProto::COMPLEX64: return parse_float(number, *tensor.mutable_float_data()->Add());
    case TensorProto::DOUBLE:
    case TensorProto::COMPLEX128: return parse_float(number, *tensor.mutable_double_data()->Add());
    case TensorProto::INT64: return absl::SimpleAtoi(number, tensor.mutable_int64_data()->Add());
    case TensorProto::UINT32:
    case TensorProto::UINT64: return absl::SimpleAtoi(number, tensor.mutable_uint64_data()->Add());
    case TensorProto::STRING: return false;
    default: return absl::SimpleAtoi(number, tensor.mutable_int32_data()->Add());
  }
}

void refuse_element(const Syntax& data, std::string_view element, const std::string& reason,
                    TensorProto& tensor, Lowered& lowered) {
  const auto begin = static_cast<TextOffset>(data.range().begin + (element.data() - data.text().data()));
  lowered.errors.push_back(syntax_error({begin, static_cast<TextOffset>(begin + element.size())},
                                        fmt::format("{} {}", quote(element), reason)));
  omit_data(tensor);
}

/// Why an element cannot stand in a narrow float tensor that has numbers; empty if it can. An integer is
/// bits there too, as when one element of a printed tensor has been edited.
std::string objection_to_element(std::string_view element, int dtype) {
  // The integers below this are the bits of numbers so small that no one is likely to mean them.
  constexpr int least_likely_bits = 1024;
  if (int bits = 0; is_integer_literal(element)) {
    const bool is_bits = absl::SimpleAtoi(element, &bits) && !element.starts_with('-') &&
                         ((bits == 0 && dtype != TensorProto::FLOAT8E8M0) ||
                          (bits >= least_likely_bits && bits < (1 << bit_width(dtype))));
    return is_bits ? ""
                   : fmt::format("would be the bits of a {}, though other elements are numbers; write {}.0",
                                 dtype_name(dtype), shortened(element, longest_token_shown));
  }
  double value = 0;
  const bool has_payload = element.ends_with(')');
  if (has_payload || !parse_float(element, value))
    return fmt::format("is not an element of a {} tensor", dtype_name(dtype));
  return fits_narrow_float(value, dtype) ? "" : "is outside the range of " + dtype_name(dtype);
}

/// Upstream writes a narrow float as the integer of its bits. Ours may also be a number, which is rounded.
void lower_narrow_floats(const Syntax& data, const std::vector<std::string_view>& elements,
                         TensorProto& tensor, Lowered& lowered) {
  const int dtype = tensor.data_type();
  // FLOAT4E2M1 has two elements in each entry, the first in the low bits.
  const int width = bit_width(dtype);
  const size_t per_entry = std::max(CHAR_BIT / width, 1);
  for (size_t at = 0; at < elements.size(); ++at) {
    if (const std::string reason = objection_to_element(elements[at], dtype); !reason.empty())
      return refuse_element(data, elements[at], reason, tensor, lowered);
    double value = 0;
    std::ignore = parse_float(elements[at], value);
    const int bits = is_integer_literal(elements[at]) ? static_cast<int>(value)
                                                      : static_cast<int>(encode_narrow_float(value, dtype));
    if (at % per_entry == 0) tensor.add_int32_data(0);
    *tensor.mutable_int32_data()->rbegin() |= bits << (at % per_entry * width);
  }
}

void lower_data(const Syntax& data, TensorProto& tensor, Lowered& lowered) {
  const int dtype = tensor.data_type();
  std::vector<std::string_view> elements;
  for (const Syntax& item : data.items()) {
    if (item.kind() == "string" && dtype == TensorProto::STRING) {
      tensor.add_string_data(unquote(item));
    } else {
      std::ranges::copy(split_numbers(item.text()), std::back_inserter(elements));
    }
  }
  if (is_narrow_float(dtype) && !std::ranges::all_of(elements, is_integer_literal))
    return lower_narrow_floats(data, elements, tensor, lowered);
  for (const std::string_view element : elements) {
    if (!add_element(tensor, element)) {
      return refuse_element(data, element, fmt::format("is not an element of a {} tensor", dtype_name(dtype)),
                            tensor, lowered);
    }
  }
}

/// Gives a tensor the sizes of a shape. Returns false if the shape is not all numbers.
template <class Tensor>
bool take_dims(const onnx::TensorShapeProto& shape, Tensor& tensor) {
  for (const auto& dim : shape.dim()) {
    if (!dim.has_dim_value()) return false;
    tensor.add_dims(dim.dim_value());
  }
  return true;
}

}  // namespace

std::string unquote(std::string_view text) {
  if (!text.starts_with('"')) return std::string(text);
  if (!absl::StrContains(text, '\\') && !absl::StrContains(text, '\r'))
    return std::string(text.substr(1, text.size() - 2));
  std::string content;
  for (size_t at = 1; at + 1 < text.size(); ++at) {
    // A line end in a string is `\n` however the file was saved.
    if (text.substr(at, 2) == "\r\n") ++at;
    if (std::string byte; text.substr(at, 2) == "\\x" && at + 4 < text.size() &&
                          absl::HexStringToBytes(text.substr(at + 2, 2), &byte)) {
      content += byte;
      at += 3;
      continue;
    }
    if (text[at] == '\\') ++at;
    content += text[at];
  }
  return content;
}

std::int64_t lower_integer(const Syntax& syntax, std::string_view number, Lowered& lowered) {
  std::int64_t value = 0;
  if (!absl::SimpleAtoi(number, &value))
    lowered.fail(syntax, fmt::format("expected a 64-bit integer, not {}", quote(number)));
  return value;
}

void lower_entries(const Syntax& entries, Repeated<onnx::StringStringEntryProto>& to, Lowered& lowered) {
  if (entries.items().empty() && entries.kind() != "entries")
    lowered.fail(entries, R"(expected a list, as `["key": "value"]`)");
  for (const Syntax& entry : entries.items()) {
    if (entry["value"].kind() != "string" && !entry.has_error())
      lowered.fail(entry["value"], "expected a string");
    auto* added = to.Add();
    added->set_key(unquote(entry["key"]));
    added->set_value(unquote(entry["value"]));
  }
}

void lower_type(const Syntax& syntax, onnx::TypeProto& type, Lowered& lowered, int depth) {
  if (Nesting(depth).is_too_deep(syntax, lowered)) return;
  if (syntax.kind() != "compound_type")
    return lower_tensor_type(syntax, *type.mutable_tensor_type(), lowered);
  const auto constructor = syntax["constructor"].text();
  const auto parts = syntax.items();
  if (constructor == "opaque") {
    auto* opaque = type.mutable_opaque_type();
    if (parts.size() > 1) opaque->set_domain(unquote(parts.front()));
    if (!parts.empty()) opaque->set_name(unquote(parts.back()));
  } else if (parts.size() != (constructor == "map" ? 2 : 1)) {
    lowered.fail(syntax, fmt::format("expected `{}({})`", constructor,
                                     constructor == "map" ? "key type, value type" : "type"));
  } else if (constructor == "sparse_tensor") {
    lower_tensor_type(parts[0], *type.mutable_sparse_tensor_type(), lowered);
  } else if (constructor == "map") {
    const auto key = parse_dtype(parts[0].text());
    if (!key) lowered.fail(parts[0], "expected an element type, as `int64` or `string`");
    type.mutable_map_type()->set_key_type(key.value_or(0));
    lower_type(parts[1], *type.mutable_map_type()->mutable_value_type(), lowered, depth + 1);
  } else {
    auto* element = constructor == "seq" ? type.mutable_sequence_type()->mutable_elem_type()
                                         : type.mutable_optional_type()->mutable_elem_type();
    lower_type(parts[0], *element, lowered, depth + 1);
  }
}

void lower_tensor(const Syntax& syntax, TensorProto& tensor, Lowered& lowered) {
  const Syntax data = syntax["data"];
  if (const Syntax name = syntax["name"]) tensor.set_name(unquote(name));
  lowered.mark(&tensor, Role::Data, data);
  onnx::TypeProto type;
  if (syntax["type"]) lower_type(syntax["type"], type, lowered);
  tensor.set_data_type(type.tensor_type().elem_type());
  if (syntax.has_error()) {
    tensor.set_data_type(TensorProto::UNDEFINED);
    return omit_data(tensor);
  }
  if (!type.tensor_type().has_shape() || !take_dims(type.tensor_type().shape(), tensor) ||
      data.kind() == "sparse") {
    lowered.fail(syntax["type"] ? syntax["type"] : syntax,
                 "a tensor with data needs a type with fixed sizes, as `float[2, 3]`");
    tensor.set_data_type(TensorProto::UNDEFINED);
    return omit_data(tensor);
  }
  if (data.kind() == "data") return lower_data(data, tensor, lowered);
  if (data.text() == "...") return omit_data(tensor);
  if (data.kind() != "external") return;
  lower_entries(data, *tensor.mutable_external_data(), lowered);
  if (!find_reference(tensor)) tensor.set_data_location(TensorProto::EXTERNAL);
}

void lower_sparse(const Syntax& syntax, onnx::SparseTensorProto& sparse, Lowered& lowered) {
  onnx::TypeProto type;
  if (syntax["type"]) lower_type(syntax["type"], type, lowered);
  if (!type.sparse_tensor_type().has_shape() || !take_dims(type.sparse_tensor_type().shape(), sparse)) {
    lowered.fail(syntax, "a sparse tensor needs a type with fixed sizes, as `sparse_tensor(float[2, 3])`");
  }
  if (const auto parts = syntax["data"].items(); parts.size() == 2 && parts[0]["data"].kind() != "sparse") {
    lower_tensor(parts[0], *sparse.mutable_values(), lowered);
    lower_tensor(parts[1], *sparse.mutable_indices(), lowered);
  }
  if (const Syntax name = syntax["name"]) sparse.mutable_values()->set_name(unquote(name));
}

}  // namespace onnx_lsp
