#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/long_lists.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/model/narrow_floats.h"
#include "onnx_lsp/model/recast.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/print/text.h"
#include "onnx_lsp/support/error.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

std::string element_type(int dtype) {
  const std::string name = dtype_name(dtype);
  return name == "?" ? "undefined" : absl::AsciiStrToLower(name);
}

template <class TensorType>
std::string tensor_type(const TensorType& type) {
  if (type.has_shape() && type.shape().dim().empty()) return element_type(type.elem_type());
  const auto dims = absl::StrJoin(type.shape().dim(), ", ", [](std::string* out, const auto& dim) {
    *out += dim.has_dim_value()   ? std::to_string(dim.dim_value())
            : dim.has_dim_param() ? text_name(dim.dim_param())
                                  : "?";
  });
  return element_type(type.elem_type()) + "[" + dims + "]";
}

template <class Dims>
std::string sized_type(int dtype, const Dims& dims) {
  return dims.empty() ? element_type(dtype)
                      : fmt::format("{}[{}]", element_type(dtype), fmt::join(dims, ", "));
}

/// Whether a tensor's data is whole elements, in a field that its dtype uses.
bool can_spell(const TensorProto& tensor) {
  using T = TensorProto;
  const int dtype = tensor.data_type();
  const int entries = tensor.float_data_size() + tensor.double_data_size() + tensor.int32_data_size() +
                      tensor.int64_data_size() + tensor.uint64_data_size() + tensor.string_data_size();
  if (tensor.has_raw_data())
    return entries == 0 && bit_width(dtype) != 0 && tensor.raw_data().size() * 8 % bit_width(dtype) == 0;
  return entries == (dtype == T::FLOAT || dtype == T::COMPLEX64     ? tensor.float_data_size()
                     : dtype == T::DOUBLE || dtype == T::COMPLEX128 ? tensor.double_data_size()
                     : dtype == T::UINT32 || dtype == T::UINT64     ? tensor.uint64_data_size()
                     : dtype == T::INT64                            ? tensor.int64_data_size()
                     : dtype == T::STRING                           ? tensor.string_data_size()
                                                                    : tensor.int32_data_size());
}

/// Spells the elements of a tensor of narrow floats, each as the shortest number that reads back as it.
/// Returns nothing if only bits can say what the tensor holds, as for a NaN with its payload.
std::optional<std::string> narrow_numbers(const TensorProto& tensor) {
  const int dtype = tensor.data_type();
  const std::string raw = raw_bytes(tensor);
  if (raw.size() != byte_size(tensor)) return std::nullopt;
  bool has_nan = false;
  const std::string text = text_elements(static_cast<int>(*element_count(tensor)), false, [&](int index) {
    const double value = real_at(raw, dtype, index);
    has_nan |= std::isnan(value);
    // A whole number keeps its digits, so that the largest float16 is 65504.0 and not 65500.0.
    constexpr double least_rounded = 1e5;
    const bool is_whole = value == std::trunc(value) && std::abs(value) < least_rounded;
    for (int digits = 1; std::isfinite(value) && !is_whole && digits < std::numeric_limits<float>::digits10;
         ++digits) {
      if (double rounded = 0; parse_float(fmt::format("{:.{}g}", value, digits), rounded) &&
                              fits_narrow_float(rounded, dtype) &&
                              decode_narrow_float(encode_narrow_float(rounded, dtype), dtype) == value)
        return float_text(rounded);
    }
    return float_text(value);
  });
  return has_nan ? std::nullopt : std::optional("{" + text + "}");
}

std::string element_list(const TensorProto& stored, NarrowFloats floats) {
  if (!can_spell(stored)) return "...";
  if (floats == NarrowFloats::AsNumbers && is_narrow_float(stored.data_type())) {
    if (auto numbers = narrow_numbers(stored)) return std::move(*numbers);
  }
  const TensorProto tensor = with_typed_data(stored);
  std::string text;
  const auto add = [&](const auto& field, const auto& spell) {
    using Element = std::remove_cvref_t<decltype(field[0])>;
    text += text_elements(field.size(), std::is_integral_v<Element>,
                          [&](int index) { return spell(field[index]); });
  };
  const auto integer = [](auto value) { return std::to_string(value); };
  const auto real = [](auto value) { return exact_float_text(value); };
  add(tensor.float_data(), real);
  add(tensor.double_data(), real);
  add(tensor.int32_data(), integer);
  add(tensor.int64_data(), integer);
  add(tensor.uint64_data(), integer);
  add(tensor.string_data(), text_string);
  return "{" + text + "}";
}

}  // namespace

