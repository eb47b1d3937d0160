// ONNX Runtime's own normalisations and activations.

#include "onnx_lsp/operators/catalog.h"

namespace onnx_lsp {
namespace {

void skip_layer_normalization(NodeFacts& node) {
  like_input(node);
  for (const int output : {1, 2}) node.set(output, Facts::tensor(TensorProto::FLOAT));
  for (const int output : {1, 2}) node.set_shape(output, with_last(node.shape(0, 1), 1));
}

void embed_layer_normalization(NodeFacts& node) {
  const Dims ids = node.shape(0, 2, 2);
  for (const int output : {0, 2}) node.set_shape(output, {ids[0], ids[1], node.dim(2, 1)});
  node.set_shape(1, {ids[0]});
}

void dropout_with_bitmask(NodeFacts& node) {
  constexpr int bits_per_word = 32;
  same_shape(node);
  node.set_shape(1, {node.input(0).shape ? ceil_div(product(node.shape(0)), bits_per_word) : Dim()});
}

}  // namespace

Operators runtime_layers_operators() {
  using enum Family;
  using enum Trait;
  return {
      {.names = "SkipLayerNormalization",
       .domain = microsoft,
       .family = Normalization,
       .signature = from_runtime("Adds a residual and a bias, then normalises the last axis."),
       .shape = skip_layer_normalization},
      {.names = "SkipSimplifiedLayerNormalization",
       .domain = microsoft,
       .family = Normalization,
       .signature =
           from_runtime("Adds a residual and a bias, then divides by the root mean square of the last axis."),
       .shape = skip_layer_normalization},
      {.names = "EmbedLayerNormalization",
       .domain = microsoft,
       .family = Normalization,
       .traits = {PerSample},
       .signature = from_runtime("Sums word, position and segment embeddings, then normalises them."),
       .shape = embed_layer_normalization},
      {.names = "Gelu",
       .domain = microsoft,
       .family = Activation,
       .traits = {Elementwise},
       .signature = from_runtime("The Gaussian error linear unit."),
       .shape = like_input},
      {.names = "FastGelu",
       .domain = microsoft,
       .family = Activation,
       .traits = {Elementwise},
       .signature = from_runtime("Gelu by its tanh approximation, after an optional bias."),
       .shape = like_input},
      {.names = "BiasGelu",
       .domain = microsoft,
       .family = Activation,
       .traits = {Elementwise},
       .signature = from_runtime("Adds a bias, then applies Gelu."),
       .shape = like_input},
      {.names = "QuickGelu",
       .domain = microsoft,
       .family = Activation,
       .traits = {Elementwise},
       .signature = from_runtime("x * sigmoid(alpha * x)."),
       .shape = like_input},
      {.names = "BiasAdd",
       .domain = microsoft,
       .signature = from_runtime("Adds a bias and a residual."),
       .shape = like_input},
      {.names = "BiasSoftmax",
       .domain = microsoft,
       .family = Activation,
       .signature = from_runtime("Adds a bias, then applies Softmax."),
       .shape = like_input},
      {.names = "GroupNorm",
       .domain = microsoft,
       .family = Normalization,
       .signature = from_runtime("Group normalisation, with an optional SiLU."),
       .shape = like_input},
      {.names = "SkipGroupNorm",
       .domain = microsoft,
       .family = Normalization,
       .signature = from_runtime("Adds a residual and a bias, then normalises by groups."),
       .shape = like_input},
      {.names = "BiasSplitGelu",
       .domain = microsoft,
       .family = Activation,
       .signature =
           from_runtime("Adds a bias, and multiplies one half of the last axis by Gelu of the other."),
       .shape =
           [](NodeFacts& node) {
             copy_dtype(node, 0);
             node.set_shape(0, with_last(node.shape(0, 1), floor_div(node.dim(0, -1), 2)));
           }},
      {.names = "QEmbedLayerNormalization",
       .domain = microsoft,
       .family = Normalization,
       .signature = from_runtime("EmbedLayerNormalization with quantised tables."),
       .shape = embed_layer_normalization},
      {.names = "QOrderedLayerNormalization",
       .domain = microsoft,
       .family = Normalization,
       .signature = from_runtime("LayerNormalization on 8-bit values in one of cuBLASLt's orders."),
       .shape = same_shape},
      {.names = "QOrderedGelu",
       .domain = microsoft,
       .family = Activation,
       .signature = from_runtime("Gelu on 8-bit values in one of cuBLASLt's orders."),
       .shape = same_shape},
      {.names = "BiasDropout",
       .domain = microsoft,
       .traits = {Random},
       .signature = from_runtime("Adds a bias, applies Dropout, and adds a residual."),
       .shape =
           [](NodeFacts& node) {
             same_shape(node);
             node.copy_shape(1, 0);
           }},
      {.names = "BitmaskDropout",
       .domain = microsoft,
       .traits = {Random},
       .signature = from_runtime("Dropout whose mask has one bit for each element."),
       .shape = dropout_with_bitmask},
      {.names = "BitmaskBiasDropout",
       .domain = microsoft,
       .signature = from_runtime("BiasDropout whose mask has one bit for each element."),
       .shape = dropout_with_bitmask},
  };
}

}  // namespace onnx_lsp
