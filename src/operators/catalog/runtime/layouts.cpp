// The operators that ONNX Runtime's optimisers put in place of standard ones, to store images in another
// layout.

#include "onnx_lsp/operators/catalog.h"
#include "onnx_lsp/operators/runtime_steps.h"

namespace onnx_lsp {
namespace {

/// The number of channels in a block depends on the CPU, and is always a divisor of this.
constexpr int largest_block = 16;
/// A search for the convolution that reads a value looks past at most this many other nodes in a row.
constexpr int most_nodes_passed = 4;

/// Gives the number of input channels that the weight of a later convolution is for.
Dim channels_of_weight(Evaluator& evaluator, const Node& conv) {
  const Value* weight = conv.inputs.size() > 1 ? conv.inputs[1] : nullptr;
  // Only an initializer is sure to be inferred before the node that asks.
  if (weight == nullptr || weight->initializer == nullptr) return {};
  return size_on(evaluator.facts_behind(*weight).shape, 1) * NodeShapes(conv, {}).integer("group", 1);
}

/// Gives the number of channels that a convolution needs of a blocked image, which it may read through nodes
/// that keep that number.
Dim channels_needed(Evaluator& evaluator, const Value* image, int passed = 0) {
  if (image == nullptr || passed > most_nodes_passed) return {};
  for (const auto& [user, position] : image->uses) {
    if (position != 0 || user->scope != image->scope || user->proto->domain() != nchwc) continue;
    const std::string& op = user->proto->op_type();
    Dim found;
    if (op == "Conv") found = channels_of_weight(evaluator, *user);
    if ((op.ends_with("Pool") || op == "Upsample") && !user->outputs.empty())
      found = channels_needed(evaluator, user->outputs.front(), passed + 1);
    if (found.is_known()) return found;
  }
  return {};
}

/// Gives the number of channels once they are padded to whole blocks. The size of a block is not in the
/// model, but the weights that were padded for the same CPU show its effect.
Dim padded_channels(const NodeFacts& node, const Dim& channels) {
  if (floor_mod(channels, largest_block) == 0) return channels;
  const Value* result = node.node.outputs.front();
  if (result == nullptr) return {};
  // The answer depends on more than the inputs, and looking past them keeps it from being reused elsewhere.
  std::ignore = node.evaluator.facts_behind(*result);
  const Dim needed = channels_needed(node.evaluator, result);
  return below(needed, channels) || at_most(channels + largest_block, needed) ? Dim() : needed;
}

void reorder_input(NodeFacts& node) {
  Dims shape = node.shape(0, 4, 4);
  if (node.integer("channels_last") != 0) shape = channels_first(shape);
  shape[1] = padded_channels(node, shape[1]);
  node.set_shape(0, std::move(shape));
}

void reorder_output(NodeFacts& node) {
  Dims shape = node.shape(0, 4, 4);
  const Dim channels = node.positive("channels");
  if (below(shape[1], channels))
    node.fail({0}, "'channels' is {}, and {} has fewer", channels.text(), node.mention(0));
  shape[1] = channels;
  node.set_shape(0, node.integer("channels_last") != 0 ? channels_last(shape) : shape);
}

void blocked_conv(NodeFacts& node) {
  constexpr int addend = 3;
  // The runtime does not check the bias.
  const Dims shape = conv_shape(node, node.shape(0, 4, 4), 1, ConvInputs().bias);
  node.set_shape(0, shape);
  require_shape(node, addend, shape);
}

void blocked_upsample(NodeFacts& node) {
  if (node.attribute("scales") == nullptr) return;
  const Dims x = node.shape(0, 4, 4);
  const Integers scales = node.integers("scales", 4, 1, 1);
  node.set_shape(0, {x[0], x[1], x[2] * scales[2], x[3] * scales[3]});
}

/// Runs a standard operator's rule on a node whose first input and first output have their channels last.
void with_channels_last(NodeFacts& node, const std::string& standard) {
  const Facts image = Facts::tensor(node.input(0).dtype, channels_first(node.shape(0, 3)));
  NodeFacts::Inputs inputs = node.inputs;
  inputs[0] = &image;
  apply_standard_rule(node, standard, std::move(inputs));
  if (auto& shape = node.outputs.front().shape) shape = channels_last(*shape);
  // The runtime does not say which layout a MaxPool's indices have.
  if (standard == "MaxPool" && node.output_count() > 1) node.outputs[1].shape.reset();
}

void like_standard_channels_last(NodeFacts& node) { with_channels_last(node, std::string(node.op())); }

}  // namespace

Operators runtime_layouts_operators() {
  using enum Family;
  using enum Trait;
  return {
      {.names = "ReorderInput",
       .domain = nchwc,
       .family = Movement,
       .signature =
           from_runtime("Stores an image's channels in blocks, and pads them to a whole number of blocks."),
       .shape = reorder_input},
      {.names = "ReorderOutput",
       .domain = nchwc,
       .family = Movement,
       .signature = from_runtime("Undoes ReorderInput."),
       .shape = reorder_output},
      {.names = "Conv",
       .domain = nchwc,
       .family = Layer,
       .traits = {PerSample},
       .signature = from_runtime("Conv, an optional sum and an activation, on channels in blocks."),
       .shape = blocked_conv,
       .macs = conv_macs},
      {.names = "AveragePool MaxPool",
       .domain = nchwc,
       .family = Reduction,
       .traits = {PerSample},
       .signature = from_runtime("The standard pooling of this name, on channels in blocks."),
       .shape = [](NodeFacts& node) { node.set_shape(0, runtime_pool_shape(node, node.shape(0, 4, 4))); }},
      {.names = "GlobalAveragePool GlobalMaxPool",
       .domain = nchwc,
       .family = Reduction,
       .traits = {PerSample},
       .signature = from_runtime("The standard pooling of this name, on channels in blocks."),
       .shape = like_standard},
      {.names = "Upsample",
       .domain = nchwc,
       .family = Movement,
       .traits = {Sampling},
       .signature = from_runtime("Enlarges an image by whole factors, on channels in blocks."),
       .shape = blocked_upsample},
      {.names = "Conv",
       .domain = nhwc,
       .family = Layer,
       .traits = {PerSample},
       .signature = from_runtime("Conv and an activation, with channels last."),
       .shape = like_standard_channels_last,
       .macs = conv_macs},
      {.names = "QLinearConv",
       .domain = nhwc,
       .family = Layer,
       .traits = {PerSample},
       .signature = from_runtime("QLinearConv with channels last."),
       .shape = like_standard_channels_last,
       .macs = quantized_conv_macs},
      {.names = "ConvTranspose",
       .domain = nhwc,
       .family = Layer,
       .traits = {PerSample},
       .signature = from_runtime("ConvTranspose and an activation, with channels last."),
       .shape = like_standard_channels_last,
       .macs = conv_transpose_macs},
      {.names = "QLinearConvTranspose",
       .domain = nhwc,
       .family = Layer,
       .signature = from_runtime("ConvTranspose on quantised inputs, with channels last."),
       .macs = uncounted_macs},
      {.names = "AveragePool GlobalAveragePool GlobalLpPool GlobalMaxPool LpPool MaxPool",
       .domain = nhwc,
       .family = Reduction,
       .traits = {PerSample},
       .signature = from_runtime("The standard pooling of this name, with channels last."),
       .shape = like_standard_channels_last},
      {.names = "QLinearAveragePool",
       .domain = nhwc,
       .family = Reduction,
       .signature = from_runtime("AveragePool on a quantised input, with channels last."),
       .shape = [](NodeFacts& node) { with_channels_last(node, "AveragePool"); }},
      {.names = "BatchNormalization InstanceNormalization LRN",
       .domain = nhwc,
       .family = Normalization,
       .traits = {PerSample},
       .signature = from_runtime("The standard normalisation of this name, with channels last."),
       .shape = like_standard_channels_last},
      {.names = "DepthToSpace SpaceToDepth",
       .domain = nhwc,
       .family = Movement,
       .traits = {PerSample},
       .signature = from_runtime("The standard operator of this name, with channels last."),
       .shape = like_standard_channels_last},
      {.names = "GridSample",
       .domain = nhwc,
       .traits = {PerSample, Sampling},
       .signature = from_runtime("GridSample with channels last."),
       .shape = like_standard_channels_last},
      {.names = "MaxUnpool", .domain = nhwc, .signature = from_runtime("MaxUnpool with channels last.")},
      {.names = "Resize",
       .domain = nhwc,
       .family = Movement,
       .traits = {Sampling, Generating},
       .signature = from_runtime("Resize of an image that has its channels last."),
       .shape = like_standard},
  };
}

}  // namespace onnx_lsp
