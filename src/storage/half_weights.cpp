#include "onnx_lsp/storage/half_weights.h"

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/halved.h"
#include "onnx_lsp/model/narrow_floats.h"
#include "onnx_lsp/storage/weights.h"

namespace onnx_lsp {
namespace {

/// Two bytes take up to seven characters, and a text holds at most 1 GB.
constexpr std::uint64_t most_spelt_bytes = std::uint64_t{256} << 20;

bool can_be_halved_later(const TensorProto& tensor) {
  const auto reference = find_reference(tensor);
  const auto size = byte_size(tensor);
  return reference && reference->storage != Storage::Omitted && reference->malformed.empty() &&
         size > largest_inline_tensor && (!reference->length || reference->length == size) &&
         (reference->field == TensorProto::kRawDataFieldNumber ||
          reference->field == TensorProto::kFloatDataFieldNumber);
}

}  // namespace

void store_as_float16(const Model& model, TensorProto& stored) {
  if (can_be_halved_later(stored)) return mark_halved(stored);
  std::string halves;
  encode_halves(raw_bytes(WeightReader(model).load(stored)), halves);
  stored.clear_float_data();
  stored.clear_external_data();
  stored.clear_data_location();
  stored.set_data_type(TensorProto::FLOAT16);
  stored.set_raw_data(std::move(halves));
}

std::uint64_t halved_bytes(const Model& model) {
  std::uint64_t bytes = 0;
  for_each_tensor(model, [&](const TensorProto& tensor, const std::string&) {
    if (is_halved(tensor)) bytes += byte_size(tensor).value_or(0);
  });
  return bytes;
}

void load_halved_weights(Model& model) {
  if (halved_bytes(model) > most_spelt_bytes)
    throw Error("a text would have to spell over {} MB of float16 weights; write a binary, such as out.onnx",
                most_spelt_bytes >> 20);
  WeightReader weights(model);
  for_each_tensor(model, [&](const TensorProto& tensor, const std::string&) {
    if (is_halved(tensor)) const_cast<TensorProto&>(tensor) = weights.load(tensor);
  });
}

}  // namespace onnx_lsp
