#include "onnx_lsp/analysis/statistics.h"

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/weights.h"

namespace onnx_lsp {
namespace {

using onnx::TensorProto;

constexpr size_t first_shown = 8;

double element(std::string_view raw, int dtype, size_t index) {
  if (!is_complex(dtype)) return real_at(raw, dtype, index);
  const int half = dtype == TensorProto::COMPLEX64 ? TensorProto::FLOAT : TensorProto::DOUBLE;
  return std::hypot(real_at(raw, half, 2 * index), real_at(raw, half, (2 * index) + 1));
}

}  // namespace

Statistics measure(const Model& model, const TensorProto& tensor, const ShouldStop& should_stop) {
  const int dtype = tensor.data_type();
  if (bit_width(dtype) == 0) throw Error("its elements are not numbers");
  const std::int64_t count = element_count(tensor).value_or(0);
  Statistics found;
  double sum = 0;
  const auto add = [&](std::string_view raw) {
    if (should_stop && should_stop()) throw Cancelled();
    // The last byte of a packed tensor may have room to spare.
    for (size_t index = 0; index < raw.size() * 8 / bit_width(dtype) && found.count < count;
         ++index, ++found.count) {
      const double value = element(raw, dtype, index);
      if (found.first.size() < first_shown) found.first.push_back(value);
      found.nans += std::isnan(value) ? 1 : 0;
      if (std::isnan(value)) continue;
      found.zeros += value == 0 ? 1 : 0;
      found.least = std::min(found.least, value);
      found.greatest = std::max(found.greatest, value);
      sum += value;
    }
  };
  WeightReader weights(model);
  const auto reference = find_reference(tensor);
  if (reference && (reference->field == TensorProto::kRawDataFieldNumber ||
                    reference->field == TensorProto::kFloatDataFieldNumber)) {
    weights.stream(tensor, add);
  } else {
    add(raw_bytes(weights.load(tensor)));
  }
  if (found.count != count) throw Error("its data does not fill its shape");
  found.mean = sum / static_cast<double>(found.count - found.nans);
  return found;
}

}  // namespace onnx_lsp
