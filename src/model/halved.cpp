#include "onnx_lsp/model/halved.h"

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/model/repeated.h"

namespace onnx_lsp {
namespace {

constexpr std::string_view halved_key = "onnx-lsp halved";

bool is_mark(const onnx::StringStringEntryProto& entry) { return entry.key() == halved_key; }

void set_dtype(TensorProto& tensor, TensorProto::DataType dtype) {
  tensor.set_data_type(dtype);
  set_entry(tensor, "length", std::to_string(byte_size(tensor).value_or(0)));
}

}  // namespace

bool is_halved(const TensorProto& tensor) {
  return tensor.data_type() == TensorProto::FLOAT16 && std::ranges::any_of(tensor.external_data(), is_mark);
}

void mark_halved(TensorProto& tensor) {
  // Packed `float_data` has the bytes that `raw_data` would have.
  if (find_reference(tensor).value().storage == Storage::Embedded)
    set_entry(tensor, embedded_key, "raw_data");
  set_entry(tensor, halved_key, "true");
  set_dtype(tensor, TensorProto::FLOAT16);
}

TensorProto before_halving(TensorProto tensor) {
  drop_if(*tensor.mutable_external_data(), is_mark);
  set_dtype(tensor, TensorProto::FLOAT);
  return tensor;
}

}  // namespace onnx_lsp
