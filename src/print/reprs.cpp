#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/long_lists.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/print/display.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// onnx_ir shows the elements of a tensor that has no more than this.
constexpr int most_elements_shown = 10;

struct TypeText {
  std::string type;
  std::string shape = "?";
};

template <class TensorType>
TypeText tensor_text(std::string_view wrapper, const TensorType& type) {
  TypeText text{wrapper.empty() ? dtype_name(type.elem_type())
                                : fmt::format("{}({})", wrapper, dtype_name(type.elem_type()))};
  if (!type.has_shape()) return text;
  text.shape = "[" +
               absl::StrJoin(type.shape().dim(), ",",
                             [](std::string* out, const auto& dim) {
                               *out += dim.has_dim_value()   ? std::to_string(dim.dim_value())
                                       : dim.has_dim_param() ? printable(dim.dim_param())
                                                             : "None";
                             }) +
               "]";
  return text;
}

TypeText type_text(const onnx::TypeProto& type, bool is_nested) {
  const auto wrap = [](const std::string& opening, const onnx::TypeProto& element) {
    TypeText text = type_text(element, true);
    text.type = opening + text.type + ")";
    return text;
  };
  switch (type.value_case()) {
    case onnx::TypeProto::kTensorType: return tensor_text(is_nested ? "Tensor" : "", type.tensor_type());
    case onnx::TypeProto::kSparseTensorType: return tensor_text("SparseTensor", type.sparse_tensor_type());
    case onnx::TypeProto::kSequenceType: return wrap("Sequence(", type.sequence_type().elem_type());
    case onnx::TypeProto::kOptionalType: return wrap("Optional(", type.optional_type().elem_type());
    case onnx::TypeProto::kMapType:
      return wrap("Map(" + dtype_name(type.map_type().key_type()) + ",", type.map_type().value_type());
    case onnx::TypeProto::kOpaqueType: return {"Opaque"};
    default: return {"?"};
  }
}

std::string element_text(std::string_view raw, int dtype, size_t index) {
  if (dtype == TensorProto::BOOL) return integer_at(raw, dtype, index) != 0 ? "True" : "False";
  if (dtype == TensorProto::UINT64)
    return std::to_string(static_cast<std::uint64_t>(integer_at(raw, dtype, index)));
  if (is_integer(dtype)) return std::to_string(integer_at(raw, dtype, index));
  const double value = real_at(raw, dtype, index);
  return dtype == TensorProto::DOUBLE ? float_text(value) : float_text(static_cast<float>(value));
}

std::string nest(std::span<const std::string> elements, std::span<const std::int64_t> dims) {
  if (dims.empty()) return elements.front();
  std::vector<std::string> rows;
  const size_t width = elements.size() / dims[0];
  for (size_t at = 0; at < elements.size(); at += width)
    rows.push_back(nest(elements.subspan(at, width), dims.subspan(1)));
  return fmt::format("[{}]", fmt::join(rows, ", "));
}

std::string type_repr(const onnx::TypeProto& type) {
  const TypeText text = type_text(type, true);
  return fmt::format("TypeAndShape(type={}, shape={})", text.type == "?" ? "None" : text.type,
                     text.shape == "?" ? "None" : "Shape(" + text.shape + ")");
}

std::string sparse_repr(const onnx::SparseTensorProto& sparse) {
  return fmt::format("SparseTensor<{},[{}]>(...)", dtype_name(sparse.values().data_type()),
                     fmt::join(sparse.dims(), ","));
}

template <class Items, class Spell>
std::string tuple(const Items& items, const Spell& spell) {
  const auto joined =
      absl::StrJoin(items, ", ", [&](std::string* out, const auto& item) { *out += spell(item); });
  return "(" + joined + (items.size() == 1 ? ",)" : ")");
}

}  // namespace

std::string python_repr(std::string_view text) {
  return "'" + printable(absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"'", "\\'"}})) + "'";
}

std::string display_type(const onnx::TypeProto& type) {
  const TypeText text = type_text(type, false);
  return text.type + "," + text.shape;
}

