// ONNX Runtime's own convolutions and poolings.

#include "onnx_lsp/operators/catalog.h"
#include "onnx_lsp/operators/runtime_steps.h"

namespace onnx_lsp {
namespace {

/// Applies a step for channels first to an input that may have them last.
template <class Step>
Dims in_layout(const NodeFacts& node, const Step& step) {
  const Dims x = node.shape(0, 3);
  if (!node.op().starts_with("Nhwc") && node.integer("channels_last") == 0) return step(x);
  return channels_last(step(channels_first(x)));
}

/// NhwcConv has the channels last in its weight too.
void channels_last_conv(NodeFacts& node) {
  Facts weight = node.input(1);
  if (weight.shape && weight.shape->size() > 2) weight.shape = channels_first(*weight.shape);
  NodeFacts reordered{node.node, node.schema, node.evaluator, {node.inputs[0], &weight}, node.attributes};
  node.set_shape(0, in_layout(node, [&](const Dims& x) { return conv_shape(reordered, x, 1, 2); }));
}

Rule runtime_conv(ConvInputs inputs) {
  return [=](NodeFacts& node) {
    // FusedConv takes a bias of any rank.
    const bool is_bias_checked =
        node.op() != "FusedConv" || !node.input(inputs.bias).shape || node.rank(inputs.bias) == 1;
    const int bias = is_bias_checked ? inputs.bias : ConvInputs().bias;
    node.set_shape(0,
                   in_layout(node, [&](const Dims& x) { return conv_shape(node, x, inputs.weight, bias); }));
  };
}

void runtime_pool(NodeFacts& node) {
  copy_dtype(node, 0);
  const bool is_global = node.op() == "QLinearGlobalAveragePool";
  node.set_shape(0, in_layout(node, [&](const Dims& x) {
                   return is_global ? slice_dims(x, 0, 2) + Dims(x.size() - 2, 1)
                                    : runtime_pool_shape(node, x);
                 }));
}

void conv_transpose_with_pads(NodeFacts& node) {
  constexpr int pads_input = 2;
  apply_standard_rule(node, "ConvTranspose", {node.inputs[0], node.inputs[1]});
  // The runtime applies the given padding unless it must choose its own, and so even under VALID.
  if (!node.outputs[0].shape || node.text("auto_pad").starts_with("SAME")) return;
  Dims shape = *node.outputs[0].shape;
  const size_t axes = shape.size() - 2;
  const auto& pads = node.input(pads_input).contents;
  for (size_t axis = 0; axis < axes; ++axis)
    shape[axis + 2] =
        pads && pads->size() == 2 * axes ? shape[axis + 2] - (*pads)[axis] - (*pads)[axis + axes] : Dim();
  node.set_shape(0, std::move(shape));
}

void runtime_causal_conv(NodeFacts& node) {
  same_shape(node);
  // The state holds the last positions of the last axis, which the next call's first window reaches back to.
  node.set_shape(1, with_last(node.shape(0, 3), node.dim(1, -1) - 1));
}

void crop_and_resize(NodeFacts& node) {
  enum : std::uint8_t { X, Regions, Samples, Size };
  const Dims kept{node.dim(Regions, 0), node.shape(X, 4, 4)[1]};
  const auto& size = node.input(Size).contents;
  node.set_shape(0, kept + (size && size->size() == 2 ? *size : Dims(2)));
}

}  // namespace

Operators runtime_windows_operators() {
  using enum Family;
  using enum Trait;
  return {
      {.names = "FusedConv",
       .domain = microsoft,
       .family = Layer,
       .traits = {PerSample},
       .signature = from_runtime("Conv, an optional sum and an activation."),
       .shape = runtime_conv({.weight = 1, .bias = 2}),
       .macs = conv_macs},
      {.names = "NhwcConv",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("Conv with channels last."),
       .shape = channels_last_conv,
       .macs = conv_macs},
      {.names = "QLinearConv",
       .domain = microsoft,
       .family = Layer,
       .traits = {PerSample},
       .signature = from_runtime("Conv on quantised inputs, with channels first or last."),
       .shape = runtime_conv({.weight = 3, .bias = 8}),
       .macs = quantized_conv_macs},
      {.names = "NhwcMaxPool",
       .domain = microsoft,
       .family = Reduction,
       .signature = from_runtime("MaxPool with channels last."),
       .shape = runtime_pool},
      {.names = "QLinearAveragePool",
       .domain = microsoft,
       .family = Reduction,
       .signature = from_runtime("AveragePool on a quantised input."),
       .shape = runtime_pool},
      {.names = "QLinearGlobalAveragePool",
       .domain = microsoft,
       .family = Reduction,
       .signature = from_runtime("GlobalAveragePool on a quantised input."),
       .shape = runtime_pool},
      {.names = "NhwcFusedConv",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("FusedConv with channels last."),
       .shape = runtime_conv({.weight = 1}),
       .macs = conv_macs},
      {.names = "ConvTransposeWithDynamicPads",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("ConvTranspose whose padding is an input."),
       .shape = conv_transpose_with_pads,
       .macs = conv_transpose_macs},
      {.names = "CausalConvWithState",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("A depthwise convolution that looks only backwards, with a state that joins "
                                 "one call to the next."),
       .shape = runtime_causal_conv,
       .macs = conv_macs},
      {.names = "WordConvEmbedding",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("Embeds each word by a convolution over the embeddings of its characters."),
       .shape = [](NodeFacts& node) { node.set_shape(0, {node.dim(0, 0), node.dim(1, 0)}); },
       .macs = uncounted_macs},
      {.names = "MaxpoolWithMask",
       .domain = microsoft,
       .family = Reduction,
       .signature = from_runtime("MaxPool over the positions that a mask keeps."),
       .shape = runtime_pool},
      {.names = "GridSample",
       .domain = microsoft,
       .traits = {PerSample, Sampling},
       .signature = from_runtime("Samples an image at the positions that a grid gives."),
       .shape =
           [](NodeFacts& node) {
             copy_dtype(node, 0);
             like_standard(node);
           }},
      {.names = "CropAndResize",
       .domain = microsoft,
       .traits = {Sampling},
       .signature = from_runtime("Cuts regions out of images, and resizes them all to one size."),
       .shape = crop_and_resize},
  };
}

}  // namespace onnx_lsp
