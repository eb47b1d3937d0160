#include "onnx_lsp/rewrite/quantize/forms.h"

#include "onnx_lsp/editing/node_writer.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/rewrite/quantize/pairs.h"

namespace onnx_lsp {
namespace {

AttributeProto axis_is(std::int64_t axis) { return onnx::MakeAttribute("axis", axis); }

/// Gives the shape in which a layer's scales broadcast over its weight.
Integers broadcast_scales(const WeightedLayer& layer) {
  if (layer.kind == LayerKind::Product) return {layer.outputs()};
  Integers sizes(layer.stored->dims_size(), 1);
  if (is_op(layer.node, "LSTM GRU RNN")) return {layer.stored->dims(0), layer.stored->dims(1), 1};
  sizes[layer.is_by_outer ? 0 : 1] = layer.outputs();
  return sizes;
}

class FormWriter {
 public:
  FormWriter(Draft& draft, const QuantizedLayers& known) : draft_(draft), known_(known) {}

  void run(std::span<const LayerForm> forms) {
    is_static_.resize(draft_.index().nodes().size());
    for (size_t at = 0; at < forms.size(); ++at) {
      if (forms[at] == LayerForm::Static) is_static_[known_.layers[at].node->id] = true;
    }
    paired_ = find_paired_values(draft_, is_static_, [&](const Node& node, const Value& result) {
      return !known_.is_pinned[node.id] && !known_.is_pinned[result.producer->id] &&
             known_.calibration.of_image(result) != nullptr;
    });
    for (size_t at = 0; at < forms.size(); ++at) {
      const WeightedLayer& layer = known_.layers[at];
      const auto nodes = draft_.index().nodes();
      const Node& node = nodes[layer.node->id];
      switch (forms[at]) {
        case LayerForm::Float: break;
        case LayerForm::Stored: write_stored(layer, node); break;
        case LayerForm::Static: write_static(layer, node); break;
        case LayerForm::Dynamic: write_dynamic(layer, node); break;
        case LayerForm::Packed: write_packed(layer, node); break;
      }
    }
    for (const Value* value : draft_.index().main().values) {
      if (paired_.contains(value)) write_pair_after(*value);
    }
    draft_.commit();
  }

 private:
  /// Adds a tensor once, however many layers read it. `owner` stands for its elements.
  std::string shared(const void* owner, const WeightedLayer& layer, std::string_view suffix,
                     absl::FunctionRef<TensorProto()> make) {
    std::string& name = shared_[{owner, std::string(suffix)}];
    if (name.empty()) name = draft_.add_constant(fmt::format("{}_{}", layer.weight->name, suffix), make());
    return name;
  }

  std::string integers_name(const WeightedLayer& layer, const ByteWeight& weight) {
    return shared(&weight, layer, "int8", [&] { return weight.integers; });
  }

  std::string scales_name(const WeightedLayer& layer, const ByteWeight& weight, int dtype,
                          const Integers& sizes) {
    return shared(&weight, layer, "scale", [&] { return tensor_of_floats(weight.scales, dtype, sizes); });
  }

  /// Has a node read a new weight, which for a product has the channels of its input first.
  NodeProto& set_weight(const WeightedLayer& layer, const Node& node, const std::string& name) {
    NodeProto& changed = draft_.change(node);
    changed.set_input(layer.position, name);
    take_attribute(changed, "transB");
    return changed;
  }

  /// Gives a layer's bias, less what rounding its weight adds on average.
  std::optional<std::vector<float>> corrected_bias(const WeightedLayer& layer,
                                                   const ByteWeight& weight) const {
    auto bias = weight.drift.empty() ? std::nullopt : bias_of(draft_.model(), layer);
    for (size_t at = 0; bias && at < bias->size(); ++at) (*bias)[at] -= weight.drift[at];
    return bias;
  }

  std::string add_bias(const WeightedLayer& layer, TensorProto bias) {
    return draft_.add_constant(fmt::format("{}_bias", layer.weight->name), std::move(bias));
  }

  /// A runtime folds a Cast and a Mul of constants as it loads the model, where it would run a
  /// DequantizeLinear each time.
  void write_stored(const WeightedLayer& layer, const Node& node) {
    if (layer.elements() < least_elements_quantized) return;
    const ByteWeight& weight = *known_.weights.bytes(layer, LayerForm::Stored, false);
    NodeWriter add(draft_, node);
    const std::string integers = integers_name(layer, weight);
    const std::string scales = scales_name(layer, weight, layer.dtype(), broadcast_scales(layer));
    if (layer.kind == LayerKind::Embedding) {
      const std::string& rows = node.proto->input(1);
      const std::string gathered = add.cast(add.gather(integers, rows), layer.dtype());
      add.finish({add("Mul", {gathered, add.gather(scales, rows)})});
      draft_.count("embeddings stored as int8");
      return;
    }
    NodeProto& changed = set_weight(layer, node, add("Mul", {add.cast(integers, layer.dtype()), scales}));
    if (const auto bias = corrected_bias(layer, weight))
      set_input(changed, 2, add_bias(layer, tensor_of_floats(*bias, layer.dtype(), {layer.outputs()})));
    draft_.count("weights stored as int8, for layers that compute in float");
  }

