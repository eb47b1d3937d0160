// Does the arithmetic on a layer's weight and bias that takes an affine step in.

#include <absl/strings/strip.h>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/rewrite/simplify/affine.h"

namespace onnx_lsp {
namespace {

/// A weight is held in memory twice while it is scaled, so one of more bytes than this is left as it is.
constexpr std::uint64_t largest_scaled = UINT64_C(64) << 20;
constexpr std::uint64_t largest_copied = UINT64_C(16) << 10;
/// A shift that centres an input cancels in the layer's sum. Past this, that would cost the result its
/// digits.
constexpr double largest_shifted_sum = 1e3;

std::string folded_name(std::string_view name) {
  return std::string(absl::StripSuffix(name, "_folded")) + "_folded";
}

}  // namespace

TensorProto tensor_of_list(std::span<const double> list, int dtype, std::int64_t more_axes) {
  TensorProto tensor;
  tensor.set_data_type(dtype);
  if (list.size() > 1 || more_axes >= 0) tensor.add_dims(std::ssize(list));
  for (std::int64_t axis = 0; axis < more_axes; ++axis) tensor.add_dims(1);
  for (const double each : list) append_number(tensor, each);
  return tensor;
}

std::optional<LinearLayer> LinearLayer::of(const Draft& draft, const Node* node, bool may_copy) {
  if (!is_op(node, "Conv ConvTranspose Gemm MatMul") || draft.is_edited(*node)) return std::nullopt;
  const TensorProto* weight = draft.constants().stored(node->inputs[1]);
  const bool is_product = is_op(node, "Gemm MatMul");
  if (weight == nullptr || (is_product ? weight->dims_size() != 2 : weight->dims_size() < 3) ||
      byte_size(*weight).value_or(0) == 0 ||
      byte_size(*weight) > (may_copy || is_used_once(*node->inputs[1]) ? largest_scaled : largest_copied))
    return std::nullopt;
  LinearLayer layer;
  layer.node_ = node;
  layer.sizes_.assign(weight->dims().begin(), weight->dims().end());
  layer.groups_ = integer_of(*node, "group", 1);
  layer.window_ = *element_count(*weight) / layer.sizes_[0] / layer.sizes_[1];
  layer.is_by_input_ = !is_op(node, "Conv") && integer_of(*node, "transB") == 0;
  if (layer.groups_ < 1 || layer.sizes_[0] % layer.groups_ != 0) return std::nullopt;
  (layer.is_by_input_ ? layer.inputs_ : layer.outputs_) = layer.sizes_[0];
  (layer.is_by_input_ ? layer.outputs_ : layer.inputs_) = layer.sizes_[1] * layer.groups_;
  const TensorProto* bias = draft.constants().stored(input_of(*node, 2));
  const bool has_plain_bias =
      bias != nullptr && (element_count(*bias) == 1 || (element_count(*bias) == layer.outputs_ &&
                                                        *bias->dims().rbegin() == layer.outputs_));
  return input_of(*node, 2) == nullptr || has_plain_bias ? std::optional(layer) : std::nullopt;
}

bool LinearLayer::fits(const Affine& step, bool is_before) const {
  const std::int64_t channel_axis =
      is_before && integer_of(*node_, "transA") != 0 ? -2 : 1 - std::ssize(sizes_);
  return step.axis == 0 ||
         (step.axis == channel_axis &&
          std::max(std::ssize(step.scale), std::ssize(step.shift)) == (is_before ? inputs_ : outputs_));
}

bool LinearLayer::takes_shift_before() const {
  const Integers pads = integers_of(*node_, "pads");
  return !is_op(node_, "ConvTranspose") && std::ranges::count(pads, 0) == std::ssize(pads) &&
         (window_ == 1 || !text_of(*node_, "auto_pad").starts_with("SAME"));
}

std::pair<std::int64_t, std::int64_t> LinearLayer::channels_at(std::int64_t element) const {
  const std::int64_t first = element / window_ / sizes_[1];
  const std::int64_t second = (first / (sizes_[0] / groups_) * sizes_[1]) + (element / window_ % sizes_[1]);
  return is_by_input_ ? std::pair(first, second) : std::pair(second, first);
}

std::optional<NodeProto> LinearLayer::folded(Draft& draft, const Affine& before, Affine& after) const {
  const TensorProto weight = *draft.constant(node_->inputs[1]);
  const auto old_bias = draft.constant(input_of(*node_, 2));
  const int dtype = weight.data_type();
  const bool is_gemm = is_op(node_, "Gemm");
  const double alpha = is_gemm ? real_of(*node_, "alpha") : 1;
  std::vector<double> bias(outputs_);
  for (std::int64_t at = 0; at < outputs_ && old_bias; ++at)
    bias[at] = (is_gemm ? real_of(*node_, "beta") : 1) *
               real_at(old_bias->raw_data(), dtype, at % *element_count(*old_bias));
  TensorProto scaled;
  scaled.set_data_type(dtype);
  *scaled.mutable_dims() = weight.dims();
  scaled.mutable_raw_data()->reserve(weight.raw_data().size());
  bool is_finite = true;
  std::vector<double> shifted_sums(outputs_);
  for (std::int64_t start = 0, count = *element_count(weight); start < count; start += window_) {
    const auto [input, output] = channels_at(start);
    const double factor = before.scale_at(input) * after.scale_at(output);
    for (std::int64_t at = start; at < start + window_; ++at) {
      const double element = real_at(weight.raw_data(), dtype, at);
      shifted_sums[output] += alpha * element * before.shift_at(input);
      is_finite &= std::abs(element * factor) <= std::numeric_limits<float>::max();
      append_number(scaled, element * factor);
    }
  }
  for (std::int64_t at = 0; at < outputs_; ++at) {
    if (std::abs(shifted_sums[at]) > largest_shifted_sum) return std::nullopt;
    bias[at] = ((bias[at] + shifted_sums[at]) * after.scale_at(at)) + after.shift_at(at);
    is_finite &= std::abs(bias[at]) <= std::numeric_limits<float>::max();
  }
  if (!is_finite) return std::nullopt;
  NodeProto node = *node_->proto;
  const std::string stem = node.input(1);
  if (before.scales() || after.scales())
    node.set_input(1, draft.add_constant(folded_name(stem), std::move(scaled)));
  after = {.shift = std::move(bias), .axis = -1};
  if (!has_room_for_bias()) return node;
  take_attribute(node, "beta");
  // Before opset 11, a Gemm must have a bias.
  if (old_bias || after.shifts())
    set_input(node, 2,
              draft.add_constant(old_bias ? folded_name(node.input(2)) : stem + "_bias",
                                 tensor_of_list(after.shift, dtype)));
  after = {};
  return node;
}

}  // namespace onnx_lsp
