#include "onnx_lsp/storage/half_weights.h"

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/narrow_floats.h"
#include "onnx_lsp/storage/weights.h"

namespace onnx_lsp {

void store_as_float16(const Model& model, onnx::TensorProto& stored) {
  using onnx::TensorProto;
  const std::string floats = raw_bytes(WeightReader(model).load(stored));
  std::vector<std::uint16_t> halves(floats.size() / sizeof(float));
  for (size_t at = 0; at < halves.size(); ++at)
    halves[at] = encode_narrow_float(real_at(floats, TensorProto::FLOAT, at), TensorProto::FLOAT16);
  stored.clear_float_data();
  stored.clear_external_data();
  stored.clear_data_location();
  stored.set_data_type(TensorProto::FLOAT16);
  stored.set_raw_data(halves.data(), halves.size() * sizeof(std::uint16_t));
}

}  // namespace onnx_lsp
