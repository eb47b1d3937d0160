// Rounds a weight to int8.

#include "onnx_lsp/rewrite/quantize/rounding.h"
#include "onnx_lsp/storage/weights.h"

namespace onnx_lsp {
namespace {

constexpr float largest_byte = 127;
/// A channel of zeros gets this scale, since a runtime may divide by it.
constexpr float least_scale = 1e-20F;

/// On x86 without VNNI, a kernel multiplies the input's bytes, of up to 255, by the weights of two
/// neighbouring channels, and adds the two products in 16 bits, which saturate. That cannot happen if the two
/// weights add up to at most 128 in magnitude, which costs far less than the whole bit that halving each
/// would. So this widens the range of each channel of the result to the largest such sum.
void make_room_for_pairs(const WeightedLayer& layer, std::span<const float> weight,
                         std::vector<float>& ranges) {
  // A depthwise kernel widens its bytes first.
  if (layer.is_depthwise()) return;
  const std::int64_t count = layer.inputs() / layer.groups;
  // With an odd number of channels, a pair may have its two halves in different places of the window.
  if (count % 2 != 0 && layer.window > 1) {
    for (float& each : ranges) each *= 2;
    return;
  }
  const std::int64_t stride = layer.is_by_outer ? layer.window : layer.inner;
  layer.for_each_element([&](std::int64_t at, std::int64_t input, std::int64_t output) {
    if ((layer.groups > 1 ? input % count : input) % 2 != 0)
      ranges[output] = std::max(ranges[output], std::abs(weight[at] + weight[at - stride]));
  });
}

}  // namespace

std::optional<ByteWeight> round_to_bytes(const Model& model, const WeightedLayer& layer,
                                         const ByteRounding& how) {
  std::vector<float> weight = floats_of(read_stored(model, *layer.stored));
  std::vector<float> scales(layer.outputs());
  bool is_finite = true;
  layer.for_each_element([&](std::int64_t at, std::int64_t input, std::int64_t output) {
    if (!how.divisors.empty()) weight[at] *= how.divisors[input];
    is_finite &= std::isfinite(2 * weight[at]);
    scales[output] = std::max(scales[output], std::abs(weight[at]));
  });
  if (!is_finite) return std::nullopt;
  if (how.is_for_kernel) make_room_for_pairs(layer, weight, scales);
  for (size_t at = 0; at < scales.size(); ++at)
    scales[at] =
        std::max(scales[at] / largest_byte,
                 how.least_scales.empty() ? least_scale : std::max(least_scale, how.least_scales[at]));

  std::vector<float> means = how.input != nullptr ? how.input->mean : std::vector<float>();
  for (size_t at = 0; at < means.size() && !how.divisors.empty(); ++at) means[at] /= how.divisors[at];
  std::vector<float> drift(means.empty() ? 0 : scales.size());
  std::string bytes(weight.size(), '\0');
  const bool is_product = layer.kind == LayerKind::Product;
  layer.for_each_element([&](std::int64_t at, std::int64_t input, std::int64_t output) {
    const float rounded = nearest_integer(weight[at] / scales[output]);
    bytes[is_product ? (input * layer.outputs()) + output : at] =
        static_cast<char>(static_cast<int>(rounded));
    if (!means.empty()) drift[output] += ((rounded * scales[output]) - weight[at]) * means[input];
  });
  const Integers sizes = is_product ? Integers{layer.inputs(), layer.outputs()}
                                    : Integers(layer.stored->dims().begin(), layer.stored->dims().end());
  return ByteWeight{tensor_of_bytes(std::move(bytes), TensorProto::INT8, sizes), std::move(scales),
                    std::move(drift)};
}

}  // namespace onnx_lsp
