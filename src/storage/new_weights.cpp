#include "onnx_lsp/storage/new_weights.h"

#include "onnx_lsp/storage/weights.h"

namespace onnx_lsp {

void start_new_weights(Model& model) {
  if (model.new_weights_folder) return;
  model.new_weights_folder = std::make_shared<ScratchFolder>();
  model.new_weights = model.new_weights_folder->path() / "weights";
}

void store_new_weight(Model& model, TensorProto& tensor) {
  constexpr size_t largest_in_memory = 64 << 10;
  if (tensor.raw_data().size() <= largest_in_memory) return;
  start_new_weights(model);
  const std::string data = std::move(*tensor.mutable_raw_data());
  tensor.clear_raw_data();
  refer_to_embedded(tensor, std::string(new_weights_location),
                    ScratchFile(model.new_weights, true).append(data), data.size(),
                    TensorProto::kRawDataFieldNumber);
  set_entry(tensor, checksum_key, Checksum::of(data));
}

bool is_new_weight(const TensorProto& tensor) {
  const auto reference = find_reference(tensor);
  return reference && reference->storage == Storage::Embedded && reference->location == new_weights_location;
}

void load_new_weights(Model& model) {
  WeightReader weights(model);
  change_tensors(model, Storage::Embedded, [&](TensorProto& tensor, const Reference&) {
    if (is_new_weight(tensor)) tensor = weights.load(tensor);
  });
}

}  // namespace onnx_lsp
