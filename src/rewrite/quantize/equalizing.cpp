#include "onnx_lsp/rewrite/quantize/equalizing.h"

#include <numeric>

#include "onnx_lsp/rewrite/simplify/affine.h"
#include "onnx_lsp/storage/weights.h"

namespace onnx_lsp {
namespace {

/// A channel is divided by its range to one of these powers. With 1 they would all fill the range, and any
/// would be clipped on an input that is larger in that channel than the samples were.
constexpr std::array equalizing_powers{0.0F, 0.25F, 0.5F, 0.7F};
constexpr float least_channel_divisor = 1.0F / 16;
/// A weight has about this many steps on either side of 0, once there is room for the sums of pairs.
constexpr double weight_steps = 100;
constexpr double input_steps = 255;

std::vector<float> divisors_at(const ValueStatistics& input, float power) {
  const Interval all = input.whole();
  std::vector<float> divisors(input.least.size(), 1);
  for (size_t at = 0; at < divisors.size() && all.high > all.low; ++at) {
    const float share = std::max(-input.least[at], input.greatest[at]) / std::max(-all.low, all.high);
    divisors[at] = std::max(least_channel_divisor, std::pow(share, power));
  }
  return divisors;
}

/// Estimates the power of the noise in a layer's result, up to a constant, if each rounding is independent.
double expected_noise(const WeightedLayer& layer, std::span<const float> weight, const ValueStatistics& input,
                      std::span<const float> divisors) {
  std::vector<float> divided_squares(divisors.size());
  for (size_t at = 0; at < divisors.size(); ++at)
    divided_squares[at] = input.mean_square[at] / (divisors[at] * divisors[at]);
  std::vector<float> ranges(layer.outputs());
  std::vector<float> squares_read(layer.outputs());
  double weight_squares = 0;
  layer.for_each_element([&](std::int64_t at, std::int64_t from, std::int64_t to) {
    const float scaled = weight[at] * divisors[from];
    weight_squares += scaled * scaled;
    ranges[to] = std::max(ranges[to], std::abs(scaled));
    squares_read[to] += divided_squares[from];
  });
  const Interval divided = input.whole(divisors);
  double noise = weight_squares * std::pow((divided.high - divided.low) / input_steps, 2);
  for (size_t at = 0; at < ranges.size(); ++at)
    noise += squares_read[at] * std::pow(ranges[at] / weight_steps, 2);
  return noise;
}

/// Finds the node that makes a value, past those for which `f(x / d)` is `f(x) / d` at any positive `d`.
const Node* maker_past_homogeneous(const Value& value) {
  const Node* maker = value.producer;
  while (is_op(maker, "Relu LeakyRelu MaxPool"))
    maker =
        maker->outputs.size() == 1 && is_used_once(*maker->inputs[0]) ? maker->inputs[0]->producer : nullptr;
  return maker;
}

}  // namespace

std::map<WatchedValue, Readers> readers_by_input(const Readers& layers, const Calibration& calibration) {
  std::map<WatchedValue, Readers> readers;
  for (const WeightedLayer* layer : layers) {
    if (calibration.of_input(*layer) != nullptr) readers[input_watched(*layer)].push_back(layer);
  }
  return readers;
}

std::vector<float> equalizing_divisors(const Model& model, const Readers& readers,
                                       const ValueStatistics& input, double least_gain) {
  std::array<double, equalizing_powers.size()> noises{};
  for (const WeightedLayer* layer : readers) {
    const std::vector<float> weight = floats_of(read_stored(model, *layer->stored));
    for (size_t at = 0; at < noises.size(); ++at)
      noises[at] += expected_noise(*layer, weight, input, divisors_at(input, equalizing_powers[at]));
  }
  const auto best = std::ranges::min_element(noises);
  return *best * least_gain < noises.front() ? divisors_at(input, equalizing_powers[best - noises.begin()])
                                             : std::vector<float>();
}

bool gains_from_row_scales(const WeightedLayer& layer, const ValueStatistics* input) {
  // The extra nodes take about a twentieth of the layer's time.
  constexpr double least_gain = 1.8;
  // The product of a gate and a value has the longest tails in a transformer.
  const Node* maker = layer.data().producer;
  if (input == nullptr)
    return is_op(maker, "Mul") &&
           std::ranges::any_of(maker->inputs,
                               [](const Value* each) { return is_op(each->producer, "Gelu Mul Swish"); }) &&
           std::ranges::any_of(maker->inputs,
                               [](const Value* each) { return is_op(each->producer, "MatMul"); });
  // Both noises are relative to the signal. A weight's largest element is about four times its usual one.
  const Interval all = input->whole();
  const double mean_square = std::accumulate(input->mean_square.begin(), input->mean_square.end(), 0.0) /
                             static_cast<double>(input->mean_square.size());
  const double steps = input_steps * std::max(-all.low, all.high) / (all.high - all.low);
  const auto noise = [&](double peak_square) {
    return (peak_square / (steps * steps) / mean_square) + std::pow(4 / weight_steps, 2);
  };
  return noise(input->peak_square) > least_gain * noise(input->row_peak_square);
}

bool equalize_across_layers(Draft& draft, const Readers& layers, const Calibration& calibration) {
  constexpr double least_gain = 1.1;
  struct Scaling {
    LinearLayer layer;
    Affine before;
    Affine after;
  };
  std::map<size_t, Scaling> scalings;
  for (const WeightedLayer* each : layers) {
    if (const auto linear =
            each->kind == LayerKind::Convolution ? LinearLayer::of(draft, each->node) : std::nullopt)
      scalings.emplace(each->node->id, Scaling{*linear});
  }
  absl::flat_hash_set<const Value*> scaled;
  const auto can_scale = [&](const Node* node) { return node != nullptr && scalings.contains(node->id); };
  for (const auto& [watched, readers] : readers_by_input(layers, calibration)) {
    const Value& value = readers.front()->data();
    const Node* maker = maker_past_homogeneous(value);
    if (!can_scale(maker) || !value.returns.empty() || value.uses.size() != readers.size() ||
        !std::ranges::all_of(readers, can_scale, &WeightedLayer::node))
      continue;
    const std::vector<float> divisors =
        equalizing_divisors(draft.model(), readers, *calibration.of_input(*readers.front()), least_gain);
    if (divisors.empty()) continue;
    for (const WeightedLayer* each : readers)
      scalings.at(each->node->id).before.scale.assign(divisors.begin(), divisors.end());
    std::vector<double>& inverses = scalings.at(maker->id).after.scale = {};
    for (const float each : divisors) inverses.push_back(1.0 / each);
    for (const Value* each = &value; scaled.insert(each).second && each->producer != maker;)
      each = each->producer->inputs[0];
    draft.count("values equalised across layers");
  }
  for (auto& [id, scaling] : scalings) {
    if (!scaling.before.scales() && !scaling.after.scales()) continue;
    const auto nodes = draft.index().nodes();
    const Node& node = nodes[id];
    auto folded = scaling.layer.folded(draft, scaling.before, scaling.after);
    if (!folded) throw Refusal(node, "its weights are too near the end of float32's range to be quantised");
    draft.change(node) = std::move(*folded);
  }
  // A comparison with the original pairs values by their names, and these no longer hold what they did.
  for (const Value* value : draft.index().main().values) {
    if (!scaled.contains(value)) continue;
    const std::string name = draft.names().take(fmt::format("{}_equalized", value->name));
    draft.change(*value->producer).set_output(value->position, name);
    for (const Use& use : value->uses) draft.change(*use.node).set_input(use.input, name);
    draft.undeclare(*value);
  }
  return !draft.is_empty();
}

}  // namespace onnx_lsp