std::optional<std::string> display_elements(const TensorProto& tensor) {
  const int dtype = tensor.data_type();
  const auto count = element_count(tensor);
  if (!count || *count > most_elements_shown || tensor.dims_size() > max_nesting || find_reference(tensor))
    return std::nullopt;
  if (*count == 0) return "[]";
  std::vector<std::string> elements;
  for (const auto& text : tensor.string_data()) elements.push_back("b" + python_repr(text));
  if (dtype == TensorProto::STRING) return fmt::format("[{}]", fmt::join(elements, ", "));
  const std::string raw = raw_bytes(tensor);
  if (is_complex(dtype) || raw.size() != byte_size(tensor) || !elements.empty()) return std::nullopt;
  for (int index = 0; index < *count; ++index) elements.push_back(element_text(raw, dtype, index));
  return nest(elements, dims_of(tensor));
}

std::string tensor_repr(const TensorProto& tensor) {
  const int dtype = tensor.data_type();
  const auto type = fmt::format("<{},[{}]>", dtype_name(dtype), fmt::join(tensor.dims(), ","));
  const auto name = python_repr(tensor.name());
  if (const auto reference = find_reference(tensor); reference && reference->storage == Storage::External) {
    return fmt::format("ExternalTensor{}(location={}, name={}, offset={}, length={})", type,
                       python_repr(reference->location), name, reference->offset,
                       reference->length ? std::to_string(*reference->length) : "None");
  }
  const auto elements = display_elements(tensor);
  if (!elements) return fmt::format("TensorProtoTensor{}(name={})", type, name);
  if (dtype == TensorProto::STRING) return fmt::format("StringTensor{}({}, name={})", type, *elements, name);
  // numpy names the dtype unless it is the default for its kind of number.
  const bool is_default =
      dtype == TensorProto::INT64 || dtype == TensorProto::DOUBLE || dtype == TensorProto::BOOL;
  const auto numpy_name = dtype == TensorProto::FLOAT ? "float32" : absl::AsciiStrToLower(dtype_name(dtype));
  return fmt::format("TensorProtoTensor{}(array({}{}), name={})", type, *elements,
                     is_default ? "" : ", dtype=" + numpy_name, name);
}

std::string attribute_repr(const AttributeProto& attribute) {
  if (!attribute.ref_attr_name().empty()) return "@" + printable(attribute.ref_attr_name());
  switch (attribute.type()) {
    case AttributeProto::INT: return std::to_string(attribute.i());
    case AttributeProto::FLOAT: return float_text(attribute.f());
    case AttributeProto::STRING: return python_repr(attribute.s());
    case AttributeProto::TENSOR: return tensor_repr(attribute.t());
    case AttributeProto::SPARSE_TENSOR: return sparse_repr(attribute.sparse_tensor());
    case AttributeProto::TYPE_PROTO: return type_repr(attribute.tp());
    case AttributeProto::INTS:
      return tuple(attribute.ints(), [](std::int64_t value) { return std::to_string(value); });
    case AttributeProto::FLOATS:
      return tuple(attribute.floats(), [](float value) { return float_text(value); });
    case AttributeProto::STRINGS: return tuple(attribute.strings(), python_repr);
    case AttributeProto::TENSORS: return tuple(attribute.tensors(), tensor_repr);
    case AttributeProto::SPARSE_TENSORS: return tuple(attribute.sparse_tensors(), sparse_repr);
    case AttributeProto::TYPE_PROTOS: return tuple(attribute.type_protos(), type_repr);
    default: return "None";
  }
}

std::string list_element_repr(const AttributeProto& attribute, int index) {
  constexpr size_t longest_word = 40;
  return attribute.type() == AttributeProto::INTS ? std::to_string(attribute.ints(index))
         : attribute.type() == AttributeProto::FLOATS
             ? float_text(attribute.floats(index))
             : python_repr(shortened(attribute.strings(index), longest_word));
}

std::string short_attribute_repr(const AttributeProto& attribute) {
  if (!is_long_list(attribute)) return attribute_repr(attribute);
  return fmt::format("LongList<{},[{}]>(first=({}, {}, {}), {})", dtype_name(list_dtype(attribute)),
                     list_length(attribute), list_element_repr(attribute, 0), list_element_repr(attribute, 1),
                     list_element_repr(attribute, 2), list_statistics(attribute));
}

}  // namespace onnx_lsp