std::string text_elements(int count, bool are_integers, const std::function<std::string(int index)>& spell) {
  constexpr int integers_a_line = 10;
  constexpr int others_a_line = 5;
  const int a_line = count <= longest_short_list ? INT_MAX : are_integers ? integers_a_line : others_a_line;
  const std::string line_break = ",\n" + std::string(wrapped_list_margin, ' ');
  std::string text;
  for (int index = 0; index < count; ++index) {
    if (index > 0) text += index % a_line == 0 ? std::string_view(line_break) : ", ";
    text += spell(index);
  }
  return text;
}

bool is_keyword(std::string_view word) {
  constexpr auto constructors =
      std::to_array<std::string_view>({"seq", "map", "optional", "sparse_tensor", "opaque"});
  constexpr auto numbers = std::to_array<std::string_view>({"inf", "infinity", "nan"});
  return (std::ranges::none_of(word, absl::ascii_isupper) && parse_dtype(word)) ||
         std::ranges::find(constructors, word) != constructors.end() ||
         std::ranges::any_of(numbers, [&](auto number) { return absl::EqualsIgnoreCase(word, number); });
}

std::string text_string(std::string_view content) {
  // Upstream reads no escape but these two, so a line end and a tab stay as they are.
  const std::string escaped = absl::StrReplaceAll(content, {{"\\", "\\\\"}, {"\"", "\\\""}});
  return "\"" + printable(escaped, "\n\t") + "\"";
}

std::string text_name(std::string_view name) {
  return is_identifier(name) && !is_keyword(name) ? std::string(name) : text_line(name);
}

std::string text_line(std::string_view content) {
  return absl::StrReplaceAll(text_string(content), {{"\n", "\\x0a"}});
}

std::string text_type(const onnx::TypeProto& type) {
  switch (type.value_case()) {
    case onnx::TypeProto::kSparseTensorType:
      return "sparse_tensor(" + tensor_type(type.sparse_tensor_type()) + ")";
    case onnx::TypeProto::kSequenceType: return "seq(" + text_type(type.sequence_type().elem_type()) + ")";
    case onnx::TypeProto::kOptionalType:
      return "optional(" + text_type(type.optional_type().elem_type()) + ")";
    case onnx::TypeProto::kMapType:
      return fmt::format("map({}, {})", element_type(type.map_type().key_type()),
                         text_type(type.map_type().value_type()));
    case onnx::TypeProto::kOpaqueType:
      return fmt::format("opaque({}, {})", text_string(type.opaque_type().domain()),
                         text_string(type.opaque_type().name()));
    default: return tensor_type(type.tensor_type());
  }
}

std::string text_entries(const Repeated<onnx::StringStringEntryProto>& entries) {
  return "[" +
         absl::StrJoin(entries, ", ",
                       [](std::string* out, const auto& entry) {
                         *out += text_string(entry.key()) + ": " + text_string(entry.value());
                       }) +
         "]";
}

std::string text_tensor(const TensorProto& tensor, const std::string& name, NarrowFloats floats) {
  if (is_recast(tensor))
    throw Error("a text cannot refer to a weight in another dtype than its file has; write a binary");
  const bool is_reference = find_reference(tensor) && !tensor.external_data().empty();
  return fmt::format("{} {}{}", sized_type(tensor.data_type(), tensor.dims()),
                     !name.empty()  ? name + " = "
                     : is_reference ? "= "
                                    : "",
                     is_reference ? text_entries(tensor.external_data()) : element_list(tensor, floats));
}

std::string text_sparse(const onnx::SparseTensorProto& sparse, const std::string& name) {
  return fmt::format("sparse_tensor({}) {}= ({}, {})", sized_type(sparse.values().data_type(), sparse.dims()),
                     name.empty() ? "" : name + " ", text_tensor(sparse.values(), ""),
                     text_tensor(sparse.indices(), ""));
}

}  // namespace onnx_lsp
