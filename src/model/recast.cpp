#include "onnx_lsp/model/recast.h"

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/narrow_floats.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/model/repeated.h"

namespace onnx_lsp {
namespace {

/// The value of this key is the dtype of the bytes.
constexpr std::string_view recast_key = "onnx-lsp recast";

std::optional<int> dtype_in_file(const TensorProto& tensor) {
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() != recast_key) continue;
    for (const int dtype : {TensorProto::FLOAT, TensorProto::FLOAT16, TensorProto::BFLOAT16}) {
      if (entry.value() == std::to_string(dtype)) return dtype;
    }
  }
  return std::nullopt;
}

void set_dtype(TensorProto& tensor, int dtype) {
  tensor.set_data_type(dtype);
  set_entry(tensor, "length", std::to_string(byte_size(tensor).value_or(0)));
}

}  // namespace

bool is_recast(const TensorProto& tensor) {
  return (tensor.data_type() == TensorProto::FLOAT || is_half(tensor.data_type())) && dtype_in_file(tensor);
}

void mark_recast(TensorProto& tensor, int dtype) {
  // Packed `float_data` has the bytes that `raw_data` would have.
  if (find_reference(tensor).value().storage == Storage::Embedded)
    set_entry(tensor, embedded_key, "raw_data");
  set_entry(tensor, recast_key, std::to_string(tensor.data_type()));
  set_dtype(tensor, dtype);
}

TensorProto before_recasting(TensorProto tensor) {
  set_dtype(tensor, dtype_in_file(tensor).value());
  drop_if(*tensor.mutable_external_data(), [](const auto& entry) { return entry.key() == recast_key; });
  return tensor;
}

}  // namespace onnx_lsp
