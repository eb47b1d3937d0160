#include "onnx_lsp/rewrite/quantize/layers.h"

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/rewrite/precision/precision.h"
#include "onnx_lsp/runtime/observing.h"

namespace onnx_lsp {
namespace {

/// Starts a layer from the weight that a node reads at a position, if that is a constant of floats.
std::optional<WeightedLayer> layer_with(const Draft& draft, const Node& node, LayerKind kind, int position,
                                        const Value* weight) {
  const TensorProto* stored = draft.constants().stored(weight);
  if (stored == nullptr || stored->dims_size() < 2 || element_count(*stored).value_or(0) == 0 ||
      (stored->data_type() != TensorProto::FLOAT && stored->data_type() != TensorProto::FLOAT16))
    return std::nullopt;
  WeightedLayer layer{&node, kind, position, weight, stored, stored->dims(0), stored->dims(1)};
  layer.window = *element_count(*stored) / layer.outer / layer.inner;
  return layer;
}

std::optional<WeightedLayer> convolution_of(const Draft& draft, const Node& node) {
  auto layer = layer_with(draft, node, LayerKind::Convolution, 1, input_of(node, 1));
  const std::int64_t groups = integer_of(node, "group", 1);
  if (!layer || groups < 1 || layer->outer % groups != 0) return std::nullopt;
  layer->groups = groups;
  layer->has_integer_form =
      layer->dtype() == TensorProto::FLOAT &&
      (input_of(node, 2) == nullptr || draft.constants().stored(input_of(node, 2)) != nullptr);
  return layer;
}

/// A large weight that is tied to an embedding is still read through a Transpose after simplifying.
std::optional<WeightedLayer> product_of(const Draft& draft, const Node& node) {
  const Value* weight = input_of(node, 1);
  const bool is_tied = weight != nullptr && is_op(weight->producer, "Transpose") &&
                       permutation_of(draft, *weight->producer) == Integers{1, 0};
  auto layer = layer_with(draft, node, LayerKind::Product, 1, is_tied ? weight->producer->inputs[0] : weight);
  if (!layer || layer->stored->dims_size() != 2) return std::nullopt;
  layer->is_by_outer = is_tied != (integer_of(node, "transB") != 0);
  layer->has_integer_form =
      is_op(&node, "MatMul") || (integer_of(node, "transA") == 0 && real_of(node, "alpha") == 1 &&
                                 (input_of(node, 2) == nullptr || real_of(node, "beta") == 1));
  return layer;
}

/// Each row of a recurrent layer's matrices gets a scale, in each direction.
std::optional<WeightedLayer> recurrence_of(const Draft& draft, const Node& node, int position) {
  auto layer = layer_with(draft, node, LayerKind::Other, position, input_of(node, position));
  if (!layer) return std::nullopt;
  layer->outer *= layer->inner;
  layer->inner = std::exchange(layer->window, 1);
  return layer;
}

}  // namespace

std::vector<WeightedLayer> find_weighted_layers(const Draft& draft) {
  const std::vector<bool> needs_precision = find_nodes_needing_precision(draft, TensorProto::FLOAT16);
  std::vector<WeightedLayer> layers;
  const auto add = [&](const std::optional<WeightedLayer>& layer) {
    // However small a convolution is, in float it would part the integer layers around it.
    if (layer && (layer->kind == LayerKind::Convolution || layer->elements() >= least_elements_quantized))
      layers.push_back(*layer);
  };
  for (const Node& node : draft.index().nodes()) {
    if (node.scope->root().function != nullptr || std::ranges::none_of(node.outputs, is_used)) continue;
    if (is_op(&node, "Conv")) {
      add(convolution_of(draft, node));
    } else if (is_op(&node, "MatMul Gemm")) {
      add(product_of(draft, node));
    } else if (is_op(&node, "LSTM GRU RNN")) {
      add(recurrence_of(draft, node, 1));
      add(recurrence_of(draft, node, 2));
    } else if (is_op(&node, "ConvTranspose")) {
      auto layer = layer_with(draft, node, LayerKind::Other, 1, input_of(node, 1));
      if (layer) layer->is_by_outer = false;
      add(layer);
    } else if (is_op(&node, "Gather") && from_start(integer_of(node, "axis"), 2) == 0 &&
               !needs_precision[node.id]) {
      const auto layer = layer_with(draft, node, LayerKind::Embedding, 0, input_of(node, 0));
      if (layer && layer->stored->dims_size() == 2) add(layer);
    }
  }
  return layers;
}

std::vector<float> floats_of(const TensorProto& tensor) {
  const std::string& bytes = tensor.raw_data();
  std::vector<float> floats(bytes.size() / (bit_width(tensor.data_type()) / CHAR_BIT));
  if (tensor.data_type() == TensorProto::FLOAT) {
    bytes.copy(reinterpret_cast<char*>(floats.data()), floats.size() * sizeof(float));
    return floats;
  }
  std::array<double, 1024> some{};
  for (size_t first = 0; first < floats.size(); first += some.size()) {
    const auto read = std::span(some).first(std::min(some.size(), floats.size() - first));
    read_numbers(TensorView::of(tensor), static_cast<std::int64_t>(first), {}, read);
    std::ranges::copy(read, &floats[first]);
  }
  return floats;
}

TensorProto tensor_of_floats(std::span<const float> numbers, int dtype, const Integers& sizes) {
  if (dtype == TensorProto::FLOAT)
    return tensor_of_bytes({reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()}, dtype,
                           sizes);
  TensorProto tensor = tensor_of_bytes("", dtype, sizes);
  for (const float each : numbers) append_number(tensor, each);
  return tensor;
}

TensorProto tensor_of_bytes(std::string bytes, int dtype, const Integers& sizes) {
  TensorProto tensor;
  tensor.set_data_type(dtype);
  tensor.mutable_dims()->Assign(sizes.begin(), sizes.end());
  tensor.set_raw_data(std::move(bytes));
  return tensor;
}

}  // namespace onnx_lsp
