#include "onnx_lsp/storage/recast_weights.h"

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/narrow_floats.h"
#include "onnx_lsp/model/recast.h"
#include "onnx_lsp/storage/weights.h"

namespace onnx_lsp {
namespace {

/// Two bytes take up to seven characters, and a text holds at most 1 GB.
constexpr std::uint64_t most_spelt_bytes = std::uint64_t{256} << 20;

bool can_be_recast_later(const TensorProto& tensor) {
  const auto reference = find_reference(tensor);
  const auto size = byte_size(tensor);
  return reference && !is_recast(tensor) && reference->storage != Storage::Omitted &&
         reference->malformed.empty() && size > largest_inline_tensor &&
         (!reference->length || reference->length == size) &&
         (reference->field == TensorProto::kRawDataFieldNumber ||
          reference->field == TensorProto::kFloatDataFieldNumber);
}

}  // namespace

void store_as(int dtype, const Model& model, TensorProto& stored) {
  // A weight that was widened is still exactly what its file holds.
  if (is_recast(stored) && stored.data_type() == TensorProto::FLOAT) stored = before_recasting(stored);
  if (stored.data_type() == dtype) return;
  if (can_be_recast_later(stored)) return mark_recast(stored, dtype);
  std::string recast;
  recast_floats(raw_bytes(WeightReader(model).load(stored)), stored.data_type(), dtype, recast);
  stored.clear_float_data();
  stored.clear_int32_data();
  stored.clear_external_data();
  stored.clear_data_location();
  stored.set_data_type(dtype);
  stored.set_raw_data(std::move(recast));
}

std::uint64_t recast_bytes(const Model& model) {
  std::uint64_t bytes = 0;
  for_each_tensor(model, [&](const TensorProto& tensor, const std::string&) {
    if (is_recast(tensor)) bytes += byte_size(tensor).value_or(0);
  });
  return bytes;
}

void load_recast_weights(Model& model) {
  if (recast_bytes(model) > most_spelt_bytes)
    throw Error(
        "a text would have to spell over {} MB of converted weights; write a binary, such as out.onnx",
        most_spelt_bytes >> 20);
  WeightReader weights(model);
  for_each_tensor(model, [&](const TensorProto& tensor, const std::string&) {
    if (is_recast(tensor)) const_cast<TensorProto&>(tensor) = weights.load(tensor);
  });
}

}  // namespace onnx_lsp
