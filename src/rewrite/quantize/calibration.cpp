#include "onnx_lsp/rewrite/quantize/calibration.h"

#include "onnx_lsp/editing/node_writer.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/runtime/probes.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// No more peaks than this are remembered on either side of 0, so no more are ever clipped.
constexpr size_t most_peaks = 256;
/// A channel's peak hides the large elements around it, so clipping it is taken to cost this many times its
/// own error.
constexpr double elements_of_a_peak = 4;
constexpr double steps_of_a_byte = 255;

/// Replaces an Identity by the nodes that reduce its input to a table. That has a row each for the least, the
/// greatest, the mean and the mean square of the channels. If those are the last axis, the mean square of the
/// rows' peaks follows.
void write_reductions(Draft& draft, const Node& node, bool is_channel_last) {
  NodeWriter add(draft, node);
  std::string x = node.proto->input(0);
  if (draft.facts(node.inputs[0]).dtype != TensorProto::FLOAT) x = add.cast(x, TensorProto::FLOAT);
  x = is_channel_last ? add("Flatten", {x}, {onnx::MakeAttribute("axis", std::int64_t{-1})})
                      : add("Reshape", {x, add.integers({0, 0, -1})});
  const Integers axes = is_channel_last ? Integers{0} : Integers{0, 2};
  Names parts{add.reduce("ReduceMin", x, axes), add.reduce("ReduceMax", x, axes),
              add.reduce("ReduceMean", x, axes)};
  const std::string squares = add("Mul", {x, x});
  parts.push_back(add.reduce("ReduceMean", squares, axes));
  if (is_channel_last) parts.push_back(add.reduce("ReduceMean", add.reduce("ReduceMax", squares, {1}), axes));
  add.finish({add.concat(parts, 1)});
}

/// Copies a model, with two outputs for each of some values in the place of its own: its table and its size.
Model reducing_model(const Draft& original, const std::set<WatchedValue>& values,
                     const ShouldStop& should_stop) {
  Draft::State state = original.copy();
  FreshNames names(state.model.proto());
  GraphProto& graph = *state.model.proto().mutable_graph();
  graph.clear_output();
  for (const std::string& name : values | std::views::keys) {
    for (const auto& [op, dtype] :
         {std::pair("Identity", TensorProto::FLOAT), {"Size", TensorProto::INT64}}) {
      NodeProto& node = *graph.add_node();
      node.set_op_type(op);
      node.add_input(name);
      node.add_output(names.take("calibrated"));
      onnx::ValueInfoProto& output = *graph.add_output();
      output.set_name(node.output(0));
      output.mutable_type()->mutable_tensor_type()->set_elem_type(dtype);
    }
  }
  Draft draft(std::move(state), should_stop);
  for (size_t at = 0; const bool is_channel_last : values | std::views::values)
    write_reductions(draft, *draft.index().main().outputs[2 * at++]->producer, is_channel_last);
  draft.commit(true);
  return draft.release().model;
}

void add_peaks(std::vector<float>& peaks, std::span<const float> extremes, float sign) {
  const float bar = peaks.size() < most_peaks ? 0 : peaks.back();
  for (const float each : extremes) {
    if (sign * each > bar) peaks.push_back(sign * each);
  }
  std::ranges::sort(peaks, std::greater());
  peaks.resize(std::min(peaks.size(), most_peaks));
}

/// Returns false if the value is not finite, or has other channels than before.
bool add_sample(ValueStatistics& all, const TensorProto& table, double elements) {
  if (elements == 0) return true;
  const std::vector<float> numbers = floats_of(table);
  const size_t channels = numbers.size() / 4;
  if (!std::ranges::all_of(numbers, [](float each) { return std::isfinite(each); }) ||
      (all.samples > 0 && channels != all.least.size()))
    return false;
  for (auto* list : {&all.least, &all.greatest, &all.mean, &all.mean_square}) list->resize(channels);
  ++all.samples;
  all.elements += elements;
  const auto share = static_cast<float>(elements / all.elements);
  for (size_t at = 0; at < channels; ++at) {
    all.least[at] = std::min(all.least[at], numbers[at]);
    all.greatest[at] = std::max(all.greatest[at], numbers[channels + at]);
    all.mean[at] += share * (numbers[(2 * channels) + at] - all.mean[at]);
    all.mean_square[at] += share * (numbers[(3 * channels) + at] - all.mean_square[at]);
  }
  if (numbers.size() > 4 * channels) {
    const auto [least, greatest] = std::ranges::minmax(std::span(numbers).first(2 * channels));
    all.peak_square += share * (std::pow(std::max(-least, greatest), 2) - all.peak_square);
    all.row_peak_square += share * (numbers.back() - all.row_peak_square);
  }
  add_peaks(all.lowest, std::span(numbers).first(channels), -1);
  add_peaks(all.highest, std::span(numbers).subspan(channels, channels), 1);
  return true;
}

