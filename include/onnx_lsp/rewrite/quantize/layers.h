#pragma once

// Finds the layers of a model that have a weight to quantise, and reads those weights.

#include "onnx_lsp/editing/nodes.h"

namespace onnx_lsp {

enum class LayerKind : std::uint8_t {
  Convolution,
  /// A MatMul or a Gemm whose second operand is a matrix.
  Product,
  /// A Gather of a matrix's rows, as in an embedding.
  Embedding,
  /// A layer for which the standard has no integer operator, such as an LSTM or a ConvTranspose.
  Other,
};

/// One weight of a node. It is stored as `outer` blocks of `inner` windows, of `window` elements each.
struct WeightedLayer {
  const Node* node = nullptr;
  LayerKind kind = LayerKind::Other;
  /// The position among the node's inputs at which it reads the weight, perhaps through a Transpose.
  int position = 1;
  const Value* weight = nullptr;
  const TensorProto* stored = nullptr;
  std::int64_t outer = 1;
  std::int64_t inner = 1;
  std::int64_t window = 1;
  std::int64_t groups = 1;
  /// Whether the channels of the result, which have a scale each, are the outer blocks. Those of the input
  /// are then the inner ones, and otherwise the two are the other way round.
  bool is_by_outer = true;
  /// Whether the layer can multiply in integers.
  bool has_integer_form = false;

  [[nodiscard]] int dtype() const { return stored->data_type(); }
  [[nodiscard]] std::int64_t elements() const { return outer * inner * window; }
  [[nodiscard]] std::int64_t outputs() const { return is_by_outer ? outer : inner; }
  [[nodiscard]] std::int64_t inputs() const { return is_by_outer ? inner * groups : outer; }
  [[nodiscard]] bool is_depthwise() const { return groups > 1 && inner == 1 && outer == groups; }
  /// Gives what the weight multiplies, which only a convolution and a product have.
  [[nodiscard]] const Value& data() const { return *node->inputs.front(); }

  /// Calls `visit` with the position of each element, and the channels of the input and the result it joins.
  template <class Visit>
  void for_each_element(const Visit& visit) const {
    for (std::int64_t first = 0, at = 0; first < outer; ++first) {
      const std::int64_t start = first / (outer / groups) * inner;
      for (std::int64_t second = 0; second < inner; ++second) {
        for (std::int64_t place = 0; place < window; ++place, ++at)
          is_by_outer ? visit(at, start + second, first) : visit(at, first, second);
      }
    }
  }
};

/// A weight of fewer elements than this would gain less from quantising than its scales and nodes cost.
constexpr std::int64_t least_elements_quantized = 256;

/// Lists the layers whose weights are constants of float32 or float16, in the order of their nodes.
std::vector<WeightedLayer> find_weighted_layers(const Draft& draft);

/// Reads the numbers of a tensor that has `raw_data`.
std::vector<float> floats_of(const TensorProto& tensor);
/// Makes a tensor of float32 or float16.
TensorProto tensor_of_floats(std::span<const float> numbers, int dtype, const Integers& sizes);
/// Makes a tensor from its `raw_data`.
TensorProto tensor_of_bytes(std::string bytes, int dtype, const Integers& sizes);

}  // namespace onnx_lsp
