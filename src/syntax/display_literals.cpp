#include "onnx_lsp/syntax/display_literals.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/spelling.h"
#include "onnx_lsp/model/weights.h"

namespace onnx_lsp {
namespace {

using onnx::TensorProto;

/// Takes `Name(` and `)` off a text that has them.
bool unwrap(std::string_view& text, std::string_view name) {
  std::string_view inside = text;
  if (!absl::ConsumePrefix(&inside, name) || !absl::ConsumePrefix(&inside, "(") ||
      !absl::ConsumeSuffix(&inside, ")")) {
    return false;
  }
  text = inside;
  return true;
}

void add_dim(std::string_view text, onnx::TensorShapeProto& shape) {
  text = absl::StripAsciiWhitespace(text);
  unwrap(text, "SymbolicDim");
  auto* dim = shape.add_dim();
  if (std::int64_t size = 0; absl::SimpleAtoi(text, &size)) {
    dim->set_dim_value(size);
  } else if (text != "None" && text != "?") {
    dim->set_dim_param(text);
  }
}

template <class TensorType>
bool set_tensor_type(std::string_view dtype, std::string_view shape, TensorType& type) {
  const auto known = parse_dtype(dtype);
  if (known) type.set_elem_type(*known);
  if (absl::ConsumePrefix(&shape, "[") && absl::ConsumeSuffix(&shape, "]")) {
    auto& dims = *type.mutable_shape();
    size_t start = 0;
    // A formula such as `min(a, b)` has commas of its own.
    for (size_t at = 0, depth = 0; at < shape.size(); ++at) {
      if (shape[at] == '(' || shape[at] == '[') ++depth;
      if ((shape[at] == ')' || shape[at] == ']') && depth > 0) --depth;
      if (shape[at] != ',' || depth > 0) continue;
      add_dim(shape.substr(start, at - start), dims);
      start = at + 1;
    }
    if (!absl::StripAsciiWhitespace(shape).empty()) add_dim(shape.substr(start), dims);
  }
  return known || dtype == "?";
}

/// Returns false if the repr does not give every element.
bool take_elements(const Syntax& data, TensorProto& tensor) {
  const auto count = element_count(tensor);
  if (tensor.data_type() == TensorProto::STRING) {
    for (const Syntax& item : data.items()) {
      if (item.kind() == "string") tensor.add_string_data(python_string(item));
    }
    return tensor.string_data_size() == count;
  }
  if (data.kind() != "array" || data.items().empty()) return false;
  std::vector<std::string_view> numbers;
  for (const auto word :
       absl::StrSplit(data.items()[0].text(), absl::ByAnyChar("[], \t\r\n\u00A0"), absl::SkipEmpty())) {
    if (word.find('=') != std::string_view::npos) break;
    numbers.push_back(word);
  }
  return count && std::cmp_equal(numbers.size(), *count) && set_elements(tensor, numbers);
}

}  // namespace

std::string value_name(const Syntax& name) {
  std::string_view text = absl::StripPrefix(name.text(), "%");
  if (absl::ConsumePrefix(&text, "\"")) absl::ConsumeSuffix(&text, "\"");
  return std::string(text);
}

std::string python_string(const Syntax& literal) {
  if (literal.kind() != "string") return std::string(literal.text());
  std::string_view text = absl::StripPrefix(literal.text(), "b");
  text = text.substr(1, text.size() - 2);
  std::string content;
  return absl::CUnescape(text, &content) ? content : std::string(text);
}

Syntax find_argument(const Syntax& call, std::string_view name) {
  for (const Syntax& item : call.items()) {
    if (item.kind() == "argument" && item["name"].text() == name) return item["value"];
  }
  return {};
}

bool lower_display_type(std::string_view type, std::string_view shape, onnx::TypeProto& to, int depth) {
  if (depth > max_nesting) return false;
  if (type == "?" && !shape.starts_with('[')) return true;
  if (unwrap(type, "Sequence"))
    return lower_display_type(type, shape, *to.mutable_sequence_type()->mutable_elem_type(), depth + 1);
  if (unwrap(type, "Optional"))
    return lower_display_type(type, shape, *to.mutable_optional_type()->mutable_elem_type(), depth + 1);
  if (unwrap(type, "SparseTensor")) return set_tensor_type(type, shape, *to.mutable_sparse_tensor_type());
  if (unwrap(type, "Map")) {
    const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(type, absl::MaxSplits(',', 1));
    to.mutable_map_type()->set_key_type(parse_dtype(parts.first).value_or(0));
    return lower_display_type(parts.second, shape, *to.mutable_map_type()->mutable_value_type(), depth + 1);
  }
  if (type == "Opaque") return to.mutable_opaque_type() != nullptr;
  unwrap(type, "Tensor");
  return set_tensor_type(type, shape, *to.mutable_tensor_type());
}

void lower_annotation(const Syntax& annotation, onnx::TypeProto& to, Lowered& lowered) {
  if (!annotation || annotation.has_error()) return;
  const Syntax type = annotation["type"];
  if (!lower_display_type(type.text(), annotation["shape"].text(), to)) {
    lowered.fail(type, fmt::format("{} is not a type, such as FLOAT or INT64", quote(type.text())));
  }
}

void lower_tensor_repr(const Syntax& repr, const Syntax& annotation, TensorProto& tensor, Lowered& lowered) {
  onnx::TypeProto type;
  lower_annotation(repr["type"] ? repr["type"] : annotation, type, lowered);
  bool is_sized = type.tensor_type().has_shape();
  for (const auto& dim : type.tensor_type().shape().dim()) {
    is_sized &= dim.has_dim_value();
    tensor.add_dims(dim.dim_value());
  }
  // A tensor of no dtype is one of which nothing is known: it cannot say that its rank is unknown.
  tensor.set_data_type(is_sized ? type.tensor_type().elem_type() : 0);
  if (const Syntax name = find_argument(repr, "name"); name.kind() == "string")
    tensor.set_name(python_string(name));

  if (is_sized && find_argument(repr, "location").kind() == "string") {
    tensor.set_data_location(TensorProto::EXTERNAL);
    for (const auto* key : {"location", "offset", "length"}) {
      const Syntax value = find_argument(repr, key);
      if (!value || value.kind() == "none") continue;
      auto* entry = tensor.add_external_data();
      entry->set_key(key);
      entry->set_value(python_string(value));
    }
    return;
  }
  for (const Syntax& data : repr.items()) {
    if (is_sized && (data.kind() == "array" || data.kind() == "list") && take_elements(data, tensor)) return;
  }
  tensor.clear_string_data();
  if (!is_sized || element_count(tensor) != 0) omit_data(tensor);
}

}  // namespace onnx_lsp