/// Chooses one end of an interval, whose other end is `other_side` from 0. The error of rounding is a
/// twelfth of a step's square for each element.
float best_bound(std::span<const float> peaks, float other_side, double elements) {
  float best = 0;
  double least_error = INFINITY;
  for (size_t count = 0; count < peaks.size(); ++count) {
    const double step = (double{peaks[count]} + other_side) / steps_of_a_byte;
    double error = elements * step * step / 12;
    for (const float peak : peaks.first(count))
      error += elements_of_a_peak * std::pow(peak - peaks[count], 2);
    if (error < least_error) best = peaks[count];
    least_error = std::min(least_error, error);
  }
  return best;
}

}  // namespace

Interval ValueStatistics::whole(std::span<const float> divisors) const {
  Interval all;
  for (size_t at = 0; at < least.size(); ++at) {
    const float divisor = divisors.empty() ? 1 : divisors[at];
    all = {std::min(all.low, least[at] / divisor), std::max(all.high, greatest[at] / divisor)};
  }
  return all;
}

Interval ValueStatistics::clipped() const {
  const Interval all = whole();
  return {-best_bound(lowest, all.high, elements), best_bound(highest, -all.low, elements)};
}

Calibration::Calibration(const Draft& draft, const std::set<WatchedValue>& values,
                         std::span<const std::pair<std::string, std::string>> names_and_files,
                         const RewriteHost& host) {
  if (values.empty() || names_and_files.empty()) return;
  const ShouldStop& should_stop = host.progress.should_stop;
  const StagedModel staged(reducing_model(draft, values, should_stop), Placing::AsTheyAre, should_stop);
  const ScratchFolder folder;
  PlainRun run{.model = staged.path(), .optimization = Optimization::Basic, .folder = folder.path().string()};
  std::ranges::copy(names_and_files | std::views::values, std::back_inserter(run.inputs));
  const PlainResults results = host.run_plain(run);
  if (!results.load_failure.empty() || !results.limit.empty())
    throw Error("the model cannot be calibrated: {}{}", reworded(draft.index(), results.load_failure),
                results.limit);
  for (const WatchedValue& each : values) statistics_[each];
  for (size_t sample = 0; sample < results.outcomes.size(); ++sample) {
    const PlainOutcome& outcome = results.outcomes[sample];
    if (!outcome.failure.empty())
      throw Error("the model fails on the sample {}: {}", quote(names_and_files[sample].first),
                  reworded(draft.index(), outcome.failure));
    const Tensors outputs = read_tensors(outcome.outputs);
    for (size_t at = 0; const WatchedValue& each : values) {
      const auto known = statistics_.find(each);
      const double elements = real_at(outputs.at(at + 1).raw_data(), TensorProto::INT64, 0);
      if (known != statistics_.end() && !add_sample(known->second, outputs[at], elements))
        statistics_.erase(known);
      at += 2;
    }
  }
}

const ValueStatistics* Calibration::find(const Value& value, const WatchedValue& key) const {
  const auto found = statistics_.find(key);
  return value.scope->owner == nullptr && found != statistics_.end() && found->second.samples > 0
             ? &found->second
             : nullptr;
}

const ValueStatistics* Calibration::of_image(const Value& value) const {
  return find(value, {std::string(value.name), false});
}

const ValueStatistics* Calibration::of_input(const WeightedLayer& layer) const {
  if (layer.kind != LayerKind::Convolution && layer.kind != LayerKind::Product) return nullptr;
  const ValueStatistics* found = find(layer.data(), input_watched(layer));
  return found != nullptr && std::ssize(found->least) == layer.inputs() &&
                 integer_of(*layer.node, "transA") == 0
             ? found
             : nullptr;
}

}  // namespace onnx_lsp
