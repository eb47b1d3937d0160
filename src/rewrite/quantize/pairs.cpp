#include "onnx_lsp/rewrite/quantize/pairs.h"

#include "onnx_lsp/rewrite/precision/precision.h"

namespace onnx_lsp {
namespace {

constexpr int largest_uint8 = 255;
constexpr float unbounded = std::numeric_limits<float>::infinity();

bool copies_elements(const Node& node) {
  return (is_op(&node, "MaxPool") && node.outputs.size() == 1) ||
         (is_op(&node, "Resize") && text_of(node, "mode") == "nearest" &&
          text_of(node, "coordinate_transformation_mode") != "tf_crop_and_resize");
}

bool has_byte_kernel(const Node& node) {
  return copies_elements(node) || is_op(&node, "Add Concat GlobalAveragePool LeakyRelu");
}

const Value& paired_result(const Draft& draft, const Node& node) {
  return copies_elements(node) ? *node.outputs.front() : after_clamp(draft, node);
}

/// Gives the interval outside which a node gives the same for any element of `value`, to a ten-thousandth.
Interval interval_told_apart(const Draft& draft, const Node& node, const Value& value) {
  constexpr float sigmoid_end = 9.2F;
  constexpr float swish_end = 12;
  const auto is_sigmoid_of_value = [&](const Value* each) {
    return is_op(each->producer, "Sigmoid") && each->producer->inputs[0] == &value;
  };
  if (is_op(&node, "Mul") && std::ranges::any_of(node.inputs, is_sigmoid_of_value))
    return {-swish_end, unbounded};
  if (is_op(&node, "Sigmoid")) return {-sigmoid_end, sigmoid_end};
  if (is_op(&node, "Tanh")) return {-5, 5};
  if (is_op(&node, "Relu")) return {0, unbounded};
  if (is_op(&node, "HardSwish")) return {-3, unbounded};
  if (is_op(&node, "Gelu")) return {-4, unbounded};
  if (is_op(&node, "HardSigmoid") && real_of(node, "alpha") > 0) {
    const double slope = real_of(node, "alpha");
    const double offset = real_of(node, "beta");
    return {static_cast<float>(-offset / slope), static_cast<float>((1 - offset) / slope)};
  }
  if (is_op(&node, "Clip") && node.inputs[0] == &value)
    return {static_cast<float>(draft.uniform(input_of(node, 1)).value_or(-unbounded)),
            static_cast<float>(draft.uniform(input_of(node, 2)).value_or(unbounded))};
  return {-unbounded, unbounded};
}

}  // namespace

const Value& after_clamp(const Draft& draft, const Node& node) {
  const Value& result = *node.outputs.front();
  const Node* next = is_used_once(result) ? result.uses.front().node : nullptr;
  const bool clamps =
      is_op(next, "Relu") || (is_op(next, "Clip") && draft.uniform(input_of(*next, 1)) == 0 &&
                              (input_of(*next, 2) == nullptr || draft.uniform(input_of(*next, 2)) > 0));
  return clamps && next->scope == node.scope && result_of(*next) != nullptr ? *result_of(*next) : result;
}

PairedValues find_paired_values(const Draft& draft, const std::vector<bool>& is_integer,
                                absl::FunctionRef<bool(const Node&, const Value&)> may_pair) {
  const auto& nodes = draft.index().main().nodes;
  // A node is worth computing in bytes only if they lead on to an integer layer.
  std::vector<bool> takes_bytes = is_integer;
  for (const Node* node : nodes | std::views::reverse) {
    if (!has_byte_kernel(*node) || !is_float32(draft, result_of(*node))) continue;
    const Value& result = paired_result(draft, *node);
    takes_bytes[node->id] =
        may_pair(*node, result) && result.returns.empty() &&
        std::ranges::any_of(result.uses, [&](const Use& use) { return takes_bytes[use.node->id]; });
  }
  PairedValues paired;
  for (const Node* node : nodes) {
    if (!takes_bytes[node->id] || is_op(node, "Gemm")) continue;
    const auto data = std::span(node->inputs).first(copies_elements(*node) ? 1 : node->inputs.size());
    if (!is_integer[node->id] &&
        !std::ranges::all_of(data, [&](const Value* each) { return paired.contains(each); }))
      continue;
    const Value& result = paired_result(draft, *node);
    const Value* source = copies_elements(*node) ? paired.at(data.front()) : &result;
    paired[&result] = source;
  }
  return paired;
}

ByteGrid grid_over(Interval interval) {
  const float width = interval.high - interval.low;
  // A value that was 0 on all samples may not be on other inputs.
  if (width < 1e-12F) return {1.0F / largest_uint8};
  const int zero_point = std::clamp(static_cast<int>(std::lround(-interval.low / width * largest_uint8)),
                                    interval.low < 0 ? 1 : 0, largest_uint8 - (interval.high > 0 ? 1 : 0));
  return {std::max(-interval.low / static_cast<float>(std::max(zero_point, 1)),
                   interval.high / static_cast<float>(std::max(largest_uint8 - zero_point, 1))),
          zero_point};
}

ByteGrid grid_of_result(const Draft& draft, const Value& value, const ValueStatistics& statistics) {
  Interval needed = value.returns.empty() ? Interval() : Interval{-unbounded, unbounded};
  for (const Use& use : value.uses) {
    const Interval own = interval_told_apart(draft, *use.node, value);
    needed = {std::min(needed.low, own.low), std::max(needed.high, own.high)};
  }
  const Interval seen = statistics.clipped();
  ByteGrid grid = grid_over({std::max(seen.low, needed.low), std::min(seen.high, needed.high)});
  // A runtime drops a Clip only if the grid does not pass its bound, not even in the last bit.
  if (is_op(value.producer, "Clip")) {
    const double bound = draft.uniform(input_of(*value.producer, 2)).value_or(unbounded);
    grid.scale = std::min(grid.scale, std::nextafter(static_cast<float>(bound / largest_uint8), 0.0F));
  }
  return grid;
}

}  // namespace onnx_lsp