  void write_packed(const WeightedLayer& layer, const Node& node) {
    const NibbleWeight& weight = *known_.weights.nibbles(layer);
    NodeWriter add(draft_, node);
    Names parts{shared(&weight, layer, "int4", [&] { return weight.integers; }),
                shared(&weight, layer, "scale", [&] { return weight.scales; }),
                shared(&weight, layer, "zero_point", [&] { return weight.zero_points; })};
    const AttributeProto in_blocks = onnx::MakeAttribute("block_size", block_size);
    if (layer.kind == LayerKind::Product) {
      set_weight(layer, node, add("DequantizeLinear", parts, {axis_is(0), in_blocks}));
      draft_.count("weights of products packed as int4");
      return;
    }
    for (std::string& each : parts) each = add.gather(each, node.proto->input(1));
    const std::string low = add("BitwiseAnd", {parts[0], add.number(0xF, TensorProto::UINT8)});
    const std::string high = add("BitShift", {parts[0], add.number(4, TensorProto::UINT8)},
                                 {onnx::MakeAttribute("direction", std::string("RIGHT"))});
    parts[0] = add.concat({low, high}, -1);
    add.finish({add("DequantizeLinear", parts, {axis_is(-1), in_blocks})});
    draft_.count("embeddings packed as int4");
  }

  /// Gives the name of a layer's input as float32, with its channels divided if there are divisors.
  std::string equalized(const WeightedLayer& layer, const Node& node, std::span<const float> divisors) {
    NodeWriter add(draft_, node);
    std::string x = node.proto->input(0);
    if (layer.dtype() != TensorProto::FLOAT) x = add.cast(x, TensorProto::FLOAT);
    if (divisors.empty()) return x;
    std::vector<double> factors;
    for (const float each : divisors) factors.push_back(1.0 / each);
    draft_.count("inputs equalised by a Mul");
    return add("Mul", {x, add.numbers(factors, TensorProto::FLOAT, layer.stored->dims_size() - 2)});
  }

  /// Gives the names of an input's bytes, their scale and their zero point, and then of its rows' peaks if it
  /// is first divided by those.
  Names rounded_in_each_run(const WeightedLayer& layer, const Node& node, std::string x) {
    NodeWriter add(draft_, node);
    std::string peaks;
    if (gains_from_row_scales(layer, known_.calibration.of_input(layer))) {
      constexpr double least_peak = 1e-20;
      peaks = add("Max", {add.reduce("ReduceMax", add("Abs", {x}), {-1}),
                          add.number(least_peak, TensorProto::FLOAT)});
      x = add("Mul", {x, add("Reciprocal", {peaks})});
      draft_.count("inputs given a range for each row");
    }
    NodeProto rounding = draft_.new_node(node, "DynamicQuantizeLinear", {x});
    for (const char* part : {"_scale", "_zero_point"})
      rounding.add_output(draft_.names().take(node.proto->input(0) + part));
    Names names(rounding.output().begin(), rounding.output().end());
    draft_.prepend(node, std::move(rounding));
    if (!peaks.empty()) names.push_back(peaks);
    return names;
  }

  void write_dynamic(const WeightedLayer& layer, const Node& node) {
    const auto divisors = known_.weights.divisors(layer);
    const ByteWeight& weight = *known_.weights.bytes(layer, LayerForm::Dynamic, !divisors.empty());
    Names& input = dynamic_inputs_[{node.inputs[0], node.scope, !divisors.empty()}];
    if (input.empty()) input = rounded_in_each_run(layer, node, equalized(layer, node, divisors));
    NodeWriter add(draft_, node);
    const std::string sums = add.cast(
        add("MatMulInteger", {input[0], integers_name(layer, weight), input[2]}), TensorProto::FLOAT);
    const std::string scales = scales_name(layer, weight, TensorProto::FLOAT, {layer.outputs()});
    std::string y = add("Mul", {sums, add("Mul", {input[1], scales})});
    if (input.size() > 3) y = add("Mul", {y, input[3]});
    if (layer.dtype() != TensorProto::FLOAT) y = add.cast(y, layer.dtype());
    add.finish({input_of(node, 2) != nullptr ? add("Add", {y, node.proto->input(2)}) : y});
    draft_.count("layers made int8, with the range of each run");
  }

  /// Adds the scale and the zero point of a grid, and gives their names after `x`.
  Names with_grid(const std::string& x, std::string_view stem, ByteGrid grid) {
    return {
        x,
        draft_.add_constant(fmt::format("{}_scale", stem),
                            tensor_of_floats({&grid.scale, 1}, TensorProto::FLOAT, {})),
        draft_.add_constant(fmt::format("{}_zero_point", stem),
                            tensor_of_bytes({static_cast<char>(grid.zero_point)}, TensorProto::UINT8, {}))};
  }

  [[nodiscard]] ByteGrid grid_of_pair(const Value& value) const {
    const Value& owner = *paired_.at(&value);
    return grid_of_result(draft_, owner, *known_.calibration.of_image(owner));
  }

