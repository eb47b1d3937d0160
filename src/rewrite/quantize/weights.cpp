#include "onnx_lsp/rewrite/quantize/weights.h"

#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/rewrite/quantize/pairs.h"
#include "onnx_lsp/storage/new_weights.h"
#include "onnx_lsp/storage/weights.h"

namespace onnx_lsp {

std::optional<std::vector<float>> bias_of(const Model& model, const WeightedLayer& layer) {
  const Value* bias = input_of(*layer.node, 2);
  if (!is_op(layer.node, "Conv Gemm") || !layer.has_integer_form) return std::nullopt;
  if (bias == nullptr) return std::vector<float>(layer.outputs());
  const TensorProto* stored = is_overridable(model, *bias) ? nullptr : stored_tensor(*bias);
  if (stored == nullptr || element_count(*stored) != layer.outputs() || stored->dims().empty() ||
      *stored->dims().rbegin() != layer.outputs())
    return std::nullopt;
  std::vector<float> numbers = floats_of(read_stored(model, *stored));
  return std::ranges::all_of(numbers, [](float each) { return std::isfinite(each); })
             ? std::optional(std::move(numbers))
             : std::nullopt;
}

RoundedWeights::RoundedWeights(Model& model, const Readers& integer, const Calibration& calibration,
                               ShouldStop should_stop)
    : model_(model), calibration_(calibration), should_stop_(std::move(should_stop)) {
  // A Mul takes about a tenth of the time of the layer after it.
  constexpr double least_gain = 2;
  for (const auto& [watched, readers] : readers_by_input(integer, calibration)) {
    if (should_stop_ && should_stop_()) throw Cancelled();
    const std::vector<float> divisors =
        equalizing_divisors(model, readers, *calibration.of_input(*readers.front()), least_gain);
    for (const WeightedLayer* each : readers) divisors_[each] = divisors;
  }
}

std::span<const float> RoundedWeights::divisors(const WeightedLayer& layer) const {
  const auto found = divisors_.find(&layer);
  return found != divisors_.end() ? found->second : std::span<const float>();
}

/// A bias is an int32 on the scale of the products, so a channel of tiny weights needs a coarser scale than
/// they do. There is room for the input's own scale to come out finer than is assumed here.
std::vector<float> RoundedWeights::least_scales(const WeightedLayer& layer,
                                                std::span<const float> divisors) const {
  constexpr float largest_bias = 0x1p27F;
  const float input_scale = grid_over(calibration_.of_input(layer)->whole(divisors)).scale;
  std::vector<float> scales = *bias_of(model_, layer);
  for (float& each : scales) each = std::abs(each) / input_scale / largest_bias;
  return scales;
}

const ByteWeight* RoundedWeights::bytes(const WeightedLayer& layer, LayerForm form, bool is_equalized) {
  const bool is_for_kernel = form != LayerForm::Stored;
  const ValueStatistics* input = calibration_.of_input(layer);
  const bool is_fitted = is_equalized || (input != nullptr && !is_op(layer.node, "MatMul"));
  const auto [known, is_new] =
      bytes_.try_emplace(Key(layer.weight, layer.kind, layer.is_by_outer, is_for_kernel, is_equalized,
                             is_fitted ? layer.node : nullptr));
  std::optional<ByteWeight>& weight = known->second;
  if (is_new) {
    if (should_stop_ && should_stop_()) throw Cancelled();
    ByteRounding how{is_fitted ? input : nullptr, is_equalized ? divisors(layer) : std::span<const float>(),
                     is_for_kernel};
    if (form == LayerForm::Static) how.least_scales = least_scales(layer, how.divisors);
    weight = round_to_bytes(model_, layer, how);
    if (weight) store_new_weight(model_, weight->integers);
  }
  return weight ? &*weight : nullptr;
}

const NibbleWeight* RoundedWeights::nibbles(const WeightedLayer& layer) {
  const auto [known, is_new] =
      nibbles_.try_emplace(Key(layer.weight, layer.kind, layer.is_by_outer, false, false, nullptr));
  std::optional<NibbleWeight>& weight = known->second;
  if (is_new) weight = round_to_nibbles(model_, layer, calibration_.of_input(layer), should_stop_);
  if (is_new && weight) {
    for (TensorProto* each : {&weight->integers, &weight->scales, &weight->zero_points})
      store_new_weight(model_, *each);
  }
  return weight ? &*weight : nullptr;
}

}  // namespace onnx_lsp
