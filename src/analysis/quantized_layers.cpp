// These layers are not among the built-in rules, since they may have any operator and may share a node.

#include "onnx_lsp/analysis/quantized_layers.h"

#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/analysis/scaled_integers.h"

namespace onnx_lsp {
namespace {

bool has_stored_scales(const Node& node) {
  return input_of(node, 0) != nullptr && result_of(node) != nullptr && node.inputs.size() > 1 &&
         std::ranges::all_of(node.inputs | std::views::drop(1), [](const Value* each) {
           return each == nullptr || tensor_behind(each) != nullptr;
         });
}

/// What the result of a conversion stands for.
enum class Converted : std::uint8_t { Nothing, Activation, Weight };

class QuantizedLayerFinder {
 public:
  QuantizedLayerFinder(const Index& index, const std::vector<bool>& is_taken)
      : index_(index), is_taken_(is_taken), converted_(is_taken.size()), owners_(is_taken.size(), -1) {}

  std::vector<KnownLayer> run() {
    for (const Node& node : index_.nodes()) {
      if (!is_free(&node) || !node.bodies.empty() || result_of(node) == nullptr) continue;
      converted_[node.id] = conversion_by(node);
      if (converted_[node.id] == Converted::Nothing) start_layer(node);
    }
    for (const Node& node : index_.nodes() | std::views::reverse) {
      if (converted_[node.id] != Converted::Nothing) give_to_first_reader(node);
    }
    std::erase_if(layers_, [&](const KnownLayer& each) {
      return each.nodes.size() == each.calls.size() &&
             std::ranges::none_of(each.calls.front()->inputs, [&](const Value* input) {
               return converted(input) != Converted::Nothing && owners_[input->producer->id] >= 0;
             });
    });
    for (KnownLayer& each : layers_) std::ranges::sort(each.nodes, {}, &Node::position);
    return std::move(layers_);
  }

 private:
  [[nodiscard]] bool is_free(const Node* node) const { return !is_taken_[node->id] && owners_[node->id] < 0; }

  [[nodiscard]] Converted converted(const Value* value) const {
    return value != nullptr && value->producer != nullptr ? converted_[value->producer->id]
                                                          : Converted::Nothing;
  }

  /// A weight may also be stored as floats and pass through a pair, as after quantisation-aware training.
  [[nodiscard]] Converted conversion_by(const Node& node) const {
    const Value* input = input_of(node, 0);
    if (input == nullptr) return Converted::Nothing;
    const bool is_passed_on = converted(input) == Converted::Weight;
    if (is_passed_on && is_op(&node, "Identity")) return Converted::Weight;
    if (scaling_after_cast(node) != nullptr ||
        (is_passed_on && scaling_after_cast(*input->producer) == &node))
      return Converted::Weight;
    if (is_op(&node, "DynamicQuantizeLinear")) return Converted::Activation;
    const bool dequantizes = is_dequantize_node(&node);
    if ((!dequantizes && !is_quantize_node(&node)) || !has_stored_scales(node)) return Converted::Nothing;
    return is_passed_on || tensor_behind(input) != nullptr ? Converted::Weight
           : dequantizes                                   ? Converted::Activation
                                                           : Converted::Nothing;
  }

  /// Gives the QuantizeLinear that alone reads a value, or null.
  [[nodiscard]] const Node* quantizer_of(const Value* value) const {
    const Node* reader = sole_reader(value);
    return is_quantize_node(reader) && is_free(reader) && has_stored_scales(*reader) ? reader : nullptr;
  }

  void start_layer(const Node& node) {
    Rescaling rescaling = rescaling_after(node);
    if (!rescaling.nodes.empty() &&
        std::ranges::all_of(rescaling.nodes, [&](const Node* each) { return is_free(each); })) {
      const Value* result = result_of(*rescaling.nodes.back());
      return add({.nodes = std::move(rescaling.nodes), .results = {result}, .calls = {&node}});
    }
    size_t dequantized = 0;
    bool has_weight = false;
    for (const Value* input : node.inputs) {
      if (converted(input) == Converted::Nothing || is_op(input->producer, "DynamicQuantizeLinear") ||
          is_quantize_node(input->producer))
        continue;
      ++dequantized;
      has_weight |= converted(input) == Converted::Weight;
    }
    if (dequantized == 0 || has_trait(&node, Trait::Measuring) || is_quantize_node(&node) ||
        is_dequantize_node(&node))
      return;
    KnownLayer layer{.calls = {&node}};
    // A runtime drops a Relu or a Clip before a QuantizeLinear, whose range does the same.
    if (const Node* next = node.outputs.size() == 1 ? sole_reader(result_of(node)) : nullptr;
        is_op(next, "Relu Clip") && is_free(next) && input_of(*next, 0) == result_of(node) &&
        quantizer_of(result_of(*next)) != nullptr)
      layer.calls.push_back(next);
    for (const Value* output : layer.calls.back()->outputs) {
      const Node* quantizer = quantizer_of(output);
      if (quantizer != nullptr) layer.nodes.push_back(quantizer);
      if (output != nullptr) layer.results.push_back(quantizer != nullptr ? result_of(*quantizer) : output);
    }
    // A node that merely follows a DequantizeLinear is a float one.
    if (has_weight || !layer.nodes.empty() || (dequantized > 1 && is_op(&node, "MatMul Gemm")))
      add(std::move(layer));
  }

  void add(KnownLayer layer) {
    layer.name = layer.calls.front()->proto->op_type();
    layer.nodes.insert(layer.nodes.end(), layer.calls.begin(), layer.calls.end());
    for (const Node* each : layer.nodes) owners_[each->id] = static_cast<int>(layers_.size());
    ends_.push_back(std::ranges::max(layer.nodes, {}, &Node::position)->position);
    layers_.push_back(std::move(layer));
  }

  /// A conversion is in a layer only if nothing but quantised layers reads it.
  void give_to_first_reader(const Node& node) {
    int first = -1;
    for (const Value* output : node.outputs) {
      if (output == nullptr) continue;
      if (!output->returns.empty()) return;
      for (const Use& use : output->uses) {
        if (has_trait(use.node, Trait::Measuring)) continue;
        const int reader = owners_[use.node->id];
        if (reader < 0 || use.node->scope != node.scope || use.node->position < node.position) return;
        if (first < 0 || ends_[reader] < ends_[first]) first = reader;
      }
    }
    if (first < 0) return;
    owners_[node.id] = first;
    layers_[first].nodes.push_back(&node);
    std::ranges::copy_if(node.outputs, std::back_inserter(layers_[first].aliases),
                         [](const Value* each) { return each != nullptr; });
  }

  const Index& index_;
  const std::vector<bool>& is_taken_;
  /// What each node converts, and the place in `layers_` of the layer that it is in or else -1, by node id.
  std::vector<Converted> converted_;
  std::vector<int> owners_;
  std::vector<KnownLayer> layers_;
  /// The position of each layer's last node.
  std::vector<int> ends_;
};

}  // namespace

std::vector<KnownLayer> find_quantized_layers(const Index& index, const std::vector<bool>& is_taken) {
  return QuantizedLayerFinder(index, is_taken).run();
}

}  // namespace onnx_lsp