  void write_pair_after(const Value& value) {
    const Node& node = *value.producer;
    Names inputs =
        with_grid(draft_.names().take(fmt::format("{}_float", value.name)), value.name, grid_of_pair(value));
    draft_.change(node).set_output(0, inputs[0]);
    NodeProto rounding = draft_.new_node(node, "QuantizeLinear", inputs);
    inputs[0] = rounding.output(0);
    NodeProto back = draft_.new_node(node, "DequantizeLinear", inputs);
    back.set_output(0, std::string(value.name));
    draft_.append(node, std::move(rounding));
    draft_.append(node, std::move(back));
  }

  [[nodiscard]] bool follows_paired_float_layer(const Value& value) const {
    // The runtime moves a pair across these nodes.
    const auto before_moves = [&](const Value* each) {
      while (!paired_.contains(each) &&
             is_op(each->producer, "Clip Flatten MaxPool Relu Reshape Slice Squeeze Transpose Unsqueeze"))
        each = each->producer->inputs[0];
      return each;
    };
    const Node* layer = before_moves(&value)->producer;
    return is_op(layer, "Conv ConvTranspose Gemm") && !is_static_[layer->id] &&
           paired_.contains(before_moves(layer->inputs[0]));
  }

  /// Gives the name of a layer's input after its pair, and the scale of that pair.
  std::pair<std::string, float> paired_input(const WeightedLayer& layer, const Node& node,
                                             std::span<const float> divisors) {
    const Value& value = *node.inputs[0];
    if (paired_.contains(&value)) return {std::string(value.name), grid_of_pair(value).scale};
    auto& input = static_inputs_[{&value, node.scope, !divisors.empty()}];
    if (!input.first.empty()) return input;
    const ValueStatistics& seen = *known_.calibration.of_input(layer);
    const ByteGrid grid = grid_over(divisors.empty() ? seen.clipped() : seen.whole(divisors));
    Names inputs = with_grid(equalized(layer, node, divisors), value.name, grid);
    // The runtime would quantise a float layer between two pairs by itself, with one scale for its whole
    // weight. This Min hides the second pair from it, and does what the QuantizeLinear does anyway.
    if (divisors.empty() && follows_paired_float_layer(value)) {
      NodeWriter add(draft_, node);
      inputs[0] =
          add("Min", {inputs[0], add.number(grid.scale * static_cast<float>(UINT8_MAX - grid.zero_point),
                                            TensorProto::FLOAT)});
    }
    inputs[0] = draft_.insert(node, "QuantizeLinear", inputs);
    return input = {draft_.insert(node, "DequantizeLinear", inputs), grid.scale};
  }

  void write_static(const WeightedLayer& layer, const Node& node) {
    // What is in bytes already has nothing more to gain.
    const auto divisors =
        paired_.contains(node.inputs[0]) ? std::span<const float>() : known_.weights.divisors(layer);
    const ByteWeight& weight = *known_.weights.bytes(layer, LayerForm::Static, !divisors.empty());
    const auto [x, input_scale] = paired_input(layer, node, divisors);
    const Integers channels{layer.outputs()};
    const std::string zeros = shared(&weight, layer, "zero_point", [&] {
      return tensor_of_bytes(std::string(layer.outputs(), '\0'), TensorProto::INT8, channels);
    });
    NodeWriter add(draft_, node);
    NodeProto& changed = set_weight(
        layer, node,
        add("DequantizeLinear",
            {integers_name(layer, weight), scales_name(layer, weight, TensorProto::FLOAT, channels), zeros},
            {axis_is(layer.kind == LayerKind::Product ? 1 : 0)}));
    changed.set_input(0, x);

    const std::vector<float> bias = *corrected_bias(layer, weight);
    std::vector<float> scales = weight.scales;
    TensorProto integers = tensor_of_bytes("", TensorProto::INT32, channels);
    for (size_t at = 0; at < scales.size(); ++at) {
      scales[at] *= input_scale;
      append_number(integers, std::clamp(std::round(double{bias[at]} / scales[at]), -0x1p30, 0x1p30));
    }
    const Names parts{add_bias(layer, std::move(integers)),
                      draft_.add_constant(fmt::format("{}_bias_scale", layer.weight->name),
                                          tensor_of_floats(scales, TensorProto::FLOAT, channels))};
    set_input(changed, 2, add("DequantizeLinear", parts, {axis_is(0)}));
    draft_.count("layers made int8, with calibrated ranges");
  }

  /// A value, the scope that reads it, and whether it is equalised first.
  using InputKey = std::tuple<const Value*, const Scope*, bool>;

  Draft& draft_;
  const QuantizedLayers& known_;
  /// A flag for each node id.
  std::vector<bool> is_static_;
  PairedValues paired_;
  absl::flat_hash_map<std::pair<const void*, std::string>, std::string> shared_;
  std::map<InputKey, Names> dynamic_inputs_;
  std::map<InputKey, std::pair<std::string, float>> static_inputs_;
};

}  // namespace

void write_forms(Draft& draft, const QuantizedLayers& known, std::span<const LayerForm> forms) {
  FormWriter(draft, known).run(forms);
}

}  // namespace onnx_lsp
