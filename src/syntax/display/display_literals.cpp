#include "onnx_lsp/syntax/display/display_literals.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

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
    dim->set_dim_param(std::string(text));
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

std::string unescaped(std::string_view text) {
  std::string content;
  return absl::CUnescape(text, &content) ? content : std::string(text);
}

/// The strings of an array or of nested lists, which end where an argument such as `dtype='|S3'` starts.
void take_strings(std::string_view text, TensorProto& tensor) {
  for (size_t at = 0; at < text.size() && text[at] != '='; ++at) {
    if (text[at] != '\'' && text[at] != '"') continue;
    const char quote = text[at];
    const size_t begin = ++at;
    while (at < text.size() && text[at] != quote) at += text[at] == '\\' ? 2 : 1;
    tensor.add_string_data(unescaped(text.substr(begin, at - begin)));
  }
}

/// The words of an array's elements, which end where an argument such as `dtype=int8` starts.
std::vector<std::string_view> element_words(std::string_view text) {
  std::vector<std::string_view> words;
  for (const auto word : absl::StrSplit(text, absl::ByAnyChar("[], \t\r\n\u00A0"), absl::SkipEmpty())) {
    if (word.find('=') != std::string_view::npos) break;
    words.push_back(word);
  }
  return words;
}

/// The real and imaginary parts of `1.+2.j`. NumPy may pad between the two, and then they are two words.
std::vector<std::string_view> complex_parts(const std::vector<std::string_view>& words) {
  std::vector<std::string_view> parts;
  for (std::string_view word : words) {
    if (!absl::ConsumeSuffix(&word, "j")) {
      parts.push_back(word);
      continue;
    }
    size_t sign = word.find_last_of("+-");
    if (sign != std::string_view::npos && sign > 0 && word[sign - 1] == 'e')
      sign = word.find_last_of("+-", sign - 1);
    if (sign == std::string_view::npos) return {};
    if (sign > 0) parts.push_back(word.substr(0, sign));
    parts.push_back(word.substr(sign));
  }
  return parts;
}

/// Gives a tensor the elements in its repr, and returns false if any is missing. A packed tensor's array is
/// of its bytes.
bool take_elements(const Syntax& data, bool is_packed, TensorProto& tensor) {
  const int dtype = tensor.data_type();
  if (dtype == TensorProto::STRING) {
    take_strings(data.text(), tensor);
    return tensor.string_data_size() == element_count(tensor);
  }
  if (data.kind() != "array" || data.items().empty()) return false;
  const auto words = element_words(data.items()[0].text());
  const auto numbers = is_complex(dtype) ? complex_parts(words) : words;
  TensorProto stored;
  stored.set_data_type(is_packed                          ? TensorProto::UINT8
                       : dtype == TensorProto::COMPLEX64  ? TensorProto::FLOAT
                       : dtype == TensorProto::COMPLEX128 ? TensorProto::DOUBLE
                                                          : dtype);
  const bool has_each = is_packed || is_complex(dtype) || std::ssize(numbers) == element_count(tensor);
  if (!has_each || !set_elements(stored, numbers) || stored.raw_data().size() != byte_size(tensor))
    return false;
  tensor.set_raw_data(std::move(*stored.mutable_raw_data()));
  return true;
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
  return unescaped(text.substr(1, text.size() - 2));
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
    if (is_sized && (data.kind() == "array" || data.kind() == "list") &&
        take_elements(data, repr["class"].text() == "PackedTensor", tensor))
      return;
  }
  tensor.clear_string_data();
  if (!is_sized || element_count(tensor) != 0) omit_data(tensor);
}

}  // namespace onnx_lsp
